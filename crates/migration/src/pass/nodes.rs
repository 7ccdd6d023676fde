//! Collecting each node's share of a pass, so that it is patched once for all its Skyhooks.

use gatewright_api::{Group, Mode};
use gatewright_policy::listed;
use gatewright_write::Resource;

use super::{Pass, SHOWN};
use crate::cluster::Node;
use crate::node_edit::{NodeWork, Operation, awaits_shared_keys, is_ignored_in_vain};
use crate::report::{Report, State};
use crate::subject::Subject;
use crate::trace::{Standing, Trace};

impl<'a> Pass<'a> {
    fn work_on(&mut self, node: &'a Node) -> &mut NodeWork<'a> {
        self.nodes.entry(&node.metadata.name).or_insert_with(|| NodeWork { node, operations: Vec::new() })
    }

    /// Returns whether any node has something to do.
    pub(super) fn on_nodes(
        &mut self,
        subject: &Subject<'a>,
        choose: impl Fn(&Trace<'a>) -> Option<Operation>,
    ) -> bool {
        let mut is_pending = false;
        for trace in &subject.traces {
            if let Some(operation) = choose(trace) {
                self.work_on(trace.node).operations.push((subject.name, operation));
                is_pending = true;
            }
        }
        is_pending
    }

    /// Only for a name whose NodeWright is absent or parked.
    pub(super) fn copy_node_state(&mut self, subject: &Subject<'a>) -> bool {
        self.on_nodes(subject, |trace| match trace.standing {
            Standing::Uncopied => Some(Operation::Copy),
            Standing::Unrecorded => Some(Operation::Record),
            Standing::LegacyMoved => Some(Operation::Replace),
            Standing::Copied | Standing::MovedOn | Standing::Diverged | Standing::CurrentOnly => None,
        })
    }

    pub(super) fn copy_shared_keys(&mut self) {
        for node in self.cluster.nodes.values().filter(|node| awaits_shared_keys(node)) {
            self.work_on(node);
            self.lacks_shared_keys = true;
        }
    }

    pub(super) fn finish_nodes(&mut self, may_copy_shared_keys: bool) {
        let nodes = std::mem::take(&mut self.nodes);
        if self.cluster.mode() == Mode::Ours {
            self.report_nodes(
                State::LegacyTaint,
                |node| node.spec.taints.iter().any(|taint| taint.key == Group::Legacy.name()),
                "The taint skyhook.nvidia.com is still on",
                "An operator without the bridge never lifts it. Replace it with nodewright.nvidia.com=runtime-required:NoSchedule, \
                 or remove it once the node's packages are done.",
            );
        }
        if may_copy_shared_keys {
            self.report_nodes(
                State::LegacyIgnore,
                |node| is_ignored_in_vain(node) && !nodes.contains_key(&*node.metadata.name),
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
            .cluster
            .nodes
            .values()
            .filter(|node| is_concerned(node))
            .map(|node| &node.metadata)
            .collect();
        if let Some(first) = concerned.first() {
            let names = listed(concerned.iter().map(|node| &node.name), SHOWN);
            self.migration.reports.push(Report {
                subject: first.address(Resource::NODE),
                uid: first.uid.clone(),
                name: String::new(),
                state,
                message: format!("{opening} {names}. {advice}"),
                window_ends: None,
            });
        }
    }
}
