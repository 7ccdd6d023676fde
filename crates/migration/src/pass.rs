//! One look at the cluster, and the writes that are safe on what it shows.
//!
//! No step of a plan depends on another. Whatever must come first is planned alone, and what follows
//! is planned only once its effect has been observed. So any subset of a plan may fail or be cut
//! short by a crash, and the next pass needs no memory of this one.

mod afterwards;
mod cleanup;
mod nodes;
mod policies;
mod steps;
mod waiting;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use gatewright_api::{Kind, Mode};
use gatewright_write::{Decision, Plan, Resource, Step, Write};
use jiff::Timestamp;

use crate::cluster::{Cluster, Object, resource};
use crate::node_edit::NodeWork;
use crate::ownership::disown;
use crate::patch::Edit;
use crate::report::{Report, State};
use crate::subject::{Role, Subject};

/// How many names a message lists.
const SHOWN: usize = 5;

#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    pub now: Timestamp,
    pub cleanup_delay: Duration,
    pub operator_namespaces: &'a [String],
    /// Nodes, ConfigMaps and pods beyond this many steps are left to a later pass.
    pub most_steps: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Migration {
    pub plan: Plan,
    pub reports: Vec<Report>,
    /// By Skyhook: why it keeps every object from being migrated, and the way out.
    pub holds: BTreeMap<String, String>,
}

struct Pass<'a> {
    cluster: &'a Cluster,
    options: Options<'a>,
    migration: Migration,
    nodes: BTreeMap<&'a str, NodeWork<'a>>,
    /// The policies that this pass writes.
    pending_policies: BTreeSet<&'a str>,
    /// Whether a node waits for a key that belongs to no Skyhook.
    lacks_shared_keys: bool,
    /// How many nodes the statuses that this pass carries over speak of.
    carried_nodes: usize,
}

/// The next writes of the migration, and where each object stands.
pub fn plan(cluster: &Cluster, options: Options<'_>) -> Migration {
    let subjects = Subject::all(cluster, options.operator_namespaces);
    let subjects: Vec<_> = subjects.iter().map(|subject| (subject, subject.role())).collect();
    let mut pass = Pass {
        cluster,
        options,
        migration: Migration::default(),
        nodes: BTreeMap::new(),
        pending_policies: BTreeSet::new(),
        lacks_shared_keys: false,
        carried_nodes: 0,
    };
    let mode = cluster.mode();
    let is_migrating = |role: Role<'_>| match role {
        Role::Parked { .. } | Role::ToPark { cause: None, .. } => true,
        Role::ToCreate { .. } | Role::ToPark { .. } => mode != Mode::Bridged,
        _ => false,
    };
    let holds = subjects.iter().filter(|(_, role)| is_migrating(*role));
    pass.migration.holds =
        holds.filter_map(|(subject, _)| Some((subject.name.to_owned(), subject.hold()?))).collect();

    let may_migrate = match mode {
        Mode::Ours => cluster.serves(Kind::NodeWright),
        Mode::Bridged => subjects.iter().any(|(_, role)| is_migrating(*role)),
        Mode::Old | Mode::Unknown => false,
    };
    let may_copy = may_migrate && pass.migration.holds.is_empty();
    if may_copy {
        pass.copy_shared_keys();
    }
    pass.mirror_policies();
    let mut verified = Vec::new();
    let mut unfinished = Vec::new();
    for &(subject, role) in &subjects {
        if may_migrate && is_migrating(role) {
            match pass.advance(subject, role) {
                Some(target) => verified.push((subject, target)),
                None => unfinished.push(subject.name),
            }
        } else if may_migrate && mode == Mode::Ours {
            pass.look_after(subject, role);
        } else {
            pass.stand_by(subject, role);
        }
    }
    pass.release_together(verified, &unfinished);
    pass.finish_nodes(may_copy);

    let mut migration = pass.migration;
    migration
        .reports
        .sort_by(|left, right| (left.name.is_empty(), &left.name).cmp(&(right.name.is_empty(), &right.name)));
    migration.plan.standing = migration.reports.iter().filter_map(Report::standing).collect();
    migration
}

impl Pass<'_> {
    fn report(&mut self, subject: &Subject<'_>, state: State, message: impl Into<String>) {
        let objects = [(subject.source, Kind::Skyhook), (subject.target, Kind::NodeWright)];
        let object = objects.into_iter().find_map(|(object, kind)| Some((&object?.metadata, resource(kind))));
        let node = subject.traces.first().map(|trace| (&trace.node.metadata, Resource::NODE));
        if let Some((metadata, resource)) = object.or(node) {
            self.migration.reports.push(Report {
                subject: metadata.address(resource),
                uid: metadata.uid.clone(),
                name: subject.name.to_owned(),
                state,
                message: message.into(),
                window_ends: subject.target.and_then(|target| self.window_end(target)),
            });
        }
    }

    /// Plans a write to one of the four kinds, with the event that follows it.
    fn write(
        &mut self,
        write: Option<Write>,
        object: Option<&Object>,
        reason: &'static str,
        message: impl Into<String>,
    ) -> bool {
        let Some(write) = write else { return false };
        let uid = object.map(|object| object.metadata.uid.clone()).unwrap_or_default();
        let decision = Decision::normal(write.target.clone(), uid, reason, message);
        self.migration.plan.push(Step::from(write).reporting(decision));
        true
    }

    /// Gives up the fields that a write after the release, or a policy's creation, has left ours.
    fn hand_over(&mut self, kind: Kind, target: &Object) -> bool {
        let mut edit = Edit::of(&target.metadata);
        disown(target, &mut edit);
        let message = "Gave up its fields, so that a server-side apply can change them.";
        self.write(edit.write(resource(kind)), Some(target), "HandedOver", message)
    }

    /// Plans as many steps as there is room for. They have no events, since there may be thousands.
    fn write_many<T: Into<Step>>(&mut self, steps: impl IntoIterator<Item = T>) -> bool {
        let mut steps = steps.into_iter().peekable();
        let is_pending = steps.peek().is_some();
        let planned = &mut self.migration.plan.steps;
        planned.extend(steps.take(self.options.most_steps.saturating_sub(planned.len())).map(Into::into));
        is_pending
    }
}
