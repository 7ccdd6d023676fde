//! Read-only views of a cluster, as pure functions from what was read to a report.

pub mod audit;
pub mod graph;
mod node;
pub mod plan;
mod table;

pub use node::Node;
pub use table::table;
