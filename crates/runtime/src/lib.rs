//! What a long-running program needs: logs, probes, metrics, shutdown, a Lease and supervised tasks.
//!
//! It depends on none of our other crates.

pub mod admin;
mod backoff;
pub mod lease;
pub mod logs;
pub mod metrics;
pub mod request;
pub mod shutdown;
pub mod tasks;

pub use backoff::Backoff;
