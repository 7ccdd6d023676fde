//! The rollback window, and the prune that ends it. Only names without a Skyhook are pruned.

use gatewright_api::Kind;
use gatewright_api::keys::{LEGACY_MIGRATED_AT, PARKED, PAUSE};
use gatewright_policy::listed;
use gatewright_write::{Resource, Write};
use jiff::Timestamp;

use super::afterwards::park_by_hand;
use super::{Pass, SHOWN};
use crate::cluster::{Object, resource};
use crate::config_maps;
use crate::mirror::is_stamped;
use crate::node_edit::Operation;
use crate::parking::whole_seconds;
use crate::patch::Edit;
use crate::report::State;
use crate::subject::Subject;

const PRUNING: &str =
    "Pruning the legacy state, since the Skyhook is gone and the rollback window has closed.";

fn migrated_at(target: &Object) -> Option<Timestamp> {
    target.metadata.annotation(LEGACY_MIGRATED_AT)?.parse().ok()
}

impl<'a> Pass<'a> {
    pub(super) fn window_end(&self, target: &Object) -> Option<Timestamp> {
        Some(migrated_at(target)?.checked_add(self.options.cleanup_delay).unwrap_or(Timestamp::MAX))
    }

    /// Stamps a target that has legacy state to wait for, and rewrites a stamp that cannot be read.
    pub(super) fn start_window(&mut self, subject: &Subject<'a>, target: &Object) -> bool {
        let is_wanted = target.metadata.annotation(LEGACY_MIGRATED_AT).is_some()
            || (subject.has_legacy_remains() && !self.options.cleanup_delay.is_zero());
        let mut edit = Edit::of(&target.metadata);
        edit.annotate(LEGACY_MIGRATED_AT, Some(&whole_seconds(self.options.now)));
        is_wanted
            && migrated_at(target).is_none()
            && self.write(
                edit.write(resource(Kind::NodeWright)),
                Some(target),
                "WindowStarted",
                "Started the rollback window.",
            )
    }

    /// Otherwise asks to be planned again when it closes.
    fn has_closed(&mut self, window_end: Option<Timestamp>) -> bool {
        if self.options.cleanup_delay.is_zero() {
            return true;
        }
        let Some(left) = window_end.map(|end| end.duration_since(self.options.now)) else { return false };
        if left.is_positive() {
            let revisit = &mut self.migration.plan.revisit;
            *revisit = revisit.iter().copied().chain([left.unsigned_abs()]).min();
        }
        !left.is_positive()
    }

    pub(super) fn clean_up_after(&mut self, subject: &Subject<'a>, target: &'a Object) {
        if !subject.has_legacy_remains() {
            if is_stamped(target) || migrated_at(target).is_some() {
                self.report(subject, State::Done, "No legacy state is left.");
            }
            return;
        }
        if self.start_window(subject, target) || !self.has_closed(self.window_end(target)) {
            self.converge_config_maps(subject, target);
            return self.report(
                subject,
                State::Migrated,
                "The Skyhook is gone. The legacy state is kept until the rollback window closes.",
            );
        }
        let relabelled =
            subject.config_maps.iter().filter_map(|config_map| config_maps::prune(config_map, target));
        if self.write_many(relabelled) | self.prune(subject) {
            return self.report(subject, State::Pruning, PRUNING);
        }
        let left = listed(
            subject
                .traces
                .iter()
                .filter(|trace| trace.legacy.has_keys)
                .map(|trace| &trace.node.metadata.name),
            SHOWN,
        );
        if left.is_empty() {
            return self.report(subject, State::Pruning, PRUNING);
        }
        let way_out = format!(
            "Remove those keys, or park the NodeWright to have them copied: {}.",
            park_by_hand(target)
        );
        self.report(
            subject,
            State::StateLeft,
            format!("Legacy state that was never copied is kept on {left}. {way_out}"),
        );
    }

    /// Skyhooks go when their CRD does. Their state is copied all the same, for the NodeWright to come.
    pub(super) fn keep_orphan(&mut self, subject: &Subject<'a>) {
        // It has no stamp of its own, so it waits for the last window to close.
        let window_end =
            self.cluster.all(Kind::NodeWright).filter_map(|target| self.window_end(target)).max();
        if subject.has_legacy_keys()
            && self.migration.holds.is_empty()
            && !self.copy_node_state(subject)
            && self.has_closed(window_end)
        {
            self.prune(subject);
        }
        self.report_orphan(subject);
    }

    pub(super) fn report_orphan(&mut self, subject: &Subject<'a>) {
        if !subject.has_legacy_keys() {
            return;
        }
        let name = subject.name;
        let message = format!(
            "Nodes have state of {name}, which has neither a Skyhook nor a NodeWright. To carry on from it, create NodeWright {name} \
             with the annotations {PAUSE}=true and {PARKED}=false, which has it verified."
        );
        self.report(subject, State::Orphaned, message);
    }

    fn prune(&mut self, subject: &Subject<'a>) -> bool {
        let pods = subject.pods.iter().map(|pod| &pod.metadata).filter(|pod| !pod.is_terminating());
        self.write_many(pods.map(|pod| Write::delete(pod.address(Resource::POD), pod.unchanged())))
            | self.on_nodes(subject, |trace| trace.can_prune().then_some(Operation::Prune))
    }
}
