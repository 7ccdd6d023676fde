//! Making a target from its source, and bringing it up to date without overwriting a user's edit.

use gatewright_api::keys::{
    ABANDON, DISABLE, LEGACY_MIGRATED_AT, MIGRATE_PAUSED, MIRRORED_FROM, MIRRORED_GENERATION, PARKED, PAUSE,
};
use gatewright_api::{Group, Kind, equality};
use gatewright_k8s::{MetadataEdit, Write, merge_patch, sha256_hex};
use gatewright_policy::{Facts, Finding, judge};
use serde_json::{Value, json};

use crate::keys::MIRRORED_SPEC;
use crate::snapshot::{Keys, Object};

/// Not copied: a deployment tool would take a target with these for an object of its own, and prune it.
const TRACKING_KEYS: [&str; 6] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "app.kubernetes.io/instance",
    "argocd.argoproj.io/instance",
    "argocd.argoproj.io/tracking-id",
    "applyset.kubernetes.io/part-of",
    "kapp.k14s.io/app",
];
/// Not copied: these control the migration or the rollout, and the target's are set separately.
const CONTROL_KEYS: [&str; 6] = [ABANDON, MIGRATE_PAUSED, PARKED, PAUSE, DISABLE, LEGACY_MIGRATED_AT];

fn to_new_group(keys: &Keys) -> Keys {
    let renamed = keys.iter().filter_map(|(key, value)| {
        Some((Group::Current.key(key.strip_prefix(Group::Legacy.prefix())?), value))
    });
    let others = keys
        .iter()
        .filter(|(key, _)| !key.starts_with(Group::Legacy.prefix()))
        .map(|(key, value)| (key.clone(), value));
    // The later entry wins, so a key that was in the new group already overrides its legacy counterpart.
    renamed
        .chain(others)
        .filter(|(key, _)| !TRACKING_KEYS.contains(&&**key))
        .map(|(key, value)| (key, value.clone()))
        .collect()
}

/// Ignores spelling and defaults, which change when the operator writes a spec back.
fn spec_digest(kind: Kind, spec: &Value) -> String {
    sha256_hex(equality::canonical(kind, spec).to_string())
}

/// A source, and the kind of its target.
#[derive(Clone, Copy)]
pub(crate) struct Mirror<'a> {
    pub kind: Kind,
    pub source: &'a Object,
}

/// How a target differs from its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Drift {
    /// A user made the target, or the source has not changed.
    None,
    /// Only the `mirrored-*` annotations are out of date.
    Annotations,
    /// The source's spec has changed, and the target's is what we last wrote.
    Spec,
    /// Both specs have changed.
    Conflict,
}

impl Mirror<'_> {
    fn target_annotations(self) -> Keys {
        let mut annotations = to_new_group(&self.source.metadata.annotations);
        annotations.retain(|key, _| !CONTROL_KEYS.contains(&&**key));
        annotations.extend(self.source_annotations().map(|(key, value)| (key.to_owned(), value)));
        annotations
    }

    fn source_annotations(self) -> [(&'static str, String); 3] {
        [
            (MIRRORED_FROM, self.source.name().to_owned()),
            (MIRRORED_GENERATION, self.source.metadata.generation.to_string()),
            (MIRRORED_SPEC, spec_digest(self.kind, &self.source.spec)),
        ]
    }

    /// The target's creation, or why the new group would refuse it.
    pub fn create(self, more_annotations: Keys) -> Result<Write, Vec<Finding>> {
        let mut annotations = self.target_annotations();
        annotations.extend(more_annotations);
        let mut body = json!({"metadata": {"annotations": annotations}});
        let labels = to_new_group(&self.source.metadata.labels);
        if !labels.is_empty() {
            body["metadata"]["labels"] = json!(labels);
        }
        if !self.source.spec.is_null() {
            body["spec"] = self.source.spec.clone();
        }
        let write = Write::create(self.kind.resource().named(self.source.name()), body);
        let text = write.request_body(None).to_string();
        let object = gatewright_policy::Object::parse(&text).map_err(|finding| vec![finding])?;
        let mut faults = judge(self.kind, &object, None, &Facts::default());
        faults.retain(Finding::is_error);
        if faults.is_empty() { Ok(write) } else { Err(faults) }
    }

    pub fn has_same_spec(self, target: &Object) -> bool {
        equality::spec_changes(self.kind, &self.source.spec, &target.spec).is_empty()
    }

    /// Compares digests as well as generations, since a recreated source may reach the recorded generation.
    pub fn drift(self, target: &Object) -> Drift {
        if !is_mirrored(target) {
            return Drift::None;
        }
        let [_, (_, generation), (_, digest)] = self.source_annotations();
        // Deleting an object raises its generation.
        let is_same_generation = target.metadata.annotation(MIRRORED_GENERATION) == Some(&generation)
            || self.source.metadata.is_terminating();
        let written = target.metadata.annotation(MIRRORED_SPEC);
        if written.map_or(is_same_generation, |written| written == digest) {
            if is_same_generation { Drift::None } else { Drift::Annotations }
        } else if self.has_same_spec(target) {
            Drift::Annotations
        } else if written == Some(&spec_digest(self.kind, &target.spec)) {
            Drift::Spec
        } else {
            Drift::Conflict
        }
    }

    /// Marks the target as made from the source's present spec.
    pub fn record_source(self, edit: &mut MetadataEdit<'_>) {
        for (key, value) in self.source_annotations() {
            edit.annotate(key, Some(&value));
        }
    }

    /// Labels and annotations are never removed, so that those of a deployment tool stay on the target.
    pub fn sync(self, target: &Object, drift: Drift, edit: &mut MetadataEdit<'_>) {
        if drift == Drift::Annotations {
            self.record_source(edit);
        } else if drift == Drift::Spec {
            for (key, value) in self.target_annotations() {
                edit.annotate(&key, Some(&value));
            }
            for (key, value) in to_new_group(&self.source.metadata.labels) {
                edit.label(&key, Some(&value));
            }
            edit.patch_spec(merge_patch(&target.spec, &self.source.spec).unwrap_or_else(|| json!({})));
        }
    }
}

/// Whether we or the bridge created the target, and not a user.
pub(crate) fn is_mirrored(target: &Object) -> bool {
    target.metadata.annotation(MIRRORED_FROM) == Some(target.name())
}
