//! The `gatewright` program: the webhook server and the command line, as I/O around the pure crates.
//!
//! It is a library only so that tests can call the webhook in process. No other crate depends on it.

pub mod cli;
pub mod webhook;
