//! An index of node labels, so that a selector is answered without visiting the nodes.

use std::collections::HashMap;

use gatewright_api::{Requirement, Selector};
use gatewright_k8s::Node;

/// A set of nodes, one bit each. It is valid only for its [`NodeIndex`], and until that changes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeSet(Vec<u64>);

impl NodeSet {
    /// The number of nodes.
    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Whether it has no node.
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|word| *word == 0)
    }

    /// Keeps only the nodes that are also in `other`.
    pub fn intersect(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| *ours &= theirs);
    }

    pub(crate) fn subtract(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| *ours &= !theirs);
    }
}

/// The position of a node's bit.
#[derive(Clone, Copy)]
struct Slot(usize);

impl Slot {
    fn word(self) -> usize {
        self.0 / 64
    }

    fn bit(self) -> u64 {
        1 << (self.0 % 64)
    }
}

/// The non-zero words of a [`NodeSet`], with their positions. A dense set for each value would take
/// quadratic memory for a label such as the host name.
#[derive(Clone, Default)]
struct SparseSet(Vec<(usize, u64)>);

impl SparseSet {
    fn find(&self, slot: Slot) -> Result<usize, usize> {
        self.0.binary_search_by_key(&slot.word(), |(word, _)| *word)
    }

    fn contains(&self, slot: Slot) -> bool {
        self.find(slot).is_ok_and(|position| self.0[position].1 & slot.bit() != 0)
    }

    fn insert(&mut self, slot: Slot) {
        match self.find(slot) {
            Ok(position) => self.0[position].1 |= slot.bit(),
            Err(position) => {
                self.0.reserve_exact(1);
                self.0.insert(position, (slot.word(), slot.bit()));
            }
        }
    }

    /// Returns whether any node is left.
    fn remove(&mut self, slot: Slot) -> bool {
        if let Ok(position) = self.find(slot) {
            self.0[position].1 &= !slot.bit();
            if self.0[position].1 == 0 {
                self.0.remove(position);
            }
        }
        !self.0.is_empty()
    }

    fn add_to(&self, set: &mut NodeSet) {
        self.0.iter().for_each(|(word, bits)| set.0[*word] |= bits);
    }
}

/// The nodes that have a label key, in all and by value.
#[derive(Clone, Default)]
struct Label {
    nodes: SparseSet,
    values: HashMap<Box<str>, SparseSet>,
}

/// The nodes that have each label. Labels are not stored per node, since a node can have a hundred.
#[derive(Clone, Default)]
pub struct NodeIndex {
    slots: HashMap<Box<str>, Slot>,
    vacant: Vec<Slot>,
    all: NodeSet,
    labels: HashMap<Box<str>, Label>,
}

impl NodeIndex {
    /// An index of these nodes.
    pub fn of<'n>(nodes: impl IntoIterator<Item = &'n Node>) -> Self {
        let mut index = Self::default();
        for node in nodes {
            index.insert(&node.metadata.name, &node.metadata.labels);
        }
        index
    }

    /// Adds a node, or replaces its labels.
    pub fn insert<K: AsRef<str>, V: AsRef<str>>(
        &mut self,
        name: &str,
        labels: impl IntoIterator<Item = (K, V)>,
    ) {
        let labels: Vec<(K, V)> = labels.into_iter().collect();
        let mut added: HashMap<&str, &str> =
            labels.iter().map(|(key, value)| (key.as_ref(), value.as_ref())).collect();
        let slot = if let Some(&slot) = self.slots.get(name) {
            self.remove_old_labels(slot, &mut added);
            slot
        } else {
            self.take_slot(name)
        };
        for (key, value) in added {
            let label = self.labels.entry(key.into()).or_default();
            label.nodes.insert(slot);
            label.values.entry(value.into()).or_default().insert(slot);
        }
    }

    /// Does nothing for an unknown node.
    pub fn remove(&mut self, name: &str) {
        if let Some(slot) = self.slots.remove(name) {
            self.remove_old_labels(slot, &mut HashMap::new());
            self.all.0[slot.word()] &= !slot.bit();
            self.vacant.push(slot);
        }
    }

    fn take_slot(&mut self, name: &str) -> Slot {
        let slot = self.vacant.pop().unwrap_or(Slot(self.slots.len()));
        self.slots.insert(name.into(), slot);
        if slot.word() == self.all.0.len() {
            self.all.0.push(0);
        }
        self.all.0[slot.word()] |= slot.bit();
        slot
    }

    /// Removes the node's labels, except those that are also in `added`: these are removed from `added`.
    fn remove_old_labels(&mut self, slot: Slot, added: &mut HashMap<&str, &str>) {
        self.labels.retain(|key, label| {
            if !label.nodes.contains(slot) {
                return true;
            }
            let nodes = added.get(&**key).and_then(|value| label.values.get(*value));
            if nodes.is_some_and(|nodes| nodes.contains(slot)) {
                added.remove(&**key);
                return true;
            }
            label.values.retain(|_, nodes| nodes.remove(slot));
            label.nodes.remove(slot)
        });
    }

    /// The number of nodes.
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// Whether it has no node.
    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub(crate) fn contains(&self, set: &NodeSet, name: &str) -> bool {
        self.slots
            .get(name)
            .is_some_and(|slot| set.0.get(slot.word()).is_some_and(|word| word & slot.bit() != 0))
    }

    /// The nodes that match. An empty selector matches all.
    pub fn select(&self, selector: &Selector<'_>) -> NodeSet {
        self.satisfying(selector.requirements())
    }

    /// The nodes that meet every requirement.
    pub fn satisfying<'r>(&self, requirements: impl IntoIterator<Item = Requirement<'r>>) -> NodeSet {
        let mut selected = self.all.clone();
        let mut having = selected.clone();
        for Requirement { key, values, negated } in requirements {
            having.0.fill(0);
            match (self.labels.get(key), values) {
                (None, _) => {}
                (Some(label), None) => label.nodes.add_to(&mut having),
                (Some(label), Some(values)) => values
                    .iter()
                    .filter_map(|value| label.values.get(&**value))
                    .for_each(|nodes| nodes.add_to(&mut having)),
            }
            if negated { selected.subtract(&having) } else { selected.intersect(&having) }
        }
        selected
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn agrees_with_matching_node_by_node(
            events in prop::collection::vec(
                (0..150_u8, prop::option::weighted(0.8, prop::collection::btree_map("[ab]", "[xyz]", 0..3))), 0..400),
        ) {
            let (mut index, mut nodes) = (NodeIndex::default(), BTreeMap::new());
            for (node, labels) in events {
                let name = node.to_string();
                if let Some(labels) = labels {
                    index.insert(&name, &labels);
                    nodes.insert(name, labels);
                } else {
                    index.remove(&name);
                    nodes.remove(&name);
                }
            }
            for operator in ["In", "NotIn", "Exists", "DoesNotExist", "Gt"] {
                let selector = json!({"matchLabels": {"a": "x"},
                    "matchExpressions": [{"key": "b", "operator": operator, "values": ["x", "y"]}]});
                let selector = Selector::deserialize(&selector).unwrap();
                let set = index.select(&selector);
                let matching = nodes.iter().filter(|(_, labels)| selector.matches(|key| labels.get(key)));
                prop_assert_eq!(set.len(), matching.clone().count());
                prop_assert!(matching.into_iter().all(|(name, _)| index.contains(&set, name)));
            }
        }
    }
}
