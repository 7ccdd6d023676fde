//! One Skyhook's keys on one node, in both groups, and which group's have changed since they were copied.

use std::collections::BTreeMap;

use gatewright_api::Group;
use gatewright_api::keys::ADOPTED_PREFIX;
use gatewright_api::node_keys::{ANNOTATIONS, CONDITIONS, STATE, STATUS};
use gatewright_k8s::{Node, names, sha256_hex};

use crate::snapshot::Snapshot;

/// A longer name does not fit into the operator's keys, or into ours.
const LONGEST_NAME: usize = 55;

/// How the legacy node state compares with its copy, judged by [`NodeKeys::record`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum CopyState {
    /// The copy is recorded, and neither side has changed.
    Copied,
    /// Both sides are equal, but that is not recorded.
    Unrecorded,
    /// Only the copy has changed, or it was reset.
    CurrentChanged,
    /// There is neither a copy nor a record.
    Uncopied,
    /// Only the legacy side has changed, as it does during a rollback.
    LegacyChanged,
    /// Both have changed, or there is no record to tell which.
    Diverged,
    /// There is no legacy key.
    #[default]
    CurrentOnly,
}

/// One group's keys.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Side<'a> {
    pub has_keys: bool,
    /// The `nodeState_` annotation.
    pub state: Option<&'a str>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct NodeKeys<'a> {
    pub node: &'a Node,
    pub legacy: Side<'a>,
    pub current: Side<'a>,
    /// The digest of the legacy state when it was copied. Absent state has the digest of the empty string.
    pub record: Option<&'a str>,
    pub copy_state: CopyState,
}

impl<'a> NodeKeys<'a> {
    pub fn blank(node: &'a Node) -> Self {
        Self {
            node,
            legacy: Side::default(),
            current: Side::default(),
            record: None,
            copy_state: CopyState::default(),
        }
    }

    /// The keys on every node, by Skyhook name.
    pub fn by_name(snapshot: &'a Snapshot) -> BTreeMap<&'a str, Vec<Self>> {
        let mut nodes = BTreeMap::<_, Vec<_>>::new();
        for (name, keys) in snapshot.nodes.values().flat_map(|node| Self::all_on(node)) {
            nodes.entry(name).or_default().push(keys);
        }
        nodes
    }

    /// The keys on one node, by Skyhook name.
    pub fn all_on(node: &'a Node) -> BTreeMap<&'a str, Self> {
        let mut by_name = BTreeMap::new();
        for group in [Group::Legacy, Group::Current] {
            for (name, state) in named_keys(node, group) {
                let keys = by_name.entry(name).or_insert_with(|| Self::blank(node));
                let side = if group == Group::Legacy { &mut keys.legacy } else { &mut keys.current };
                *side = Side { has_keys: true, state: side.state.or(state) };
            }
        }
        for (key, record) in &node.metadata.annotations {
            if let Some(name) = key.strip_prefix(ADOPTED_PREFIX) {
                by_name.entry(name).or_insert_with(|| Self::blank(node)).record = Some(record);
            }
        }
        by_name.retain(|name, _| name.len() <= LONGEST_NAME && names::is_dns_subdomain(name));
        for keys in by_name.values_mut() {
            keys.copy_state = keys.classify();
        }
        by_name
    }

    fn classify(&self) -> CopyState {
        let is_recorded = |side: Side<'_>| {
            self.record.is_some_and(|record| record == sha256_hex(side.state.unwrap_or_default()))
        };
        if !self.legacy.has_keys {
            CopyState::CurrentOnly
        } else if self.record.is_none() && self.current.state.is_none() {
            CopyState::Uncopied
        } else if self.has_equal_state() {
            if is_recorded(self.legacy) { CopyState::Copied } else { CopyState::Unrecorded }
        } else if is_recorded(self.legacy) {
            CopyState::CurrentChanged
        } else if self.legacy.state.is_some() && is_recorded(self.current) {
            // If the legacy state was deleted, the copy may be all that is left, so it must stay.
            CopyState::LegacyChanged
        } else {
            CopyState::Diverged
        }
    }

    pub fn has_equal_state(&self) -> bool {
        self.legacy.state == self.current.state
    }

    /// Whether there is legacy state that was never copied.
    pub fn lacks_copy(&self) -> bool {
        self.copy_state == CopyState::Uncopied && self.legacy.state.is_some()
    }

    /// Whether deleting the legacy keys, and our record, would lose nothing.
    pub fn can_prune(&self) -> bool {
        match self.copy_state {
            CopyState::Copied | CopyState::Unrecorded | CopyState::CurrentChanged => true,
            CopyState::CurrentOnly => self.record.is_some(),
            // The bridge writes no record, so its copies look like this.
            CopyState::Diverged => self.record.is_none() || self.legacy.state.is_none(),
            CopyState::Uncopied => self.legacy.state.is_none() && self.current.has_keys,
            CopyState::LegacyChanged => false,
        }
    }
}

/// For each of a group's keys: the Skyhook's name in it, and its value if it is the `nodeState_` annotation.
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
        .filter_map(move |key| key.strip_prefix(group.prefix())?.strip_prefix(STATUS));
    let conditions = node.conditions().iter().filter_map(move |condition| {
        let kind = condition.kind.strip_prefix(group.prefix())?;
        CONDITIONS.iter().find_map(|ending| kind.strip_suffix(ending))
    });
    annotations.chain(labels.chain(conditions).map(|name| (name, None)))
}
