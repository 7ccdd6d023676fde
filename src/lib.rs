//! The `gatewright` program: the webhook server and the command line, as I/O around the pure crates.

pub mod certs;
pub mod cli;
mod commands;
mod doctor;
pub mod facts;
mod files;
mod preflight;
mod progress;
pub mod review;
pub mod server;
mod stored;
