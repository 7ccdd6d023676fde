//! What one Skyhook has left on one node, and which side has moved since it was copied.

use std::collections::BTreeMap;

use gatewright_api::{Group, names};

use crate::cluster::{Cluster, Node};
use crate::keys::ADOPTED_PREFIX;
use crate::patch::sha256;

/// Each stands between a group's prefix and a Skyhook's name.
pub(crate) const ANNOTATIONS: [&str; 5] = [STATE, LABEL, "version_", "cordon_", "drainStart_"];
pub(crate) const STATE: &str = "nodeState_";
pub(crate) const LABEL: &str = "status_";
/// Each follows a group's prefix and a Skyhook's name.
pub(crate) const CONDITIONS: [&str; 2] = ["/NotReady", "/Erroring"];
/// A longer name does not fit into the operator's keys, or into ours.
const LONGEST_NAME: usize = 55;

/// A row of the copy table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Standing {
    /// The copy is recorded, and neither side has moved.
    Copied,
    /// Both sides are equal, but that is not recorded.
    Unrecorded,
    /// The new side has moved on, or was reset.
    MovedOn,
    Uncopied,
    /// Only the legacy side has moved, as it does during a rollback.
    LegacyMoved,
    /// Both have moved, or there is no record to tell which.
    Diverged,
    /// There is no legacy key.
    #[default]
    CurrentOnly,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Side<'a> {
    pub has_keys: bool,
    /// The `nodeState_` annotation.
    pub state: Option<&'a str>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Trace<'a> {
    pub node: &'a Node,
    pub legacy: Side<'a>,
    pub current: Side<'a>,
    /// The digest of the legacy state when it was copied. No state counts as the empty text.
    pub record: Option<&'a str>,
    pub standing: Standing,
}

impl<'a> Trace<'a> {
    pub fn blank(node: &'a Node) -> Self {
        Self {
            node,
            legacy: Side::default(),
            current: Side::default(),
            record: None,
            standing: Standing::default(),
        }
    }

    /// The traces on every node, by Skyhook.
    pub fn by_name(cluster: &'a Cluster) -> BTreeMap<&'a str, Vec<Self>> {
        let mut traces = BTreeMap::<_, Vec<_>>::new();
        for (name, trace) in cluster.nodes.values().flat_map(|node| Self::all_on(node)) {
            traces.entry(name).or_default().push(trace);
        }
        traces
    }

    /// The traces on a node, by Skyhook.
    pub fn all_on(node: &'a Node) -> BTreeMap<&'a str, Self> {
        let mut traces = BTreeMap::new();
        for group in [Group::Legacy, Group::Current] {
            for (name, state) in named_keys(node, group) {
                let trace = traces.entry(name).or_insert_with(|| Self::blank(node));
                let side = if group == Group::Legacy { &mut trace.legacy } else { &mut trace.current };
                *side = Side { has_keys: true, state: side.state.or(state) };
            }
        }
        for (key, record) in &node.metadata.annotations {
            if let Some(name) = key.strip_prefix(ADOPTED_PREFIX) {
                traces.entry(name).or_insert_with(|| Self::blank(node)).record = Some(record);
            }
        }
        traces.retain(|name, _| name.len() <= LONGEST_NAME && names::is_dns_subdomain(name));
        for trace in traces.values_mut() {
            trace.standing = trace.classify();
        }
        traces
    }

    fn classify(&self) -> Standing {
        let is_recorded = |side: Side<'_>| {
            self.record.is_some_and(|record| record == sha256(side.state.unwrap_or_default()))
        };
        if !self.legacy.has_keys {
            Standing::CurrentOnly
        } else if self.record.is_none() && self.current.state.is_none() {
            Standing::Uncopied
        } else if self.is_level() {
            if is_recorded(self.legacy) { Standing::Copied } else { Standing::Unrecorded }
        } else if is_recorded(self.legacy) {
            Standing::MovedOn
        } else if self.legacy.state.is_some() && is_recorded(self.current) {
            // Legacy state that has vanished never takes the copy with it: the copy may be all that is left.
            Standing::LegacyMoved
        } else {
            Standing::Diverged
        }
    }

    pub fn is_level(&self) -> bool {
        self.legacy.state == self.current.state
    }

    /// Whether the legacy side records work that the new side has never been given.
    pub fn lacks_copy(&self) -> bool {
        self.standing == Standing::Uncopied && self.legacy.state.is_some()
    }

    /// Whether deleting the legacy keys, and our record, would lose nothing.
    pub fn can_prune(&self) -> bool {
        match self.standing {
            Standing::Copied | Standing::Unrecorded | Standing::MovedOn => true,
            Standing::CurrentOnly => self.record.is_some(),
            // Upstream's bridge leaves no record, so its copies look like this.
            Standing::Diverged => self.record.is_none() || self.legacy.state.is_none(),
            Standing::Uncopied => self.legacy.state.is_none() && self.current.has_keys,
            Standing::LegacyMoved => false,
        }
    }
}

/// The Skyhook that each of a group's keys names, with the value if it is the state.
fn named_keys(node: &Node, group: Group) -> impl Iterator<Item = (&str, Option<&str>)> {
    let annotations = node.metadata.annotations.iter().filter_map(move |(key, value)| {
        let key = key.strip_prefix(group.prefix())?;
        let name = ANNOTATIONS.iter().find_map(|stem| key.strip_prefix(stem))?;
        Some((name, key.starts_with(STATE).then_some(value.as_str())))
    });
    let labels = node
        .metadata
        .labels
        .keys()
        .filter_map(move |key| key.strip_prefix(group.prefix())?.strip_prefix(LABEL));
    let conditions = node.status.conditions.iter().filter_map(move |condition| {
        let kind = condition.kind.strip_prefix(group.prefix())?;
        CONDITIONS.iter().find_map(|ending| kind.strip_suffix(ending))
    });
    annotations.chain(labels.chain(conditions).map(|name| (name, None)))
}
