//! Reading a cluster: the client, lists, watch caches, and the watch on NVIDIA's operator.
//!
//! Both programs build on it. Nothing here writes.

pub mod cache;
mod client;
pub mod migration;
mod operator;
mod source;

pub use client::{ClusterArgs, ConnectError, in_pod};
pub use operator::{OperatorWatch, find_operator};
pub use source::{ReadError, Source, resource_of};
