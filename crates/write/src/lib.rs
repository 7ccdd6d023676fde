//! What a plan returns: conditional writes and decisions to report.
//!
//! Plans build these values without a client. The reconciler sends them, and commands show them.

mod plan;
mod target;
mod write;

pub use plan::{Decision, Plan, Severity, Step};
pub use target::{Resource, Target};
pub use write::{Action, PatchKind, Precondition, Write};

/// The name under which the API server records the fields that a write sets.
pub const FIELD_MANAGER: &str = "gatewright-reconciler";
