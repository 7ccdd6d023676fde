//! Giving up our field ownership of a target, so that another field manager can take over.
//!
//! The API server records the creator of a field as its owner. While we own the spec, a server-side
//! apply conflicts with us on every change, and a field that it leaves out, such as a reboot, stays.

use gatewright_api::keys::{LEGACY_MIGRATED_AT, MIRRORED_FROM, MIRRORED_GENERATION};
use gatewright_k8s::{FIELD_MANAGER, MetadataEdit};
use serde_json::{Map, Value, json};

use crate::snapshot::Object;

fn is_own_annotation(field: &str) -> bool {
    field.strip_prefix("f:").is_some_and(|key| {
        key.starts_with("gatewright.dev/")
            || [MIRRORED_FROM, MIRRORED_GENERATION, LEGACY_MIGRATED_AT].contains(&key)
    })
}

/// Adds to `edit` the `managedFields` that leave us owning only our own annotations.
pub(crate) fn give_up_fields(target: &Object, edit: &mut MetadataEdit<'_>) {
    let entries = &target.metadata.managed_fields;
    // Entries for the status grow with the cluster, so they are parsed only if there is something to write.
    let is_ours = |text: &str| text.contains(FIELD_MANAGER) && !text.contains(r#""subresource":"status""#);
    let parse = |text: &str| serde_json::from_str::<Value>(text).unwrap_or_default();
    let ours = entries.iter().enumerate().filter(|(_, entry)| is_ours(entry.get()));
    let mut ours = ours.map(|(position, entry)| (position, parse(entry.get())));
    let Some((position, entry)) = ours.find(|(_, entry)| entry["manager"] == FIELD_MANAGER) else { return };

    let annotations = entry["fieldsV1"]["f:metadata"]["f:annotations"].as_object().into_iter().flatten();
    let kept: Map<_, _> = annotations
        .filter(|(field, _)| is_own_annotation(field))
        .map(|(field, _)| (field.clone(), json!({})))
        .collect();
    let is_empty = kept.is_empty();
    let kept = json!({"f:metadata": {"f:annotations": kept}});
    // An empty list would mean "no change" to the API server.
    if entry["fieldsV1"] == kept || (is_empty && entries.len() == 1) {
        return;
    }
    let mut entries: Vec<Value> = entries.iter().map(|entry| parse(entry.get())).collect();
    if is_empty {
        entries.remove(position);
    } else {
        entries[position]["fieldsV1"] = kept;
    }
    edit.set_metadata("managedFields", entries.into());
}
