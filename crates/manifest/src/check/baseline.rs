//! The objects that an apply would update, from earlier files or from a cluster.

use std::collections::BTreeMap;

use gatewright_api::Kind;
use gatewright_policy::{Facts, Object};
use serde_json::Value;

use super::File;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The default is empty: every object is new, and nothing is known of a cluster.
#[derive(Default)]
pub struct Baseline {
    objects: BTreeMap<Kind, BTreeMap<String, Stored>>,
    /// The cluster facts that are the same for every object. `None` if no cluster was read.
    pub live: Option<Facts>,
}

/// An object as it is before the apply.
pub struct Stored {
    /// With its status, if it has one.
    pub value: Value,
    pub(super) json: String,
}

impl Baseline {
    /// Replaces any object of the same kind and name.
    pub fn insert(&mut self, kind: Kind, value: Value) {
        let name = value["metadata"]["name"].as_str().unwrap_or_default().to_owned();
        self.objects.entry(kind).or_default().insert(name, Stored { json: value.to_string(), value });
    }

    /// Inserts a file's named objects. Their status is kept, since the file may be an export of a cluster.
    pub fn insert_file(&mut self, file: &File) {
        for candidate in file.candidates().iter().filter(|candidate| !candidate.name.is_empty()) {
            self.insert(candidate.kind, candidate.as_stored());
        }
    }

    /// `None` means that an apply would create the object.
    pub fn get(&self, kind: Kind, name: &str) -> Option<&Stored> {
        self.objects.get(&kind)?.get(name)
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = (Kind, &str, &Stored)> {
        self.objects
            .iter()
            .flat_map(|(kind, named)| named.iter().map(|(name, stored)| (*kind, name.as_str(), stored)))
    }

    /// Whether a NodeWright of this name would be created beside a Skyhook that has run.
    pub(super) fn awaits_migration(&self, kind: Kind, name: &str) -> bool {
        let has_status = |counterpart: &Stored| {
            Object::parse(&counterpart.json).is_ok_and(|counterpart| counterpart.has_status())
        };
        kind == Kind::NodeWright
            && self.get(kind, name).is_none()
            && self.get(Kind::Skyhook, name).is_some_and(has_status)
    }
}

impl Stored {
    /// The object after `manifest` is applied to it. The manifest's spec replaces the stored one, but
    /// annotations that others set on a live object stay, such as a pause set with `kubectl annotate`.
    pub fn updated_by(&self, manifest: &Value) -> Value {
        let (mut updated, metadata) = (manifest.clone(), &self.value["metadata"]);
        if metadata.get("uid").is_none() {
            return updated;
        }
        if let Some(since) = metadata.get("deletionTimestamp") {
            updated["metadata"]["deletionTimestamp"] = since.clone();
        }
        let last_applied = metadata["annotations"][LAST_APPLIED].as_str().unwrap_or_default();
        let last_applied: Value = serde_json::from_str(last_applied).unwrap_or_default();
        let managers = metadata["managedFields"].as_array().map(Vec::as_slice).unwrap_or_default();
        let was_applied = |key: &str| {
            let mut appliers =
                managers.iter().filter(|entry| entry["operation"] == "Apply" || entry["manager"] == "helm");
            last_applied["metadata"]["annotations"].get(key).is_some()
                || appliers.any(|entry| {
                    entry["fieldsV1"]["f:metadata"]["f:annotations"].get(format!("f:{key}")).is_some()
                })
        };
        for (key, value) in metadata["annotations"].as_object().into_iter().flatten() {
            if manifest["metadata"]["annotations"].get(key).is_none() && !was_applied(key) {
                updated["metadata"]["annotations"][key] = value.clone();
            }
        }
        updated
    }
}
