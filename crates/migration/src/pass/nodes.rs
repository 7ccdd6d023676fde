//! Collecting a pass's changes by node, so that each is patched once for all its Skyhooks.

use gatewright_api::{Group, Mode};
use gatewright_k8s::{Node, Resource, listed};

use super::Pass;
use crate::copy_state::{CopyState, NodeKeys};
use crate::node_edit::{NodeWork, Operation, awaits_shared_keys, has_only_legacy_ignore};
use crate::related::RelatedObjects;
use crate::status::{ObjectStatus, SHOWN, State};

impl<'a> Pass<'a> {
    fn work_on(&mut self, node: &'a Node) -> &mut NodeWork<'a> {
        self.nodes.entry(&node.metadata.name).or_insert_with(|| NodeWork { node, operations: Vec::new() })
    }

    /// Queues the operation that `choose` picks for each node. Returns whether it picked any.
    pub(super) fn edit_nodes(
        &mut self,
        related: &RelatedObjects<'a>,
        choose: impl Fn(&NodeKeys<'a>) -> Option<Operation>,
    ) -> bool {
        let mut is_pending = false;
        for keys in &related.nodes {
            if let Some(operation) = choose(keys) {
                self.work_on(keys.node).operations.push((related.name, operation));
                is_pending = true;
            }
        }
        is_pending
    }

    /// Must be called only while the NodeWright is absent or parked.
    pub(super) fn copy_node_state(&mut self, related: &RelatedObjects<'a>) -> bool {
        self.edit_nodes(related, |keys| match keys.copy_state {
            CopyState::Uncopied => Some(Operation::Copy),
            CopyState::Unrecorded => Some(Operation::Record),
            CopyState::LegacyChanged => Some(Operation::Replace),
            CopyState::Copied | CopyState::CurrentChanged | CopyState::Diverged | CopyState::CurrentOnly => {
                None
            }
        })
    }

    pub(super) fn copy_shared_keys(&mut self) {
        for node in self.snapshot.nodes.values().filter(|node| awaits_shared_keys(node)) {
            self.work_on(node);
            self.lacks_shared_keys = true;
        }
    }

    pub(super) fn finish_nodes(&mut self, may_copy_shared_keys: bool) {
        let nodes = std::mem::take(&mut self.nodes);
        if self.snapshot.mode() == Mode::Ours {
            self.report_nodes(
                State::LegacyTaint,
                |node| node.taints().iter().any(|taint| taint.key == Group::Legacy.name()),
                "The taint skyhook.nvidia.com is still on",
                "An operator without the bridge never lifts it. Replace it with nodewright.nvidia.com=runtime-required:NoSchedule, \
                 or remove it once the node's packages are done.",
            );
        }
        if may_copy_shared_keys {
            self.report_nodes(
                State::LegacyIgnore,
                |node| has_only_legacy_ignore(node) && !nodes.contains_key(&*node.metadata.name),
                "Only the label skyhook.nvidia.com/ignore, which a NodeWright does not heed, excludes",
                "Add nodewright.nvidia.com/ignore=true there, or remove the old label.",
            );
        }
        self.write_many(nodes.values().map(|work| work.step(may_copy_shared_keys)));
    }

    fn report_nodes(
        &mut self,
        state: State,
        is_concerned: impl Fn(&Node) -> bool,
        opening: &str,
        advice: &str,
    ) {
        let concerned: Vec<_> = self
            .snapshot
            .nodes
            .values()
            .filter(|node| is_concerned(node))
            .map(|node| &node.metadata)
            .collect();
        if let Some(first) = concerned.first() {
            let names = listed(concerned.iter().map(|node| &node.name), SHOWN);
            let status =
                ObjectStatus::new(Resource::NODE, first, state, format!("{opening} {names}. {advice}"));
            self.migration.statuses.push(ObjectStatus { name: String::new(), ..status });
        }
    }
}
