//! The rules that the API server has for every object's `metadata`, which no CRD spells out.

use gatewright_k8s::names::{is_dns_subdomain, is_label_key, is_label_value};
use gatewright_k8s::{Path, quoted};
use gatewright_policy::Finding;
use gatewright_policy::codes::files::{FIELD_REQUIRED, METADATA_INVALID};
use serde_json::{Value, json};

pub(super) const MAX_ANNOTATION_BYTES: usize = 256 << 10;

pub(super) fn schema() -> Value {
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
    let texts = json!({"type": "object", "additionalProperties": {"type": "string", "nullable": true}});
    let owner = json!({"type": "object", "required": ["apiVersion", "kind", "name", "uid"], "properties": {
        "apiVersion": text, "kind": text, "name": text, "uid": text,
        "controller": {"type": "boolean"}, "blockOwnerDeletion": {"type": "boolean"},
    }});
    json!({"type": "object", "properties": {
        "name": text, "generateName": text, "namespace": text, "selfLink": text, "uid": text,
        "resourceVersion": text, "creationTimestamp": text, "deletionTimestamp": text,
        "generation": number, "deletionGracePeriodSeconds": number,
        "labels": texts, "annotations": texts,
        "finalizers": {"type": "array", "items": text},
        "ownerReferences": {"type": "array", "items": owner},
        "managedFields": {"type": "array"},
    }})
}

/// Expects metadata that already has the shape of [`schema`].
pub(super) fn faults(metadata: &Value) -> Vec<Finding> {
    let mut findings = Vec::from_iter(name_fault(metadata));
    let mut invalid = |path, text: &str, what: &str| {
        findings.push(METADATA_INVALID.at(path, format!("{} is not a valid {what}", quoted(text))));
    };
    let entries = |field: &str| {
        let entries = metadata[field].as_object().into_iter().flatten();
        entries.map(|(key, value)| (key.as_str(), value.as_str().unwrap_or_default()))
    };
    for (key, value) in entries("labels") {
        if !is_label_key(key) {
            invalid(Path::of("metadata.labels").key(key), key, "label key");
        } else if !is_label_value(value) {
            invalid(Path::of("metadata.labels").key(key), value, "label value");
        }
    }
    for (key, _) in entries("annotations").filter(|(key, _)| !is_label_key(&key.to_lowercase())) {
        invalid(Path::annotation(key), key, "annotation key");
    }
    for (index, finalizer) in metadata["finalizers"].as_array().into_iter().flatten().enumerate() {
        if let Some(finalizer) = finalizer.as_str().filter(|name| !is_label_key(name)) {
            invalid(Path::of("metadata.finalizers").index(index), finalizer, "finalizer");
        }
    }
    if entries("annotations").map(|(key, value)| key.len() + value.len()).sum::<usize>()
        > MAX_ANNOTATION_BYTES
    {
        let message = format!("hold more than {} KiB", MAX_ANNOTATION_BYTES >> 10);
        findings.push(METADATA_INVALID.at(Path::of("metadata.annotations"), message).remedy("Shorten them."));
    }
    findings
}

fn name_fault(metadata: &Value) -> Option<Finding> {
    let given = |field| metadata[field].as_str().filter(|text| !text.is_empty());
    let (path, written, name) = match (given("name"), given("generateName")) {
        (Some(name), _) => (Path::of("metadata.name"), name, name.to_owned()),
        (None, Some(prefix)) => (Path::of("metadata.generateName"), prefix, format!("{prefix}x")),
        (None, None) => return Some(FIELD_REQUIRED.at(Path::of("metadata.name"), "is required")),
    };
    (!is_dns_subdomain(&name)).then(|| {
        METADATA_INVALID
            .at(path, format!("{} is not a valid name", quoted(written)))
            .remedy("Use lower-case letters, digits, `-` and `.`, with a letter or digit at each end.")
    })
}
