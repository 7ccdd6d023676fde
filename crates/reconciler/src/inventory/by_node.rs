//! A cache of objects that each belong to a node.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use gatewright_runtime::Source;
use gatewright_runtime::cache::{Key, Store, Watch};
use serde::de::DeserializeOwned;

/// Objects of one namespace, or of none, by name and by node.
pub struct ByNode<T> {
    node_of: fn(&T) -> &str,
    per_name: HashMap<String, Arc<T>>,
    per_node: HashMap<String, BTreeMap<String, Arc<T>>>,
    /// Kept here because a deleted object's node can no longer be looked up.
    touched: Mutex<BTreeSet<String>>,
}

impl<T: DeserializeOwned + PartialEq + Send + Sync + 'static> ByNode<T> {
    pub fn watch(
        client: &kube::Client,
        name: &'static str,
        source: Source,
        node_of: fn(&T) -> &str,
    ) -> Watch<Self> {
        let store =
            Self { node_of, per_name: HashMap::new(), per_node: HashMap::new(), touched: Mutex::default() };
        Watch::start_into(client, name, source, store, |json| serde_json::from_str(json).map(Some))
    }
}

impl<T> ByNode<T> {
    pub fn named(&self, name: &str) -> Option<&T> {
        self.per_name.get(name).map(Arc::as_ref)
    }

    pub fn on(&self, node: &str) -> Vec<Arc<T>> {
        self.per_node.get(node).into_iter().flat_map(BTreeMap::values).cloned().collect()
    }

    /// The nodes whose objects changed since the last call.
    pub fn take_touched(&self) -> Vec<String> {
        std::mem::take(&mut *self.touched.lock().unwrap_or_else(PoisonError::into_inner))
            .into_iter()
            .collect()
    }

    fn touch(&mut self, node: &str) {
        self.touched.get_mut().unwrap_or_else(PoisonError::into_inner).insert(node.to_owned());
    }
}

impl<T: PartialEq + Send + Sync + 'static> Store for ByNode<T> {
    type Item = T;

    fn put(&mut self, key: &Key, item: T) -> bool {
        if self.named(&key.name) == Some(&item) {
            return false;
        }
        self.remove(key);
        let item = Arc::new(item);
        let node = (self.node_of)(&item);
        self.touch(node);
        self.per_node.entry(node.to_owned()).or_default().insert(key.name.clone(), Arc::clone(&item));
        self.per_name.insert(key.name.clone(), item);
        true
    }

    fn remove(&mut self, key: &Key) -> bool {
        let Some(item) = self.per_name.remove(&key.name) else { return false };
        let node = (self.node_of)(&item);
        self.touch(node);
        if let Some(objects) = self.per_node.get_mut(node) {
            objects.remove(&key.name);
            if objects.is_empty() {
                self.per_node.remove(node);
            }
        }
        true
    }
}
