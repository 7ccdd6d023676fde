//! The Kubernetes vocabulary that every other crate shares: objects, paths into them, and writes.
//!
//! It does no I/O and knows nothing of NVIDIA's API. Plans build writes without a client; the reconciler
//! sends them, and commands show them.

pub mod json;
pub mod names;
mod patch;
mod path;
mod plan;
mod resource;
mod text;
mod write;

pub use patch::PatchText;
pub use path::{Path, Segment};
pub use plan::{Event, EventType, Plan, Step};
pub use resource::{ObjectRef, Resource};
pub use text::{counted, listed, near_miss, printable, quoted};
pub use write::{Action, FIELD_MANAGER, PatchKind, Precondition, Write};
