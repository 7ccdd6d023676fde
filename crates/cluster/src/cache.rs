//! Watch caches that keep only a projection of each object, such as a node's labels.
//!
//! kube's `watcher` is not used, because it decodes and holds a whole page of a list before it yields
//! the first object, so its memory follows what tenants write. A later list updates the store in place:
//! memory never doubles, and an index needs no rebuilding.

mod follow;
mod health;
mod store;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use gatewright_k8s::{ObjectRef, Objects};
use gatewright_runtime::tasks;
use kube::Client;
use parking_lot::{MappedRwLockReadGuard, Mutex, RwLock, RwLockReadGuard};
use serde::de::DeserializeOwned;
use tokio::sync::{Notify, SetOnce};

pub(crate) use self::follow::Identity;
pub use self::health::register_metrics;
pub use self::store::Store;
use crate::Source;

/// An object that exists but cannot be decoded. It must not be taken for an absent one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{object} cannot be decoded")]
pub struct Unreadable {
    /// Which object.
    pub object: ObjectRef,
    /// For an event about it.
    pub uid: String,
}

struct Contents<S: ?Sized> {
    /// The resource version of each object that the store was given or that is unreadable.
    versions: BTreeMap<ObjectRef, String>,
    unreadable: BTreeMap<ObjectRef, Unreadable>,
    is_served: bool,
    is_current: bool,
    store: S,
}

struct Shared<S: ?Sized> {
    synced: SetOnce<()>,
    contents: RwLock<Contents<S>>,
}

/// One watch's objects. It is empty until the first list, and keeps its contents through an outage.
pub struct Cache<S: ?Sized>(Arc<Shared<S>>);

impl<S: ?Sized> Clone for Cache<S> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<S: ?Sized> Cache<S> {
    /// The store. The guard holds up the watch, so take one at a time and keep it briefly.
    pub fn read(&self) -> MappedRwLockReadGuard<'_, S> {
        RwLockReadGuard::map(self.0.contents.read(), |contents| &contents.store)
    }

    /// Whether the first list is complete.
    pub fn is_synced(&self) -> bool {
        self.0.synced.initialized()
    }

    /// False before the first list and while the watch is broken, when the contents may be out of date.
    pub fn is_current(&self) -> bool {
        self.0.contents.read().is_current
    }

    /// Whether the API server has the resource. A CRD that is not installed is normal.
    pub fn is_served(&self) -> bool {
        self.0.contents.read().is_served
    }

    /// Fails if an object that `matters` is missing from the store because it cannot be decoded.
    pub fn require_readable(&self, matters: impl Fn(&ObjectRef) -> bool) -> Result<(), Unreadable> {
        self.0.contents.read().unreadable.values().find(|it| matters(&it.object)).cloned().map_or(Ok(()), Err)
    }
}

impl<T> Cache<Objects<T>> {
    /// One object's projection, or `None` if there is no such object.
    pub fn get(&self, key: &ObjectRef) -> Result<Option<Arc<T>>, Unreadable> {
        let contents = self.0.contents.read();
        contents.unreadable.get(key).cloned().map_or_else(|| Ok(contents.store.get(key).cloned()), Err)
    }

    /// Every object's projection.
    pub fn all(&self) -> Result<Objects<T>, Unreadable> {
        let contents = self.0.contents.read();
        contents.unreadable.values().next().cloned().map_or_else(|| Ok(contents.store.clone()), Err)
    }
}

/// The caches of one user, such as a controller. They run until the program ends.
///
/// A clone shares the changes, but knows only the caches that were started before it was made.
#[derive(Clone)]
pub struct Caches {
    client: Client,
    members: Vec<Cache<dyn Send + Sync>>,
    changes: Arc<Changes>,
}

#[derive(Default)]
struct Changes {
    /// `None` until someone asks for changes, so that it cannot grow unread.
    keys: Mutex<Option<BTreeSet<ObjectRef>>>,
    arrived: Notify,
}

impl Changes {
    fn add(&self, keys: impl IntoIterator<Item = ObjectRef>) {
        if let Some(changed) = &mut *self.keys.lock() {
            changed.extend(keys);
            self.arrived.notify_one();
        }
    }
}

impl Caches {
    /// Starts with no cache.
    pub fn new(client: &Client) -> Self {
        Self { client: client.clone(), members: Vec::new(), changes: Arc::default() }
    }

    /// Keeps what `project` makes of each object, or nothing for `None`. `name` labels the metrics.
    pub fn watch<D: DeserializeOwned, T: PartialEq + Send + Sync + 'static>(
        &mut self,
        name: &'static str,
        source: Source,
        project: impl Fn(D) -> Option<T> + Send + Sync + 'static,
    ) -> Cache<Objects<T>> {
        self.watch_into(name, source, Objects::new(), move |json| serde_json::from_str(json).map(&project))
    }

    /// Like [`Caches::watch`], from each object's JSON text into a store of the caller's own.
    pub fn watch_into<S: Store>(
        &mut self,
        name: &'static str,
        source: Source,
        store: S,
        project: impl Fn(&str) -> serde_json::Result<Option<S::Item>> + Send + Sync + 'static,
    ) -> Cache<S> {
        let (versions, unreadable) = Default::default();
        let contents = Contents { versions, unreadable, is_served: false, is_current: false, store };
        let shared = Arc::new(Shared { synced: SetOnce::new(), contents: RwLock::new(contents) });
        self.members.push(Cache(shared.clone()));
        let follower = follow::Follower {
            client: self.client.clone(),
            source,
            shared: Arc::clone(&shared),
            changes: Arc::clone(&self.changes),
            project: Box::new(project),
            health: health::Health::of(name),
        };
        tasks::spawn(name, follower.run());
        Cache(shared)
    }

    /// Waits until every cache has its first list.
    pub async fn synced(&self) {
        for cache in &self.members {
            cache.0.synced.wait().await;
        }
    }

    /// Whether [`Cache::is_current`] holds for all.
    pub fn is_current(&self) -> bool {
        self.members.iter().all(Cache::is_current)
    }

    /// The resource version at which an object is cached.
    pub fn version(&self, key: &ObjectRef) -> Option<String> {
        self.members.iter().find_map(|cache| cache.0.contents.read().versions.get(key).cloned())
    }

    /// Waits for the objects whose projection changed or vanished since the last call; at first, all.
    /// It is empty if only a cache's health changed. Cancelling the call loses nothing.
    pub async fn changed(&self) -> BTreeSet<ObjectRef> {
        if self.changes.keys.lock().is_none() {
            // Changes are collected before the keys are read, so that none falls between the two.
            *self.changes.keys.lock() = Some(BTreeSet::new());
            for cache in &self.members {
                self.changes.add(cache.0.contents.read().versions.keys().cloned());
            }
        }
        self.changes.arrived.notified().await;
        self.changes.keys.lock().replace(BTreeSet::new()).unwrap_or_default()
    }
}
