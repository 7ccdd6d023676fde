//! Every integration test, in one binary, so that they link once and share control planes.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod admission;
mod certificates;
mod chart;
mod files;
mod gpu;
mod insight;
mod migration;
mod server;
mod stored;
mod trust;
