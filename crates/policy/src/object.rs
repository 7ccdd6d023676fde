//! An object as the rules see it: the metadata that they read, and the text of `spec` and `status`.

use std::borrow::Cow;
use std::collections::HashSet;

use gatewright_api::keys;
use gatewright_k8s::Path;
use gatewright_k8s::json::{Cursor, JsonError};

use crate::Finding;
use crate::codes::request::{NESTING_TOO_DEEP, REQUEST_MALFORMED};

/// An absent annotation is the empty string.
#[derive(Clone, Debug, Default)]
pub(crate) struct Annotations<'a> {
    pub pause: Cow<'a, str>,
    pub disable: Cow<'a, str>,
    pub legacy_pause: Cow<'a, str>,
    pub legacy_disable: Cow<'a, str>,
    pub mirrored_from: Cow<'a, str>,
    pub is_parked: bool,
}

/// Borrows from the JSON of an object of any kind. The spec is decoded only when a rule needs it.
#[derive(Clone, Debug, Default)]
pub struct Object<'a> {
    /// The JSON of the whole object.
    pub text: &'a str,
    /// Empty if it has only a `generateName`.
    pub name: Cow<'a, str>,
    pub(crate) is_terminating: bool,
    pub(crate) annotations: Annotations<'a>,
    /// JSON, and empty when absent, like `managed_fields` and `status`.
    pub(crate) spec: &'a str,
    /// How many JSON values the spec has.
    pub(crate) spec_values: usize,
    policy_name: Cow<'a, str>,
    managed_fields: &'a str,
    status: &'a str,
}

impl From<JsonError> for Finding {
    fn from(error: JsonError) -> Self {
        let rule = if error == JsonError::TooDeep { &NESTING_TOO_DEEP } else { &REQUEST_MALFORMED };
        rule.at(Path::root(), error.to_string())
    }
}

impl<'a> Object<'a> {
    /// Checks the syntax and the nesting depth, but not the types in the spec.
    pub fn parse(json: &'a str) -> Result<Self, Finding> {
        Cursor::whole(json, |cursor| Self::read(cursor, None)).map_err(Finding::from)
    }

    /// `other` is the other object of an update. Fields with the same text in both are scanned only once.
    pub fn read(cursor: &mut Cursor<'a>, other: Option<&Self>) -> Result<Self, JsonError> {
        let blank = Self::default();
        let other = other.unwrap_or(&blank);
        let mut object = Self::default();
        object.text = cursor.span(|cursor| {
            cursor.object(|cursor, key| match key {
                "metadata" => object.read_metadata(cursor, other),
                "spec" => object.read_spec(cursor, other),
                "status" => cursor.span_like(other.status, skip_status).map(|status| object.status = status),
                _ => cursor.skip(),
            })
        })?;
        Ok(object)
    }

    fn read_metadata(&mut self, cursor: &mut Cursor<'a>, other: &Self) -> Result<(), JsonError> {
        cursor.object(|cursor, key| {
            match key {
                "name" => self.name = cursor.string()?,
                "deletionTimestamp" => self.is_terminating = !cursor.string()?.is_empty(),
                "annotations" => cursor.object(|cursor, key| self.annotations.read(cursor, key))?,
                "managedFields" => {
                    self.managed_fields = cursor.span_like(other.managed_fields, Cursor::skip)?;
                }
                _ => cursor.skip()?,
            }
            Ok(())
        })
    }

    /// Wrong types in the spec are left for its decoding, which can name their paths.
    fn read_spec(&mut self, cursor: &mut Cursor<'a>, other: &Self) -> Result<(), JsonError> {
        (self.spec_values, self.policy_name) = (other.spec_values, other.policy_name.clone());
        self.spec = cursor.span_like(other.spec, |cursor| {
            let before = cursor.values();
            self.policy_name = Cow::default();
            ignore_wrong_type(cursor.object(|cursor, key| match key {
                "deploymentPolicy" => ignore_wrong_type(cursor.string().map(|name| self.policy_name = name)),
                _ => cursor.skip(),
            }))?;
            self.spec_values = cursor.values() - before;
            Ok(())
        })?;
        Ok(())
    }

    /// The DeploymentPolicy that the spec names.
    pub fn policy_name(&self) -> Option<&str> {
        Some(&*self.policy_name).filter(|name| !name.is_empty())
    }

    /// Whether the operator has ever reported on this object.
    pub fn has_status(&self) -> bool {
        let mut has_fields = false;
        let read = Cursor::whole(self.status, |cursor| {
            cursor.object(|cursor, _| {
                has_fields = true;
                cursor.skip()
            })
        });
        read.is_ok() && has_fields
    }

    /// Those of the `<package>|<version>` keys that some node's state has.
    pub(crate) fn installed(&self, mut wanted: HashSet<String>) -> HashSet<String> {
        let mut installed = HashSet::new();
        let node = |cursor: &mut Cursor<'a>| {
            ignore_wrong_type(cursor.object(|cursor, key| {
                installed.extend(wanted.take(key));
                cursor.skip()
            }))
        };
        // The syntax was checked when the object was read, and no status means no nodes.
        let _ = Cursor::whole(self.status, |cursor| read_status(cursor, node));
        installed
    }
}

impl<'a> Annotations<'a> {
    fn read(&mut self, cursor: &mut Cursor<'a>, key: &str) -> Result<(), JsonError> {
        self.is_parked |= key == keys::PARKED;
        let slot = match key {
            keys::PAUSE => &mut self.pause,
            keys::DISABLE => &mut self.disable,
            keys::LEGACY_PAUSE => &mut self.legacy_pause,
            keys::LEGACY_DISABLE => &mut self.legacy_disable,
            keys::MIRRORED_FROM => &mut self.mirrored_from,
            _ => return cursor.skip(),
        };
        cursor.string().map(|value| *slot = value)
    }
}

/// The cursor skips a value of the wrong type before it reports it, so reading can go on.
fn ignore_wrong_type(read: Result<(), JsonError>) -> Result<(), JsonError> {
    match read {
        Err(JsonError::Type { .. }) => Ok(()),
        other => other,
    }
}

/// Calls `node` for each node's state that differs from the one before.
fn read_status<'a>(
    cursor: &mut Cursor<'a>,
    mut node: impl FnMut(&mut Cursor<'a>) -> Result<(), JsonError>,
) -> Result<(), JsonError> {
    ignore_wrong_type(cursor.object(|cursor, key| {
        if key != "nodeState" {
            return cursor.skip();
        }
        let mut previous = "";
        ignore_wrong_type(
            cursor.object(|cursor, _| cursor.span_like(previous, &mut node).map(|state| previous = state)),
        )
    }))
}

fn skip_status(cursor: &mut Cursor<'_>) -> Result<(), JsonError> {
    read_status(cursor, Cursor::skip)
}
