//! Manifests on disk: reading them as kubectl does, checking them with the webhook's rules, and rewriting them.

pub mod check;
mod diagnostic;
mod input;
mod lazy_path;
mod manifest;
pub mod migrate;
mod read;
pub mod report;
mod template;
mod write;

pub use diagnostic::Diagnostic;
pub use input::{Input, InputError, MOST_BYTES, inputs};
pub use manifest::Manifest;
pub use read::Unreadable;
pub use write::to_yaml;
