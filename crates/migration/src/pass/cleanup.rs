//! The rollback window, and the prune that ends it. Nothing is pruned while its Skyhook exists.

use gatewright_api::Kind;
use gatewright_api::keys::{LEGACY_MIGRATED_AT, PARKED, PAUSE};
use gatewright_k8s::{MetadataEdit, Resource, Write, listed, timestamp};
use jiff::Timestamp;

use super::Pass;
use super::maintenance::park_command;
use crate::config_maps;
use crate::mirror::is_mirrored;
use crate::node_edit::Operation;
use crate::related::RelatedObjects;
use crate::snapshot::Object;
use crate::status::{SHOWN, State};

const PRUNING: &str =
    "Pruning the legacy state, since the Skyhook is gone and the rollback window has closed.";

fn migrated_at(target: &Object) -> Option<Timestamp> {
    target.metadata.annotation(LEGACY_MIGRATED_AT)?.parse().ok()
}

impl<'a> Pass<'a> {
    pub(super) fn window_end(&self, target: &Object) -> Option<Timestamp> {
        Some(migrated_at(target)?.checked_add(self.options.cleanup_delay).unwrap_or(Timestamp::MAX))
    }

    /// Sets `legacy-migrated-at` if it is unreadable, or missing while legacy state is left.
    pub(super) fn start_window(&mut self, related: &RelatedObjects<'a>, target: &Object) -> bool {
        let is_wanted = target.metadata.annotation(LEGACY_MIGRATED_AT).is_some()
            || (related.has_legacy_state() && !self.options.cleanup_delay.is_zero());
        let mut edit = MetadataEdit::of(&target.metadata);
        edit.annotate(LEGACY_MIGRATED_AT, Some(&timestamp(self.options.now)));
        is_wanted
            && migrated_at(target).is_none()
            && self.write(
                edit.write(Kind::NodeWright.resource()),
                Some(target),
                "WindowStarted",
                "Started the rollback window.",
            )
    }

    /// Whether the window has closed. If it is still open, requeues the migration for its end.
    fn has_closed(&mut self, window_end: Option<Timestamp>) -> bool {
        if self.options.cleanup_delay.is_zero() {
            return true;
        }
        let Some(left) = window_end.map(|end| end.duration_since(self.options.now)) else { return false };
        if left.is_positive() {
            let requeue_after = &mut self.migration.plan.requeue_after;
            *requeue_after = requeue_after.iter().copied().chain([left.unsigned_abs()]).min();
        }
        !left.is_positive()
    }

    pub(super) fn clean_up_after(&mut self, related: &RelatedObjects<'a>, target: &'a Object) {
        if !related.has_legacy_state() {
            if is_mirrored(target) || migrated_at(target).is_some() {
                self.report(related, State::Done, "No legacy state is left.");
            }
            return;
        }
        if self.start_window(related, target) || !self.has_closed(self.window_end(target)) {
            self.transfer_config_maps(related, target);
            return self.report(
                related,
                State::Migrated,
                "The Skyhook is gone. The legacy state is kept until the rollback window closes.",
            );
        }
        let relabelled =
            related.config_maps.iter().filter_map(|config_map| config_maps::prune(config_map, target));
        if self.write_many(relabelled) | self.prune(related) {
            return self.report(related, State::Pruning, PRUNING);
        }
        let left = listed(
            related.nodes.iter().filter(|keys| keys.legacy.has_keys).map(|keys| &keys.node.metadata.name),
            SHOWN,
        );
        if left.is_empty() {
            return self.report(related, State::Pruning, PRUNING);
        }
        let remedy = format!(
            "Remove those keys, or park the NodeWright to have them copied: {}.",
            park_command(target)
        );
        self.report(
            related,
            State::StateLeft,
            format!("Legacy state that was never copied is kept on {left}. {remedy}"),
        );
    }

    /// Deleting the CRD deletes its Skyhooks. Their node state is still copied, for a later NodeWright.
    pub(super) fn maintain_orphan(&mut self, related: &RelatedObjects<'a>) {
        // No object holds a window for this state, so it is kept until the last window closes.
        let window_end =
            self.snapshot.all(Kind::NodeWright).filter_map(|target| self.window_end(target)).max();
        if related.has_legacy_keys()
            && self.migration.holds.is_empty()
            && !self.copy_node_state(related)
            && self.has_closed(window_end)
        {
            self.prune(related);
        }
        self.report_orphan(related);
    }

    pub(super) fn report_orphan(&mut self, related: &RelatedObjects<'a>) {
        if !related.has_legacy_keys() {
            return;
        }
        let name = related.name;
        let message = format!(
            "Nodes have state of {name}, which has neither a Skyhook nor a NodeWright. To carry on from it, create NodeWright {name} \
             with the annotations {PAUSE}=true and {PARKED}=false, which has it verified."
        );
        self.report(related, State::Orphaned, message);
    }

    fn prune(&mut self, related: &RelatedObjects<'a>) -> bool {
        let pods = related.pods.iter().map(|pod| &pod.metadata).filter(|pod| !pod.is_terminating());
        self.write_many(pods.map(|pod| Write::delete(pod.reference(Resource::POD), pod.unchanged())))
            | self.edit_nodes(related, |keys| keys.can_prune().then_some(Operation::Prune))
    }
}
