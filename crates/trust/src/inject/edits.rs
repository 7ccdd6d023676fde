//! JSON Patch operations that apply whether a list or map is absent, null or empty.

use json_patch::jsonptr::{PointerBuf, Token};
use json_patch::{AddOperation, Patch, PatchOperation, ReplaceOperation};
use serde_json::{Value, json};

use crate::pod::Entries;

/// Nothing is removed or inserted, so the indexes that were read stay true throughout a patch.
#[derive(Default)]
pub struct Edits(Vec<PatchOperation>);

impl Edits {
    /// Sets a field of an object that exists.
    pub fn set(&mut self, path: String, value: Value) {
        self.0.push(PatchOperation::Add(AddOperation { path: pointer(path), value }));
    }

    /// Replaces an item of a list.
    pub fn replace(&mut self, path: String, value: Value) {
        self.0.push(PatchOperation::Replace(ReplaceOperation { path: pointer(path), value }));
    }

    pub fn append(&mut self, path: &str, is_empty: bool, items: Vec<Value>) {
        if is_empty {
            return self.set(path.to_owned(), Value::Array(items));
        }
        for item in items {
            self.set([path, "/-"].concat(), item);
        }
    }

    pub fn ensure_entry(&mut self, path: &str, existing: &Entries, key: &str, value: &str) {
        if existing.is_empty {
            self.set(path.to_owned(), json!({key: value}));
        } else if existing.get(key) != Some(value) {
            self.set([path, "/", Token::new(key).encoded()].concat(), json!(value));
        }
    }

    pub fn into_patch(self) -> Patch {
        Patch(self.0)
    }
}

fn pointer(path: String) -> PointerBuf {
    PointerBuf::parse(path).expect("paths are made of our own field names and of indexes")
}
