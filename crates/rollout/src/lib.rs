//! What NVIDIA's operator will do with a change: which work, on which nodes, and on how many at once.
//!
//! The admission rules, `gatewright plan` and the migration's verification all ask this crate, so that
//! they cannot disagree. It does no I/O.

pub mod budget;
pub mod forecast;
mod node_index;
pub mod progress;
mod taints;
mod work;

pub use node_index::{NodeIndex, NodeSet};
pub use work::{Action, Interrupt, PackageChange, Work};
