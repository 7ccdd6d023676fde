//! A JSON Patch that is written directly as text. Building a tree for each operation only to serialize it
//! would cost more than the rest of a review.

use std::fmt::Display;
use std::io::Write;

use serde::Serialize;

/// The operations of a JSON Patch, serialized as they are added.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct PatchText(Vec<u8>);

impl PatchText {
    /// Appends an `add`. `path` is a JSON Pointer that must need no escaping in a JSON string.
    pub fn add(&mut self, path: impl Display, value: &(impl Serialize + ?Sized)) {
        self.push("add", path, value);
    }

    /// Appends a `replace`. `path` is as for [`PatchText::add`].
    pub fn replace(&mut self, path: impl Display, value: &(impl Serialize + ?Sized)) {
        self.push("replace", path, value);
    }

    fn push(&mut self, operation: &str, path: impl Display, value: &(impl Serialize + ?Sized)) {
        const USUAL_SIZE: usize = 4096;
        // The text is a complete array after every operation, so drop its closing bracket first.
        let separator = if self.0.pop().is_some() { "," } else { "[" };
        self.0.reserve(USUAL_SIZE.saturating_sub(self.0.len()));
        for piece in [separator, r#"{"op":""#, operation, r#"","path":""#] {
            self.0.extend_from_slice(piece.as_bytes());
        }
        // Writing to memory cannot fail.
        let _ = write!(self.0, "{path}");
        self.0.extend_from_slice(br#"","value":"#);
        let _ = serde_json::to_writer(&mut self.0, value);
        self.0.extend_from_slice(b"}]");
    }

    /// Whether there is no operation.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Always a valid JSON array, even if empty.
    pub fn as_json(&self) -> &[u8] {
        if self.is_empty() { b"[]" } else { &self.0 }
    }

    /// Parses the patch, to apply it as the API server would.
    pub fn operations(&self) -> json_patch::Patch {
        serde_json::from_slice(self.as_json()).expect("a patch is written as JSON")
    }
}

impl std::fmt::Debug for PatchText {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&String::from_utf8_lossy(self.as_json()))
    }
}
