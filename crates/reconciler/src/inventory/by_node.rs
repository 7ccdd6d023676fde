//! A cache of objects that each belong to a node.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use gatewright_cluster::Source;
use gatewright_cluster::cache::{Cache, Caches, Store};
use gatewright_k8s::{ObjectRef, Objects};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;

/// Objects of one namespace, or of none, by node.
pub struct ByNode<T> {
    node_of: fn(&T) -> &str,
    all: Objects<T>,
    /// By node and name.
    per_node: BTreeMap<(String, String), Arc<T>>,
    /// Kept here because a deleted object's node can no longer be looked up.
    touched: Mutex<BTreeSet<String>>,
}

impl<T: DeserializeOwned + PartialEq + Send + Sync + 'static> ByNode<T> {
    pub fn watch(
        caches: &mut Caches,
        name: &'static str,
        source: Source,
        node_of: fn(&T) -> &str,
    ) -> Cache<Self> {
        let store =
            Self { node_of, all: Objects::new(), per_node: BTreeMap::new(), touched: Mutex::default() };
        caches.watch_into(name, source, store, |json| serde_json::from_str(json).map(Some))
    }

    pub fn on(&self, node: &str) -> Vec<Arc<T>> {
        let from_first = self.per_node.range((node.to_owned(), String::new())..);
        from_first.take_while(|((other, _), _)| other == node).map(|(_, item)| Arc::clone(item)).collect()
    }

    /// The nodes whose objects changed since the last call.
    pub fn take_touched(&self) -> BTreeSet<String> {
        std::mem::take(&mut self.touched.lock())
    }
}

impl<T: PartialEq + Send + Sync + 'static> Store for ByNode<T> {
    type Item = T;

    fn set(&mut self, key: &ObjectRef, item: Option<T>) -> bool {
        let old = self.all.get(key).cloned();
        if !self.all.set(key, item) {
            return false;
        }
        let new = self.all.get(key);
        if let Some(old) = &old {
            self.per_node.remove(&((self.node_of)(old).to_owned(), key.name.clone()));
        }
        self.per_node
            .extend(new.map(|new| (((self.node_of)(new).to_owned(), key.name.clone()), Arc::clone(new))));
        self.touched.get_mut().extend(old.iter().chain(new).map(|item| (self.node_of)(item).to_owned()));
        true
    }
}
