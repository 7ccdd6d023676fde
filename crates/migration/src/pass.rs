//! One pass over a snapshot, which plans the writes that are safe in the state that it shows.
//!
//! No step of a plan depends on another. Whatever must come first is planned alone, and what follows
//! is planned only once its effect has been observed. So any subset of a plan may fail or be cut
//! short by a crash, and the next pass needs no memory of this one.

mod cleanup;
mod maintenance;
mod migrating;
mod nodes;
mod policies;
mod waiting;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use gatewright_api::{Kind, Mode};
use gatewright_k8s::{Event, MetadataEdit, Plan, Resource, Step, Write};
use jiff::Timestamp;

use crate::node_edit::NodeWork;
use crate::ownership::give_up_fields;
use crate::related::{RelatedObjects, Situation};
use crate::snapshot::{Object, Snapshot};
use crate::status::{ObjectStatus, State};

/// What a pass depends on besides the [`Snapshot`].
#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    /// Written into annotations, and compared with the end of each rollback window.
    pub now: Timestamp,
    /// The length of the rollback window.
    pub cleanup_delay: Duration,
    /// Where a legacy label alone, without an owner, marks a pod or ConfigMap as a Skyhook's.
    pub operator_namespaces: &'a [String],
    /// Nodes, ConfigMaps and pods beyond this many steps are left to a later pass.
    pub max_steps: usize,
}

/// The result of one pass.
#[derive(Clone, Debug, Default)]
pub struct Migration {
    /// Has no steps if the migration is finished or waiting.
    pub plan: Plan,
    /// Sorted by name, with those about nodes last.
    pub statuses: Vec<ObjectStatus>,
    /// By Skyhook name: why it keeps every object from being migrated, and the remedy.
    pub holds: BTreeMap<String, String>,
}

struct Pass<'a> {
    snapshot: &'a Snapshot,
    options: Options<'a>,
    migration: Migration,
    nodes: BTreeMap<&'a str, NodeWork<'a>>,
    /// The policies that this pass writes.
    pending_policies: BTreeSet<&'a str>,
    /// Whether some node's shared keys (`ignore`, `autoTaint_`) are not copied yet.
    lacks_shared_keys: bool,
    /// How many nodes the status patches of this pass cover.
    carried_nodes: usize,
}

/// The next writes of the migration, and each object's state.
pub fn plan(snapshot: &Snapshot, options: Options<'_>) -> Migration {
    let all_related = RelatedObjects::all(snapshot, options.operator_namespaces);
    let all_related: Vec<_> = all_related.iter().map(|related| (related, related.situation())).collect();
    let mut pass = Pass {
        snapshot,
        options,
        migration: Migration::default(),
        nodes: BTreeMap::new(),
        pending_policies: BTreeSet::new(),
        lacks_shared_keys: false,
        carried_nodes: 0,
    };
    let mode = snapshot.mode();
    let is_migrating = |situation: Situation<'_>| match situation {
        Situation::Parked { .. } | Situation::ToPark { cause: None, .. } => true,
        Situation::ToCreate { .. } | Situation::ToPark { .. } => mode != Mode::Bridged,
        _ => false,
    };
    let holds = all_related.iter().filter(|(_, situation)| is_migrating(*situation));
    pass.migration.holds =
        holds.filter_map(|(related, _)| Some((related.name.to_owned(), related.hold()?))).collect();

    let may_migrate = match mode {
        Mode::Ours => snapshot.serves(Kind::NodeWright),
        Mode::Bridged => all_related.iter().any(|(_, situation)| is_migrating(*situation)),
        Mode::Old | Mode::Unknown => false,
    };
    let may_copy = may_migrate && pass.migration.holds.is_empty();
    if may_copy {
        pass.copy_shared_keys();
    }
    pass.mirror_policies();
    let mut verified = Vec::new();
    let mut unfinished = Vec::new();
    for &(related, situation) in &all_related {
        if may_migrate && is_migrating(situation) {
            match pass.advance(related, situation) {
                Some(target) => verified.push((related, target)),
                None => unfinished.push(related.name),
            }
        } else if may_migrate && mode == Mode::Ours {
            pass.maintain(related, situation);
        } else {
            pass.report_waiting(related, situation);
        }
    }
    pass.unpark_together(verified, &unfinished);
    pass.finish_nodes(may_copy);

    let mut migration = pass.migration;
    migration
        .statuses
        .sort_by(|left, right| (left.name.is_empty(), &left.name).cmp(&(right.name.is_empty(), &right.name)));
    migration.plan.ongoing = migration.statuses.iter().filter_map(ObjectStatus::ongoing_event).collect();
    migration
}

impl Pass<'_> {
    fn report(&mut self, related: &RelatedObjects<'_>, state: State, message: impl Into<String>) {
        let objects = [(related.source, Kind::Skyhook), (related.target, Kind::NodeWright)];
        let object =
            objects.into_iter().find_map(|(object, kind)| Some((&object?.metadata, kind.resource())));
        let node = related.nodes.first().map(|keys| (&keys.node.metadata, Resource::NODE));
        if let Some((metadata, resource)) = object.or(node) {
            self.migration.statuses.push(ObjectStatus {
                name: related.name.to_owned(),
                window_ends: related.target.and_then(|target| self.window_end(target)),
                ..ObjectStatus::new(resource, metadata, state, message.into())
            });
        }
    }

    /// Plans a write to a custom resource, with its event. Returns whether there was one.
    fn write(
        &mut self,
        write: Option<Write>,
        object: Option<&Object>,
        reason: &'static str,
        message: impl Into<String>,
    ) -> bool {
        let Some(write) = write else { return false };
        let uid = object.map(|object| object.metadata.uid.clone()).unwrap_or_default();
        let event = Event::normal(write.target.clone(), uid, reason, message);
        self.migration.plan.push(Step::from(write).with_event(event));
        true
    }

    /// Gives up the fields that we own after creating a policy, or after writing to an unparked NodeWright.
    fn hand_over(&mut self, kind: Kind, target: &Object) -> bool {
        let mut edit = MetadataEdit::of(&target.metadata);
        give_up_fields(target, &mut edit);
        let message = "Gave up its fields, so that a server-side apply can change them.";
        self.write(edit.write(kind.resource()), Some(target), "HandedOver", message)
    }

    /// Plans as many steps as fit, without events, since there may be thousands. Returns whether any was due.
    fn write_many<T: Into<Step>>(&mut self, steps: impl IntoIterator<Item = T>) -> bool {
        let mut steps = steps.into_iter().peekable();
        let is_pending = steps.peek().is_some();
        let planned = &mut self.migration.plan.steps;
        planned.extend(steps.take(self.options.max_steps.saturating_sub(planned.len())).map(Into::into));
        is_pending
    }
}
