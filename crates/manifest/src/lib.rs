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

pub use diagnostic::Diagnostic;
pub use input::{Input, InputError, MAX_BYTES, inputs};
pub use manifest::Manifest;
pub use read::Unreadable;

/// YAML that kubectl reads back as `value`. Long lines are not folded, so that they can be searched for.
pub fn to_yaml(value: &serde_json::Value) -> String {
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX };
    serde_saphyr::to_string_with_options(value, options).expect("every JSON value can be written as YAML")
}

/// One YAML document for each value.
pub fn to_yaml_stream(values: &[serde_json::Value]) -> String {
    values.iter().map(to_yaml).collect::<Vec<_>>().join("---\n")
}
