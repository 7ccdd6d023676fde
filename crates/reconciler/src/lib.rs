//! Controllers that apply the migration, trust and inventory plans.
//!
//! Each controller turns its caches into a plan. [`controller::run`] applies the plan through the one
//! [`Writer`], which writes only while this replica holds the Lease.

pub mod controller;
mod events;
pub mod inventory;
mod lease;
mod metrics;
pub mod migration;
pub mod program;
mod trust;
pub mod writer;

use std::sync::Arc;

use gatewright_settings::Settings;

pub use controller::Controller;
pub use writer::Writer;

/// What every controller is given.
#[derive(Clone)]
pub struct Context {
    pub client: kube::Client,
    /// With the flags applied.
    pub settings: Arc<Settings>,
    /// The namespace that the reconciler runs in.
    pub namespace: String,
    pub writer: Writer,
}
