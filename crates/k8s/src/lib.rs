//! The Kubernetes vocabulary that every other crate shares: objects, paths into them, and writes.
//!
//! It does no I/O and knows nothing of NVIDIA's API. Plans build writes without a client; the reconciler
//! sends them, and commands show them.

mod condition;
mod digest;
mod edit;
mod image;
pub mod json;
mod metadata;
pub mod names;
mod node;
mod patch;
mod path;
mod plan;
mod resource;
mod text;
mod write;

pub use condition::{Condition, timestamp};
pub use digest::sha256_hex;
pub use edit::{MetadataEdit, merge_patch};
pub use image::ImageRef;
pub use metadata::{Metadata, OwnerReference, PartialObjectMetadata, RawJson};
pub use node::{Node, Taint};
pub use patch::PatchText;
pub use path::{Path, Segment};
pub use plan::{Event, EventType, Plan, Step};
pub use resource::{ObjectRef, Objects, Resource};
pub use text::{counted, listed, near_miss, printable, quoted};
pub use write::{Action, FIELD_MANAGER, PatchKind, Precondition, Write};
