//! Everything that one pass does to one node, as one status patch and one metadata patch.

use gatewright_api::Group::{self, Current, Legacy};
use gatewright_api::keys::ADOPTED_PREFIX;
use gatewright_api::node_keys::{ANNOTATIONS, AUTO_TAINT, CONDITIONS, IGNORE, STATE, STATUS};
use gatewright_k8s::{Condition, MetadataEdit, Node, Resource, Step, Write, sha256_hex};
use serde_json::{Value, json};

use crate::copy_state::NodeKeys;
use crate::keys::ADOPTED;
use crate::snapshot::Keys;

/// What to do with one Skyhook's keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    /// Add the new-group keys that are missing, and record the copy.
    Copy,
    /// Record that the two sides are equal.
    Record,
    /// Make the new-group keys equal to the legacy ones, and record the copy.
    Replace,
    /// Remove the new-group keys and the record.
    RemoveCopy,
    /// Remove the legacy keys and the record.
    Prune,
}

impl Operation {
    /// The group whose key is written, and its new value, given the value in each group. `None` removes it.
    fn outcome<T>(self, legacy: Option<T>, current: Option<T>) -> (Group, Option<T>) {
        match self {
            Self::Copy => (Current, current.or(legacy)),
            Self::Record => (Current, current),
            Self::Replace => (Current, legacy),
            Self::RemoveCopy => (Current, None),
            Self::Prune => (Legacy, None),
        }
    }

    pub fn copies(self) -> bool {
        matches!(self, Self::Copy | Self::Record | Self::Replace)
    }
}

pub(crate) struct NodeWork<'a> {
    pub node: &'a Node,
    pub operations: Vec<(&'a str, Operation)>,
}

impl NodeWork<'_> {
    /// The conditions are written first, so that the record, which is metadata, implies a complete copy.
    pub fn step(&self, may_copy_shared_keys: bool) -> Step {
        let metadata = &self.node.metadata;
        let mut edit = MetadataEdit::of(metadata);
        let mut conditions = Vec::new();
        for &(name, operation) in &self.operations {
            for key in ANNOTATIONS.map(|stem| [stem, name].concat()) {
                let (group, value) = operation.outcome(
                    value_in(&metadata.annotations, Legacy, &key),
                    value_in(&metadata.annotations, Current, &key),
                );
                edit.annotate(&group.key(&key), value);
            }
            let key = [STATUS, name].concat();
            let (group, value) = operation
                .outcome(value_in(&metadata.labels, Legacy, &key), value_in(&metadata.labels, Current, &key));
            edit.label(&group.key(&key), value);

            let state = value_in(&metadata.annotations, Legacy, &[STATE, name].concat()).unwrap_or_default();
            edit.annotate(
                &[ADOPTED_PREFIX, name].concat(),
                operation.copies().then(|| sha256_hex(state)).as_deref(),
            );
            conditions.extend(
                CONDITIONS.iter().filter_map(|ending| self.condition(&[name, ending].concat(), operation)),
            );
        }
        if may_copy_shared_keys
            && (awaits_shared_keys(self.node) || self.operations.iter().any(|(_, it)| it.copies()))
        {
            copy_shared_keys(self.node, &mut edit);
        }
        let status = (!conditions.is_empty()).then(|| {
            let body = json!({"status": {"conditions": conditions}});
            Write::patch_status_strategic(metadata.reference(Resource::NODE), metadata.unchanged(), body)
        });
        Step::of(status.into_iter().chain(edit.write(Resource::NODE)))
    }

    /// One entry of a strategic merge patch, which matches conditions by type.
    fn condition(&self, key: &str, operation: Operation) -> Option<Value> {
        let find = |group: Group| {
            let kind = group.key(key);
            self.node.conditions().iter().find(|condition| condition.kind == kind)
        };
        let (group, wanted) = operation.outcome(find(Legacy), find(Current));
        let wanted = wanted.map(|condition| Condition { kind: group.key(key), ..condition.clone() });
        (wanted.as_ref() != find(group)).then(|| {
            let Some(wanted) = &wanted else { return json!({"type": group.key(key), "$patch": "delete"}) };
            let mut entry = json!(wanted);
            // An explicit null, or the merge would keep the earlier heartbeat.
            entry["lastHeartbeatTime"] = json!(wanted.last_heartbeat_time);
            entry
        })
    }
}

fn value_in<'k>(keys: &'k Keys, group: Group, key: &str) -> Option<&'k str> {
    keys.get(&group.key(key)).map(String::as_str)
}

/// The node's legacy `ignore=true` label and `autoTaint_` annotations, which are copied only once.
fn uncopied_shared_keys(node: &Node) -> impl Iterator<Item = &str> {
    let metadata = &node.metadata;
    let ignore = (value_in(&metadata.labels, Legacy, IGNORE) == Some("true")).then_some(IGNORE);
    let auto_taints = metadata
        .annotations
        .keys()
        .filter_map(|key| key.strip_prefix(Legacy.prefix()))
        .filter(|key| key.starts_with(AUTO_TAINT));
    let copied = metadata.annotation(ADOPTED).unwrap_or_default();
    ignore.into_iter().chain(auto_taints).filter(move |key| !copied.split(',').any(|done| done == *key))
}

/// Whether the node's shared keys must be copied even if no Skyhook's state is.
pub(crate) fn awaits_shared_keys(node: &Node) -> bool {
    let keys = || node.metadata.annotations.keys().chain(node.metadata.labels.keys());
    uncopied_shared_keys(node).next().is_some()
        && (keys().any(|key| key.starts_with(ADOPTED))
            || !keys().any(|key| key.starts_with(Current.prefix())))
}

/// Whether the legacy `ignore` label has no counterpart, never had one from us, and is not about to get one.
pub(crate) fn has_only_legacy_ignore(node: &Node) -> bool {
    uncopied_shared_keys(node).any(|key| key == IGNORE)
        && value_in(&node.metadata.labels, Current, IGNORE).is_none()
        && !awaits_shared_keys(node)
}

fn copy_shared_keys(node: &Node, edit: &mut MetadataEdit<'_>) {
    let metadata = &node.metadata;
    let uncopied: Vec<&str> = uncopied_shared_keys(node).collect();
    if uncopied.is_empty() {
        return;
    }
    // The bridge has copied these keys before, so a missing one was removed on purpose.
    let is_bridged = metadata.annotation(ADOPTED).is_none()
        && NodeKeys::all_on(node)
            .values()
            .any(|it| it.record.is_none() && it.legacy.state.and(it.current.state).is_some());
    for &key in uncopied.iter().filter(|_| !is_bridged) {
        let keys = if key == IGNORE { &metadata.labels } else { &metadata.annotations };
        let value = value_in(keys, Current, key).or(value_in(keys, Legacy, key));
        if key == IGNORE {
            edit.label(&Current.key(key), value);
        } else {
            edit.annotate(&Current.key(key), value);
        }
    }
    let copied: Vec<&str> = metadata.annotation(ADOPTED).into_iter().chain(uncopied).collect();
    edit.annotate(ADOPTED, Some(&copied.join(",")));
}
