//! Manifests on disk: reading them as kubectl does, checking them with the webhook's rules, and rewriting them.

mod input;
mod manifest;
mod read;
mod write;

pub use input::{Input, InputError, MOST_BYTES, inputs};
pub use manifest::Manifest;
pub use read::Unreadable;
pub use write::to_yaml;
