//! The Skyhook to NodeWright migration as a pure plan.
//!
//! [`plan`] maps a [`Snapshot`] of the cluster to the next writes and an [`ObjectStatus`] for each object.
//! A legacy object is a *source*, and its counterpart in the new group its *target*. A *parked* NodeWright
//! is one that we keep paused while we write its state. The *bridge* is the operator's own migration.
//! These rules hold even if the wrong operator was detected:
//!
//! 1. Node state and status are written only while the NodeWright is absent or parked.
//! 2. Legacy state is deleted only once its Skyhook is gone, and only where it was copied.
//! 3. No node's spec and no ConfigMap's data is written, no target deleted, and no source written
//!    beyond its finalizer.
//! 4. Every write is tied to the version that was read.
//! 5. Our own keys are under `gatewright.dev/`.

mod carry;
mod config_maps;
mod copy_state;
mod keys;
mod mirror;
mod node_edit;
mod ownership;
mod parking;
mod pass;
mod related;
mod settings;
mod simulate;
mod snapshot;
mod status;
#[cfg(test)]
mod tests;
mod verify;

pub use pass::{Migration, Options, plan};
pub use settings::MigrationSettings;
pub use simulate::simulate;
pub use snapshot::{Dependent, Object, Snapshot, trim_node};
pub use status::{ObjectStatus, State};
pub use verify::{AtRisk, at_risk};
