//! The `gatewright-reconciler` program: controllers that apply the migration, trust and inventory plans.
//!
//! Each controller turns its caches into a plan. [`controller::run`] applies the plan through the one
//! [`Writer`], which writes only while this replica holds the Lease. No other crate depends on this one.

mod controller;
mod events;
mod inventory;
mod metrics;
mod migration;
mod program;
mod trust;
mod writer;

use std::process::ExitCode;
use std::sync::Arc;

use controller::Controller;
use gatewright_settings::Settings;
use writer::Writer;

/// What every controller is given.
#[derive(Clone)]
struct Context {
    client: kube::Client,
    /// With the flags applied.
    settings: Arc<Settings>,
    /// The namespace that the reconciler runs in.
    namespace: String,
    writer: Writer,
}

fn main() -> ExitCode {
    program::main()
}
