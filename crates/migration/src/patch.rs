//! Building merge patches, and the digests by which later passes recognise what was written.

use std::fmt::Write as _;

use aws_lc_rs::digest::{SHA256, digest};
use gatewright_k8s::Write;
use serde_json::{Map, Value, json};

use crate::snapshot::Metadata;

/// SHA-256 in lower-case hexadecimal.
pub(crate) fn sha256(text: &str) -> String {
    digest(&SHA256, text.as_bytes()).as_ref().iter().fold(String::with_capacity(64), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    })
}

/// The merge patch that turns `old` into `new`, or none if they are equal.
pub(crate) fn difference(old: &Value, new: &Value) -> Option<Value> {
    let (Some(old_fields), Some(new_fields)) = (old.as_object(), new.as_object()) else {
        return (old != new).then(|| new.clone());
    };
    let removed =
        old_fields.keys().filter(|key| !new_fields.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let changed =
        new_fields.iter().filter_map(|(key, value)| Some((key.clone(), difference(&old[key], value)?)));
    Some(removed.chain(changed).collect::<Map<_, _>>()).filter(|patch| !patch.is_empty()).map(Value::Object)
}

/// Changes to labels and annotations. Those that would change nothing are left out.
pub(crate) struct Edit<'a> {
    metadata: &'a Metadata,
    body: Value,
}

impl<'a> Edit<'a> {
    pub fn of(metadata: &'a Metadata) -> Self {
        Self { metadata, body: Value::Null }
    }

    /// `None` removes the key.
    pub fn annotate(&mut self, key: &str, value: Option<&str>) {
        if self.metadata.annotation(key) != value {
            self.body["metadata"]["annotations"][key] = json!(value);
        }
    }

    pub fn label(&mut self, key: &str, value: Option<&str>) {
        if self.metadata.labels.get(key).map(String::as_str) != value {
            self.body["metadata"]["labels"][key] = json!(value);
        }
    }

    pub fn set_metadata(&mut self, field: &str, value: Value) {
        self.body["metadata"][field] = value;
    }

    pub fn patch_spec(&mut self, patch: Value) {
        self.body["spec"] = patch;
    }

    /// Tied to the version that was read. Nothing if nothing changes.
    pub fn write(self, resource: gatewright_k8s::Resource) -> Option<Write> {
        let Self { metadata, body } = self;
        (!body.is_null()).then(|| Write::patch(metadata.address(resource), metadata.unchanged(), body))
    }
}
