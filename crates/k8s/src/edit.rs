//! Building JSON merge patches.

use serde_json::{Map, Value, json};

use crate::{Metadata, Resource, Write};

/// The merge patch that turns `old` into `new`, or none if they are equal.
pub fn merge_patch(old: &Value, new: &Value) -> Option<Value> {
    let (Some(old_fields), Some(new_fields)) = (old.as_object(), new.as_object()) else {
        return (old != new).then(|| new.clone());
    };
    let removed =
        old_fields.keys().filter(|key| !new_fields.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let changed =
        new_fields.iter().filter_map(|(key, value)| Some((key.clone(), merge_patch(&old[key], value)?)));
    Some(removed.chain(changed).collect::<Map<_, _>>()).filter(|patch| !patch.is_empty()).map(Value::Object)
}

/// Changes to one object's metadata. A label or annotation that has the value already is left out.
pub struct MetadataEdit<'a> {
    metadata: &'a Metadata,
    body: Value,
}

impl<'a> MetadataEdit<'a> {
    /// Starts with no change.
    pub fn of(metadata: &'a Metadata) -> Self {
        Self { metadata, body: Value::Null }
    }

    /// Sets an annotation, or removes it for `None`. Returns whether that is a change.
    pub fn annotate(&mut self, key: &str, value: Option<&str>) -> bool {
        self.set_entry("annotations", key, self.metadata.annotation(key), value)
    }

    /// Sets a label, or removes it for `None`. Returns whether that is a change.
    pub fn label(&mut self, key: &str, value: Option<&str>) -> bool {
        self.set_entry("labels", key, self.metadata.label(key), value)
    }

    fn set_entry(&mut self, map: &str, key: &str, old: Option<&str>, new: Option<&str>) -> bool {
        if old != new {
            self.body["metadata"][map][key] = json!(new);
        }
        old != new
    }

    /// Replaces a list, such as `finalizers`.
    pub fn set_metadata(&mut self, field: &str, value: Value) {
        self.body["metadata"][field] = value;
    }

    /// Changes the spec in the same write.
    pub fn patch_spec(&mut self, patch: Value) {
        self.body["spec"] = patch;
    }

    /// The merge patch, or `None` if nothing changes.
    pub fn into_patch(self) -> Option<Value> {
        Some(self.body).filter(|body| !body.is_null())
    }

    /// The patch as a write that fails if the object has changed since it was read.
    pub fn write(self, resource: Resource) -> Option<Write> {
        let metadata = self.metadata;
        self.into_patch().map(|body| Write::patch(metadata.reference(resource), metadata.unchanged(), body))
    }
}
