//! One object read from a file, and where each of its parts was written.

use std::ops::Range;

use gatewright_api::Kind;
use gatewright_k8s::{Path, Segment};
use serde_json::Value;

/// An object of any kind, not yet checked against a schema.
#[derive(Clone, Debug)]
pub struct Manifest {
    /// What kubectl would send.
    pub value: Value,
    pub(crate) place: Place,
}

/// Where a value and its parts are in the text. For what an alias or a merge key copied, that is the anchor.
#[derive(Clone, Debug, Default)]
pub(crate) struct Place {
    /// A scalar's text with its quotes, a mapping's first key, or a list's first character.
    pub span: Range<usize>,
    pub is_scalar: bool,
    pub items: Vec<Place>,
    /// Sorted by name, like the value's own map.
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub name: String,
    pub key: Range<usize>,
    pub value: Place,
    /// The key of an earlier entry that this one silently replaced.
    pub replaced: Option<Range<usize>>,
}

impl Manifest {
    pub(crate) fn api_version(&self) -> &str {
        self.value["apiVersion"].as_str().unwrap_or_default()
    }

    /// The `kind` as written, or empty.
    pub fn kind_name(&self) -> &str {
        self.value["kind"].as_str().unwrap_or_default()
    }

    /// `None` for anything but the four kinds that the webhook judges.
    pub(crate) fn kind(&self) -> Option<Kind> {
        Kind::of(self.api_version(), self.kind_name())
    }

    /// The `metadata.name` as written, or empty.
    pub fn name(&self) -> &str {
        self.value["metadata"]["name"].as_str().unwrap_or_default()
    }

    /// The text to point at for `path`: a scalar itself, otherwise its key. For a field that was not
    /// written, the nearest one above it that was.
    pub fn locate(&self, path: &Path) -> Range<usize> {
        self.place.locate(path)
    }
}

impl Place {
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields
            .binary_search_by(|field| field.name.as_str().cmp(name))
            .ok()
            .map(|index| &self.fields[index])
    }

    pub fn child(&self, name: &str) -> Option<&Self> {
        self.field(name).map(|field| &field.value)
    }

    pub fn locate(&self, path: &Path) -> Range<usize> {
        let (key, place, exact) = self.descend(path);
        match key {
            Some(key) if !(exact && place.is_scalar && !place.span.is_empty()) => key.clone(),
            _ => place.span.clone(),
        }
    }

    /// Like [`Place::locate`], but the key even of a scalar.
    pub fn locate_key(&self, path: &Path) -> Range<usize> {
        let (key, place, _) = self.descend(path);
        key.unwrap_or(&place.span).clone()
    }

    /// The deepest place on `path` with its key, and whether that is the end of the path.
    fn descend(&self, path: &Path) -> (Option<&Range<usize>>, &Self, bool) {
        let (mut key, mut place) = (None, self);
        for step in path.steps() {
            let next = match step {
                Segment::Key(name) => place.field(name).map(|field| (Some(&field.key), &field.value)),
                Segment::Index(index) => place.items.get(*index).map(|item| (None, item)),
            };
            match next {
                Some(found) => (key, place) = found,
                None => return (key, place, false),
            }
        }
        (key, place, true)
    }
}
