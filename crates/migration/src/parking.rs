//! Parking a NodeWright while its state is written, and restoring its pause and disable afterwards.

use gatewright_api::keys::{DISABLE, LEGACY_MIGRATED_AT, MIGRATE_PAUSED, PARKED, PAUSE};
use gatewright_api::{Group, Kind};
use gatewright_k8s::{MetadataEdit, Write, timestamp};
use jiff::Timestamp;

use crate::keys::{FOR_MIGRATION, FOR_ROLLBACK, INHERITED, PARKED_FOR};
use crate::mirror::{Mirror, is_mirrored};
use crate::ownership::give_up_fields;
use crate::snapshot::{Keys, Object};

/// Whether the Skyhook's rollout was under way, and neither paused nor disabled, when its operator stopped.
pub(crate) fn is_unfinished(source: &Object) -> bool {
    let is_stopped = ["pause", "disable"].iter().any(|stop| source.metadata.is_set(&Group::Legacy.key(stop)));
    !is_stopped && !matches!(&*source.phase(), "" | "complete" | "paused" | "disabled")
}

/// Whether the Skyhook is migrated even if unfinished: a user has annotated or deleted it.
pub(crate) fn migrates_paused(source: &Object) -> bool {
    source.metadata.is_set(MIGRATE_PAUSED) || (source.metadata.is_terminating() && is_unfinished(source))
}

pub(crate) fn is_parked(target: &Object) -> bool {
    target.metadata.annotation(PARKED).is_some() && target.metadata.is_set(PAUSE)
}

/// Whether a user has ended our parking by removing its annotation.
pub(crate) fn is_taken_over(target: &Object) -> bool {
    target.metadata.annotation(PARKED).is_none() && target.metadata.annotation(PARKED_FOR).is_some()
}

pub(crate) fn is_parked_for_rollback(target: &Object) -> bool {
    target.metadata.annotation(PARKED_FOR) == Some(FOR_ROLLBACK)
}

/// The annotations that say whether a parked target is paused or disabled once it is unparked.
///
/// Either stays if it is set on either object. Removing it from the source removes it from the target only
/// if the target inherited it.
pub(crate) fn pause_and_disable(source: &Object, target: &Keys) -> [(&'static str, Option<String>); 3] {
    let was_inherited =
        |stop| target.get(INHERITED).is_some_and(|stops| stops.split(',').any(|it| it == stop));
    let mut inherited = Vec::new();
    let [pause, disable] = [("pause", PARKED), ("disable", DISABLE)].map(|(stop, key)| {
        let values =
            [Group::Current, Group::Legacy].map(|group| source.metadata.annotation(&group.key(stop)));
        let present = target.get(key).map(String::as_str);
        if values.contains(&Some("true")) || (key == PARKED && migrates_paused(source)) {
            if present != Some("true") || was_inherited(stop) {
                inherited.push(stop);
            }
            Some("true")
        } else if was_inherited(stop) || target.is_empty() {
            values[0].or(values[1])
        } else {
            present
        }
    });
    [
        (PARKED, Some(pause.unwrap_or_default().to_owned())),
        (DISABLE, disable.map(String::from)),
        (INHERITED, (!inherited.is_empty()).then(|| inherited.join(","))),
    ]
}

/// The annotations with which a NodeWright is created.
pub(crate) fn initial_annotations(source: &Object) -> Keys {
    let parked = [(PAUSE, Some("true".to_owned())), (PARKED_FOR, Some(FOR_MIGRATION.to_owned()))];
    pause_and_disable(source, &Keys::new())
        .into_iter()
        .chain(parked)
        .filter_map(|(key, value)| Some((key.to_owned(), value?)))
        .collect()
}

/// Removes `legacy-migrated-at`, so that an old time cannot end the next rollback window early.
pub(crate) fn park(source: Option<&Object>, target: &Object, cause: Option<&str>) -> Option<Write> {
    let metadata = &target.metadata;
    let mut edit = MetadataEdit::of(metadata);
    edit.annotate(PARKED, metadata.annotation(PARKED).or(metadata.annotation(PAUSE)).or(Some("")));
    edit.annotate(PAUSE, Some("true"));
    edit.annotate(PARKED_FOR, cause.or(metadata.annotation(PARKED_FOR)));
    edit.annotate(LEGACY_MIGRATED_AT, None);
    // The bridge records no digest of the spec. With one, a later change of the source is no conflict.
    let mirror = source.map(|source| Mirror { kind: Kind::NodeWright, source });
    if let Some(mirror) = mirror.filter(|mirror| is_mirrored(target) && mirror.has_same_spec(target)) {
        mirror.record_source(&mut edit);
    }
    edit.write(Kind::NodeWright.resource())
}

/// The pause value that a parked target gets back.
pub(crate) fn restored_pause(target: &Object) -> Option<&str> {
    target.metadata.annotation(PARKED).filter(|pause| !pause.is_empty())
}

pub(crate) fn unpark(target: &Object, now: Timestamp) -> Option<Write> {
    let mut edit = MetadataEdit::of(&target.metadata);
    edit.annotate(PAUSE, restored_pause(target));
    edit.annotate(PARKED, None);
    edit.annotate(PARKED_FOR, None);
    edit.annotate(LEGACY_MIGRATED_AT, Some(&timestamp(now)));
    give_up_fields(target, &mut edit);
    edit.write(Kind::NodeWright.resource())
}
