//! Objects that are not being migrated, because they are unparked, deleted or abandoned.

use gatewright_api::keys::{ABANDON, DISABLE, LEGACY_FINALIZER, PARKED, PAUSE};
use gatewright_api::{Group, Kind};
use gatewright_k8s::MetadataEdit;

use super::Pass;
use super::migrating::conflict_message;
use crate::carry::was_carried;
use crate::copy_state::{CopyState, NodeKeys};
use crate::mirror::{Drift, Mirror, is_mirrored};
use crate::parking::{is_taken_over, is_unfinished};
use crate::related::{RelatedObjects, Situation};
use crate::snapshot::Object;
use crate::status::State;
use crate::verify::{Verifier, at_risk_in};

/// The command that parks a NodeWright, which makes the migration copy and verify its state.
pub(super) fn park_command(target: &Object) -> String {
    let was_paused = target.metadata.is_set(PAUSE);
    format!("kubectl annotate --overwrite nodewright {} {PAUSE}=true {PARKED}={was_paused}", target.name())
}

/// What a user can still do with a Skyhook whose NodeWright is unparked.
pub(super) fn migrated_advice(source: &Object) -> String {
    let next =
        "Rolling back is possible while the Skyhook exists. Delete it to have the legacy state pruned.";
    let caveat = " It is unfinished, so delete it before you start a release from v0.18 to v0.22, which it would halt.";
    [next, if is_unfinished(source) { caveat } else { "" }].concat()
}

impl<'a> Pass<'a> {
    pub(super) fn maintain(&mut self, related: &RelatedObjects<'a>, situation: Situation<'a>) {
        let name = related.name;
        match (situation, related.source) {
            (Situation::Abandoned { source }, _) => {
                let new_owner = related
                    .target
                    .filter(|target| source.metadata.is_terminating() && !target.metadata.is_terminating());
                if !new_owner.is_some_and(|target| self.transfer_config_maps(related, target)) {
                    self.remove_finalizer(source);
                }
                self.report_abandoned(related);
            }
            (Situation::SourceGone, _) => {
                let message = format!(
                    "Stays parked, since Skyhook {name} was deleted meanwhile. Delete the NodeWright too, or keep it and have it \
                     verified and released: kubectl annotate nodewright {name} {}-.",
                    crate::keys::PARKED_FOR
                );
                self.report(related, State::SourceGone, message);
            }
            (Situation::Unparked { target }, Some(source)) => self.follow_source(related, source, target),
            (Situation::Unparked { target }, None) => self.clean_up_after(related, target),
            (Situation::TargetDeleted, Some(source)) => self.handle_deleted_target(related, source),
            (Situation::Orphaned, _) => self.maintain_orphan(related),
            _ => {}
        }
    }

    fn follow_source(&mut self, related: &RelatedObjects<'a>, source: &'a Object, target: &'a Object) {
        let name = related.name;
        let mirror = Mirror { kind: Kind::NodeWright, source };
        let is_transferring = self.transfer_config_maps(related, target);
        if !is_transferring && self.remove_finalizer(source) {
            return self.report(
                related,
                State::Finalizing,
                "Its NodeWright and ConfigMaps are safe, so it may go.",
            );
        }
        let drift = if source.metadata.is_terminating() { Drift::None } else { mirror.drift(target) };
        if self.start_window(related, target)
            || self.sync_unparked(mirror, target, drift)
            || self.hand_over(Kind::NodeWright, target)
        {
            return self.report(related, State::Syncing, "Bringing its NodeWright up to date.");
        }
        if drift == Drift::Conflict {
            return self.report(related, State::Conflict, conflict_message(Kind::NodeWright, name));
        }
        if (is_taken_over(target) || !was_carried(target)) && mirror.has_same_spec(target) {
            // The bridge leaves out nodes that are not selected, and nothing runs on those.
            let is_bridged = is_mirrored(target) && !is_taken_over(target);
            let is_checked = |keys: &&NodeKeys<'_>| {
                keys.has_equal_state()
                    || (!is_bridged
                        && matches!(keys.copy_state, CopyState::Uncopied | CopyState::LegacyChanged))
            };
            let reruns = Verifier::new(Some(source), target)
                .check_existing_target(related.nodes.iter().filter(is_checked));
            if let Some(reruns) = reruns.describe() {
                let message = format!(
                    "NodeWright {name} lacks some of this Skyhook's state, so packages would run again. Park it to have that \
                     carried over: {}. They are: {reruns}.",
                    park_command(target)
                );
                return self.report(related, State::WouldRunAgain, message);
            }
        }
        let next = migrated_advice(source);
        if is_taken_over(target) {
            self.report(
                related,
                State::TakenOver,
                format!("A user has taken over NodeWright {name}, so it was not verified. {next}"),
            );
        } else {
            self.report(related, State::Migrated, next);
        }
    }

    fn sync_unparked(&mut self, mirror: Mirror<'_>, target: &Object, drift: Drift) -> bool {
        let mut edit = MetadataEdit::of(&target.metadata);
        mirror.sync(target, drift, &mut edit);
        for (stop, key) in [("pause", PAUSE), ("disable", DISABLE)] {
            if drift == Drift::Spec && mirror.source.metadata.is_set(&Group::Legacy.key(stop)) {
                edit.annotate(key, Some("true"));
            }
        }
        self.write(
            edit.write(Kind::NodeWright.resource()),
            Some(target),
            "Synced",
            "Took the Skyhook's present spec.",
        )
    }

    fn handle_deleted_target(&mut self, related: &RelatedObjects<'a>, source: &'a Object) {
        let name = related.name;
        let loses_status =
            || at_risk_in(source, &related.nodes).iter().any(|risk| !risk.without_status.is_empty());
        let message = if !source.metadata.is_terminating() {
            format!(
                "NodeWright {name} is being deleted, which needs a running operator. It is then created again, parked. Delete \
                 the Skyhook too if it should stay away."
            )
        } else if related.has_legacy_config_maps() || loses_status() {
            format!(
                "Kept, since it has no NodeWright to hand its status or ConfigMaps to. Create NodeWright {name} with the annotations \
                 {PAUSE}=true and {PARKED}=false, or let the Skyhook go: kubectl annotate skyhook {name} {ABANDON}=true."
            )
        } else {
            self.remove_finalizer(source);
            return self.report(related, State::Finalizing, "It has nothing to hand over, so it may go.");
        };
        self.report(related, State::TargetDeleted, message);
    }

    /// The only write that a source ever gets. Other finalizers stay.
    fn remove_finalizer(&mut self, source: &Object) -> bool {
        let metadata = &source.metadata;
        let mut edit = MetadataEdit::of(metadata);
        if metadata.is_terminating()
            && metadata.finalizers.iter().any(|finalizer| finalizer == LEGACY_FINALIZER)
        {
            edit.set_metadata(
                "finalizers",
                metadata.finalizers.iter().filter(|it| *it != LEGACY_FINALIZER).cloned().collect(),
            );
        }
        self.write(
            edit.write(Kind::Skyhook.resource()),
            Some(source),
            "FinalizerRemoved",
            "Removed the old operator's finalizer.",
        )
    }
}
