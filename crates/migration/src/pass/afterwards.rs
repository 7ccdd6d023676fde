//! Names that are not being migrated: released, deleted or left out.

use gatewright_api::keys::{ABANDON, DISABLE, LEGACY_FINALIZER, PARKED, PAUSE};
use gatewright_api::{Group, Kind};
use gatewright_k8s::MetadataEdit;

use super::Pass;
use super::steps::conflict;
use crate::carry::was_carried;
use crate::copy_state::{CopyState, NodeKeys};
use crate::mirror::{Drift, Mirror, is_mirrored};
use crate::parking::{is_in_flight, is_taken_over};
use crate::related::{RelatedObjects, Role};
use crate::snapshot::Object;
use crate::status::State;
use crate::verify::{Verifier, at_risk_in};

/// The way back into the migration for a NodeWright that runs free.
pub(super) fn park_by_hand(target: &Object) -> String {
    let was_paused = target.metadata.is_set(PAUSE);
    format!("kubectl annotate --overwrite nodewright {} {PAUSE}=true {PARKED}={was_paused}", target.name())
}

/// What is left to do about a Skyhook whose NodeWright is released.
pub(super) fn whats_next(source: &Object) -> String {
    let next =
        "Rolling back is possible while the Skyhook exists. Delete it to have the legacy state pruned.";
    let caveat = " It is unfinished, so delete it before you start a release from v0.18 to v0.22, which it would halt.";
    [next, if is_in_flight(source) { caveat } else { "" }].concat()
}

impl<'a> Pass<'a> {
    pub(super) fn maintain(&mut self, related: &RelatedObjects<'a>, role: Role<'a>) {
        let name = related.name;
        match (role, related.source) {
            (Role::Abandoned { source }, _) => {
                let heir = related
                    .target
                    .filter(|target| source.metadata.is_terminating() && !target.metadata.is_terminating());
                if !heir.is_some_and(|target| self.converge_config_maps(related, target)) {
                    self.remove_finalizer(source);
                }
                self.report_abandoned(related);
            }
            (Role::Stranded, _) => {
                let message = format!(
                    "Stays parked, since Skyhook {name} was deleted meanwhile. Delete the NodeWright too, or keep it and have it \
                     verified and released: kubectl annotate nodewright {name} {}-.",
                    crate::keys::PARKED_FOR
                );
                self.report(related, State::SourceGone, message);
            }
            (Role::Unparked { target }, Some(source)) => self.follow_source(related, source, target),
            (Role::Unparked { target }, None) => self.clean_up_after(related, target),
            (Role::TargetDeleted, Some(source)) => self.handle_deleted_target(related, source),
            (Role::Orphaned, _) => self.keep_orphan(related),
            _ => {}
        }
    }

    fn follow_source(&mut self, related: &RelatedObjects<'a>, source: &'a Object, target: &'a Object) {
        let name = related.name;
        let mirror = Mirror { kind: Kind::NodeWright, source };
        let is_converging = self.converge_config_maps(related, target);
        if !is_converging && self.remove_finalizer(source) {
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
            return self.report(related, State::Conflict, conflict(Kind::NodeWright, name));
        }
        if (is_taken_over(target) || !was_carried(target)) && mirror.has_same_spec(target) {
            // Upstream's bridge leaves out nodes that are not selected, and nothing runs on those.
            let is_bridged = is_mirrored(target) && !is_taken_over(target);
            let counts = |keys: &&NodeKeys<'_>| {
                keys.has_equal_state()
                    || (!is_bridged
                        && matches!(keys.copy_state, CopyState::Uncopied | CopyState::LegacyMoved))
            };
            let reruns =
                Verifier::new(Some(source), target).where_legacy_counts(related.nodes.iter().filter(counts));
            if let Some(reruns) = reruns.describe() {
                let message = format!(
                    "NodeWright {name} lacks some of this Skyhook's state, so packages would run again. Park it to have that \
                     carried over: {}. They are: {reruns}.",
                    park_by_hand(target)
                );
                return self.report(related, State::WouldRunAgain, message);
            }
        }
        let next = whats_next(source);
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
        mirror.catch_up(target, drift, &mut edit);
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
