//! Real control planes and product processes on loopback, for the integration tests and benchmarks.
//!
//! Calls block and panic on failure, so a test is a plain `#[test]`. They may also be made from async
//! code. No process or file outlives the program that uses this crate, however it ends.
#![allow(clippy::panic, reason = "a test harness fails by panicking")]

mod api;
mod audit;
pub mod chart;
mod cleanup;
mod cluster;
mod credentials;
mod files;
mod forwarder;
pub mod gpus;
mod installation;
mod pod;
mod process;
mod program;
mod resource;
mod snapshot;
mod subnet;
pub mod usage;
mod waiting;

pub use api::{Api, Reply};
pub use audit::AuditEvent;
pub use cleanup::scratch;
pub use cluster::Cluster;
pub use files::{cases, fixture, read_yaml, repository, yaml};
pub use forwarder::Forwarder;
pub use http::Method;
pub use installation::Installation;
pub use process::Process;
pub use program::{Finished, Program, gatewright, helm, tool};
pub use resource::Resource;
pub use waiting::{Attempt, block_on, eventually, eventually_within, in_parallel};
