//! Patch operations that apply whether a list or map is absent, null or empty.
//!
//! Nothing is removed or inserted, so the indexes that were read stay valid throughout a patch.

use std::fmt::Display;

use gatewright_k8s::PatchText;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::pod::Entries;

/// A value that is the same in every patch, serialized once.
pub type Serialized = Box<RawValue>;

pub fn serialize(value: &Value) -> Serialized {
    to_raw_value(value).unwrap_or_default()
}

pub fn append(patch: &mut PatchText, list: impl Display, is_empty: bool, item: &impl Serialize) {
    if is_empty {
        patch.add(list, &[item]);
    } else {
        patch.add(format_args!("{list}/-"), item);
    }
}

/// A label or an annotation.
#[derive(Clone, Debug)]
pub struct MetadataEntry {
    key: &'static str,
    value: String,
    map_path: String,
    entry_path: String,
    whole_map: Serialized,
}

impl MetadataEntry {
    pub fn new(map: &str, key: &'static str, value: String) -> Self {
        let map_path = format!("/metadata/{map}");
        let entry_path = format!("{map_path}/{}", json_patch::jsonptr::Token::new(key).encoded());
        Self { key, whole_map: serialize(&json!({key: value})), value, map_path, entry_path }
    }

    pub fn ensure(&self, existing: &Entries, patch: &mut PatchText) {
        if existing.is_empty {
            patch.add(&self.map_path, &self.whole_map);
        } else if existing.get(self.key) != Some(&self.value) {
            patch.add(&self.entry_path, &self.value);
        }
    }
}
