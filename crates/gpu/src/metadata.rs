//! The parts of an object's metadata that the inventory reads.

use std::collections::BTreeMap;

use gatewright_k8s::Precondition;
use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub deletion_timestamp: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub owner_references: Vec<Value>,
}

impl Metadata {
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    pub fn is_terminating(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    /// One field, such as `uid`, of the first owner of a kind.
    pub fn owner(&self, kind: &str, field: &str) -> Option<&str> {
        self.owner_references.iter().find(|owner| owner["kind"] == kind)?[field].as_str()
    }

    pub fn unchanged(&self) -> Precondition {
        Precondition::Version(self.resource_version.clone())
    }
}
