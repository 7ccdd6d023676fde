//! Copying a Skyhook's status to its parked NodeWright.

use std::collections::BTreeMap;

use gatewright_api::Kind;
use gatewright_k8s::{Condition, Write, merge_patch, sha256_hex, timestamp};
use gatewright_rollout::progress::{config_updates, is_done};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::copy_state::NodeKeys;
use crate::keys::STATUS_CARRIED;
use crate::snapshot::{Object, Snapshot};
use crate::verify::{Packages, parse_state};

/// The status fields that are copied. Not `status`, which the operator sets to `paused` once it has seen the
/// pause, and not `conditions` or `observedGeneration`, which refer to the source's generation.
const CARRIED: [&str; 8] = [
    "nodeState",
    BOOT_IDS,
    "nodeStatus",
    "nodePriority",
    "nodeOrderOffset",
    "compartmentStatuses",
    "completeNodes",
    "packageList",
];
const BOOT_IDS: &str = "nodeBootIds";

pub(crate) fn was_carried(target: &Object) -> bool {
    target.status.get("conditions").is_some_and(|conditions| conditions.get().contains(STATUS_CARRIED))
}

/// A running operator rewrites most of the status, so a condition in the same write records that the copy
/// was made. `configUpdates` decides whether nodes reboot, so it is compared on every pass.
pub(crate) fn carry_status(
    snapshot: &Snapshot,
    source: &Object,
    target: &Object,
    nodes: &[NodeKeys<'_>],
    now: Timestamp,
) -> Option<Write> {
    if source.status.is_empty() {
        return None;
    }
    let mut status = Value::Null;
    if let Some(patch) =
        merge_patch(&json!(target.config_updates()), &json!(merged_updates(source, target, nodes)))
    {
        status["configUpdates"] = patch;
    }
    let digest =
        sha256_hex(CARRIED.map(|field| source.status.get(field).map_or("", |raw| raw.get())).join("\n"));
    let message = format!("Carried over the Skyhook's status with digest {digest}");
    let mut conditions: Vec<Condition> = target.status_field("conditions");
    if !conditions.iter().any(|condition| condition.kind == STATUS_CARRIED && condition.message == message) {
        for field in CARRIED.into_iter().filter(|field| source.status.contains_key(*field)) {
            let wanted = if field == BOOT_IDS {
                json!(boot_ids(snapshot, source, target))
            } else {
                source.status_field(field)
            };
            if let Some(patch) = merge_patch(&target.status_field(field), &wanted) {
                status[field] = patch;
            }
        }
        conditions.retain(|condition| condition.kind != STATUS_CARRIED);
        conditions.push(Condition {
            kind: STATUS_CARRIED.into(),
            status: "True".into(),
            reason: "Migrated".into(),
            message,
            last_transition_time: Some(timestamp(now)),
            ..Condition::default()
        });
        status["conditions"] = json!(conditions);
    }
    let metadata = &target.metadata;
    (!status.is_null()).then(|| {
        Write::patch_status(
            metadata.reference(Kind::NodeWright.resource()),
            metadata.unchanged(),
            json!({"status": status}),
        )
    })
}

/// An operator may reapply packages when a boot ID differs, so one that is up to date is never replaced.
fn boot_ids(snapshot: &Snapshot, source: &Object, target: &Object) -> BTreeMap<String, String> {
    let mut ids: BTreeMap<String, String> = source.status_field(BOOT_IDS);
    let known: BTreeMap<String, String> = target.status_field(BOOT_IDS);
    ids.extend(
        known.into_iter().filter(|(node, id)| snapshot.node(node).is_some_and(|node| node.boot_id() == id)),
    );
    ids
}

/// The source's `configUpdates`, but the target's for a package that was edited in the new group.
fn merged_updates(source: &Object, target: &Object, nodes: &[NodeKeys<'_>]) -> BTreeMap<String, Vec<String>> {
    let (legacy, current) = (Packages::of(source), Packages::of(target));
    let mut merged = source.config_updates();
    for (name, package) in
        current.spec.packages.iter().filter(|(name, _)| legacy.updates(name) != current.updates(name))
    {
        let is_same = legacy.spec.packages.get(name).is_some_and(|old| {
            old.version == package.version && config_updates(old, package).next().is_none()
        });
        let would_undo = nodes.iter().filter(|keys| !keys.has_equal_state()).any(|keys| {
            let state = parse_state(keys.current.state);
            current.is_done(name, &state) && !is_done(name, package, &state, legacy.updates(name))
        });
        if !is_same || would_undo {
            merged.insert(name.to_owned(), current.updates(name).to_vec());
        }
    }
    merged.retain(|_, keys| !keys.is_empty());
    merged
}
