//! Transferring a Skyhook's ConfigMaps to its NodeWright. Their data is never touched.

use gatewright_api::{Group, Kind};
use gatewright_k8s::{MetadataEdit, OwnerReference, Resource, Write};
use serde_json::json;

use crate::snapshot::{Dependent, Object, is_in_group};

/// Whether the ConfigMap would still be garbage-collected with its Skyhook.
pub(crate) fn has_legacy_owner(config_map: &Dependent) -> bool {
    config_map.metadata.owner_references.iter().any(|owner| is_in_group(owner, Group::Legacy))
}

/// Makes `target` the owner and adds each legacy label's counterpart. An operator that cannot find the
/// ConfigMap by its labels keeps trying to create it, and fails.
pub(crate) fn transfer(config_map: &Dependent, target: &Object) -> Option<Write> {
    let labels = &config_map.metadata.labels;
    let mut edit = reparent(config_map, target);
    for (_, counterpart, value) in
        legacy_labels(config_map).filter(|(_, counterpart, _)| !labels.contains_key(counterpart))
    {
        edit.label(&counterpart, Some(value));
    }
    edit.write(Resource::CONFIG_MAP)
}

/// Like [`transfer`], but also removes the legacy labels.
pub(crate) fn prune(config_map: &Dependent, target: &Object) -> Option<Write> {
    let mut edit = reparent(config_map, target);
    for (key, counterpart, value) in legacy_labels(config_map) {
        edit.label(&counterpart, Some(value));
        edit.label(key, None);
    }
    edit.write(Resource::CONFIG_MAP)
}

fn legacy_labels(config_map: &Dependent) -> impl Iterator<Item = (&str, String, &str)> {
    config_map.metadata.labels.iter().filter_map(|(key, value)| {
        Some((&**key, Group::Current.key(key.strip_prefix(Group::Legacy.prefix())?), &**value))
    })
}

fn reparent<'a>(config_map: &'a Dependent, target: &Object) -> MetadataEdit<'a> {
    let present = &config_map.metadata.owner_references;
    let is_deleted_target = |owner: &OwnerReference| {
        is_in_group(owner, Group::Current) && owner.name == target.name() && owner.uid != target.metadata.uid
    };
    let mut owners: Vec<OwnerReference> = present
        .iter()
        .filter(|owner| !is_in_group(owner, Group::Legacy) && !is_deleted_target(owner))
        .cloned()
        .collect();
    // An object can have only one controller, so an existing one stays.
    if !owners.iter().any(|owner| owner.controller == Some(true) || owner.uid == target.metadata.uid) {
        owners.push(OwnerReference::to(Kind::NodeWright.resource(), &target.metadata, true));
    }
    let mut edit = MetadataEdit::of(&config_map.metadata);
    if owners != *present {
        edit.set_metadata("ownerReferences", json!(owners));
    }
    edit
}
