//! Watch caches that keep only a projection of each object.
//!
//! A [`Watch`] offers no reads: it becomes a [`Cache`] once its first list is complete. A later list
//! updates the store in place, so memory never doubles and derived indexes need no rebuilding.

mod follow;
pub(crate) mod health;
mod store;

use std::collections::BTreeSet;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock, Weak};

use kube::Client;
use serde::de::DeserializeOwned;
use tokio::sync::{Notify, SetOnce};
use tokio_util::task::AbortOnDropHandle;

pub(crate) use self::store::Identity;
pub use self::store::{Key, Objects, Store};
pub use crate::Presence;
use crate::Source;

struct Contents<S> {
    store: S,
    unreadable: BTreeSet<Key>,
    /// Every key that the store was given or that is unreadable, for relists and new subscribers.
    keys: BTreeSet<Key>,
}

struct Shared<S> {
    contents: RwLock<Contents<S>>,
    synced: SetOnce<()>,
    served: AtomicBool,
    current: AtomicBool,
    revision: AtomicU64,
    subscribers: Mutex<Vec<Weak<Inbox>>>,
}

impl<S> Shared<S> {
    fn contents(&self) -> std::sync::RwLockReadGuard<'_, Contents<S>> {
        self.contents.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn announce(&self, key: Option<&Key>) {
        self.revision.fetch_add(1, Ordering::Release);
        self.subscribers
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .retain(|subscriber| subscriber.upgrade().inspect(|inbox| inbox.deliver(key.cloned())).is_some());
    }
}

/// A running watch whose first list may not be complete. It stops when its last handle is dropped.
pub struct Watch<S>(Cache<S>);

impl<S> Clone for Watch<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: PartialEq + Send + Sync + 'static> Watch<Objects<T>> {
    /// Keeps what `project` makes of each object, or nothing for `None`. `name` labels the metrics.
    pub fn start<D: DeserializeOwned>(
        client: &Client,
        name: &'static str,
        source: Source,
        project: impl Fn(D) -> Option<T> + Send + Sync + 'static,
    ) -> Self {
        Self::start_raw(client, name, source, move |json| serde_json::from_str(json).map(&project))
    }

    /// Like [`Self::start`], from the object's JSON text.
    pub fn start_raw(
        client: &Client,
        name: &'static str,
        source: Source,
        project: impl Fn(&str) -> serde_json::Result<Option<T>> + Send + Sync + 'static,
    ) -> Self {
        Self::start_into(client, name, source, Objects::new(), project)
    }
}

impl<S: Store> Watch<S> {
    /// Like [`Self::start_raw`], into a store of the caller's own, such as an index.
    pub fn start_into(
        client: &Client,
        name: &'static str,
        source: Source,
        store: S,
        project: impl Fn(&str) -> serde_json::Result<Option<S::Item>> + Send + Sync + 'static,
    ) -> Self {
        let shared = Arc::new(Shared {
            contents: RwLock::new(Contents { store, unreadable: BTreeSet::new(), keys: BTreeSet::new() }),
            synced: SetOnce::new(),
            served: AtomicBool::new(false),
            current: AtomicBool::new(false),
            revision: AtomicU64::new(0),
            subscribers: Mutex::default(),
        });
        let follower = follow::Follower {
            client: client.clone(),
            source,
            shared: Arc::clone(&shared),
            project: Box::new(project),
            health: health::Health::of(name),
        };
        Self(Cache { shared, task: Arc::new(AbortOnDropHandle::new(tokio::spawn(follower.run()))) })
    }
}

impl<S> Watch<S> {
    pub async fn synced(&self) -> Cache<S> {
        self.0.shared.synced.wait().await;
        self.0.clone()
    }

    pub fn try_synced(&self) -> Option<Cache<S>> {
        self.as_synced().cloned()
    }

    /// Like [`Self::try_synced`], without touching a reference count.
    pub fn as_synced(&self) -> Option<&Cache<S>> {
        self.0.shared.synced.initialized().then_some(&self.0)
    }
}

/// A watch that has synced. Through an outage it keeps its last contents.
pub struct Cache<S> {
    shared: Arc<Shared<S>>,
    task: Arc<AbortOnDropHandle<()>>,
}

impl<S> Clone for Cache<S> {
    fn clone(&self) -> Self {
        Self { shared: Arc::clone(&self.shared), task: Arc::clone(&self.task) }
    }
}

/// Holds up the watch while it lives, so take one at a time and keep it briefly.
pub struct ReadGuard<'a, S>(std::sync::RwLockReadGuard<'a, Contents<S>>);

impl<S> Deref for ReadGuard<'_, S> {
    type Target = S;

    fn deref(&self) -> &S {
        &self.0.store
    }
}

impl<S> Cache<S> {
    pub fn read(&self) -> ReadGuard<'_, S> {
        ReadGuard(self.shared.contents())
    }

    pub fn presence(&self) -> Presence {
        if self.shared.served.load(Ordering::Acquire) { Presence::Served } else { Presence::Absent }
    }

    /// False while the watch is broken, when the contents may be out of date.
    pub fn is_current(&self) -> bool {
        self.shared.current.load(Ordering::Acquire)
    }

    /// Whether the object exists but could not be projected. It is then missing from the store.
    pub fn is_unreadable(&self, key: &Key) -> bool {
        self.shared.contents().unreadable.contains(key)
    }

    pub fn unreadable(&self) -> Vec<Key> {
        self.shared.contents().unreadable.iter().cloned().collect()
    }

    /// Rises after every change of contents, presence or health.
    pub fn revision(&self) -> u64 {
        self.shared.revision.load(Ordering::Acquire)
    }

    pub fn changes(&self) -> Changes {
        let inbox = Arc::new(Inbox::default());
        // Subscribed before the keys are read, so that no change falls between the two.
        self.shared.subscribers.lock().unwrap_or_else(PoisonError::into_inner).push(Arc::downgrade(&inbox));
        inbox.deliver(self.shared.contents().keys.iter().cloned());
        Changes(inbox)
    }
}

impl<T> Cache<Objects<T>> {
    pub fn get(&self, key: &Key) -> Option<Arc<T>> {
        self.read().get(key).cloned()
    }

    /// A cluster-scoped object.
    pub fn named(&self, name: &str) -> Option<Arc<T>> {
        self.get(&Key::cluster(name))
    }

    pub fn snapshot(&self) -> Vec<(Key, Arc<T>)> {
        self.read().iter().map(|(key, object)| (key.clone(), Arc::clone(object))).collect()
    }
}

#[derive(Default)]
struct Inbox {
    /// `None` when there is no news.
    keys: Mutex<Option<BTreeSet<Key>>>,
    arrived: Notify,
}

impl Inbox {
    fn deliver(&self, keys: impl IntoIterator<Item = Key>) {
        self.keys.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert_default().extend(keys);
        self.arrived.notify_one();
    }
}

/// News from one cache.
pub struct Changes(Arc<Inbox>);

impl Changes {
    /// The keys whose projection changed or vanished since the last call; at first, every key.
    /// Empty if only presence or health changed. Cancelling the call loses nothing.
    pub async fn next(&mut self) -> BTreeSet<Key> {
        loop {
            if let Some(keys) = self.0.keys.lock().unwrap_or_else(PoisonError::into_inner).take() {
                return keys;
            }
            self.0.arrived.notified().await;
        }
    }
}
