//! Where a cache keeps its projections.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::Deserialize;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn cluster(name: impl Into<String>) -> Self {
        Self { namespace: String::new(), name: name.into() }
    }

    pub fn namespaced(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.namespace.is_empty() {
            write!(f, "{}/", self.namespace)?;
        }
        f.write_str(&self.name)
    }
}

/// What can be read of any object, however deeply the rest of it nests.
pub(crate) struct Identity {
    pub key: Key,
    pub version: String,
}

impl Identity {
    pub fn of(json: &str) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Object {
            metadata: Metadata,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Metadata {
            namespace: String,
            name: String,
            resource_version: String,
        }
        let Metadata { namespace, name, resource_version } = serde_json::from_str::<Object>(json)?.metadata;
        Ok(Self { key: Key { namespace, name }, version: resource_version })
    }
}

/// Receives a watch's objects. Both methods return whether anything changed.
pub trait Store: Send + Sync + 'static {
    type Item;

    /// Adds or replaces.
    fn put(&mut self, key: &Key, item: Self::Item) -> bool;

    fn remove(&mut self, key: &Key) -> bool;
}

/// The usual store: each projection by its key.
pub type Objects<T> = BTreeMap<Key, Arc<T>>;

impl<T: PartialEq + Send + Sync + 'static> Store for Objects<T> {
    type Item = T;

    fn put(&mut self, key: &Key, item: T) -> bool {
        let changed = self.get(key).is_none_or(|known| **known != item);
        if changed {
            self.insert(key.clone(), Arc::new(item));
        }
        changed
    }

    fn remove(&mut self, key: &Key) -> bool {
        BTreeMap::remove(self, key).is_some()
    }
}
