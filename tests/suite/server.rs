//! The server around the rules: start-up, HTTP, limits, draining, caches and traces.

mod caches;
pub mod client;
mod draining;
mod limits;
mod link;
mod protocol;
pub mod standalone;
mod startup;
mod traces;
