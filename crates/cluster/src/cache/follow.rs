//! The task behind a cache: list once, then watch from the last version that was seen.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::{AsyncBufReadExt, StreamExt};
use gatewright_k8s::{ObjectRef, Resource};
use gatewright_runtime::Backoff;
use gatewright_runtime::metrics::gauge_value;
use gatewright_runtime::request::describe_json;
use kube::Client;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use super::health::Health;
use super::{Changes, Shared, Store, Unreadable};
use crate::{ReadError, Source};

const FIRST_RETRY: Duration = Duration::from_millis(200);
const SLOWEST_RETRY: Duration = Duration::from_secs(4);
const ABSENT_POLL: Duration = Duration::from_secs(2);
/// Keeps a server that ends each watch at once from being asked in a tight loop.
const WATCH_SPACING: Duration = Duration::from_millis(500);
/// A quiet watch looks like a dead link until it is due to end, so watches are short.
const WATCH_SECONDS: u32 = 10;
/// After a fault, the cache counts as current once a watch of this length has brought what it missed.
const CATCH_UP_SECONDS: u32 = 1;
/// How long a watch may be silent past its end before the link counts as dead.
const SILENCE_LIMIT: Duration = Duration::from_secs(3);
/// How long the API server may take to answer before the cache counts as stale.
const ANSWER_LIMIT: Duration = Duration::from_secs(10);

type Project<T> = Box<dyn Fn(&str) -> serde_json::Result<Option<T>> + Send + Sync>;

pub(super) struct Follower<S: Store> {
    pub client: Client,
    pub source: Source,
    pub shared: Arc<Shared<S>>,
    pub changes: Arc<Changes>,
    pub project: Project<S::Item>,
    pub health: Health,
}

#[derive(Deserialize)]
struct WatchEvent<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

/// What is read of every event. Unlike `Metadata` it builds no maps, and cannot fail on a stored object.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Identity {
    namespace: String,
    name: String,
    uid: String,
    resource_version: String,
}

impl Identity {
    pub fn of(json: &str) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Object {
            metadata: Identity,
        }
        serde_json::from_str(json).map(|object: Object| object.metadata)
    }

    pub fn reference(&self, resource: Resource) -> ObjectRef {
        resource.within(&self.namespace, &self.name)
    }
}

impl<S: Store> Follower<S> {
    pub async fn run(self) {
        let mut backoff = Backoff::new(FIRST_RETRY, SLOWEST_RETRY);
        let (mut version, mut last_logged) = (None, String::new());
        loop {
            let (began, was_watching) = (Instant::now(), version.is_some());
            let outcome = match &mut version {
                Some(version) => self.watch(version).await,
                None => self.list_or_go_stale().await.map(|listed| version = listed),
            };
            let Err(error) = outcome else {
                self.set_current(true);
                if self.shared.synced.set(()).is_ok() {
                    self.changes.add(None);
                }
                if was_watching {
                    (backoff, last_logged) = (Backoff::new(FIRST_RETRY, SLOWEST_RETRY), String::new());
                    sleep_until(began + WATCH_SPACING).await;
                } else if version.is_none() {
                    sleep(ABSENT_POLL).await;
                }
                continue;
            };
            // After a broken link or throttling the watch resumes. Any other answer may mean that it
            // never can: the resource is gone, or the version has expired or lies in the future.
            if !matches!(error.status_code(), None | Some(401 | 403 | 429 | 502 | 503)) {
                version = None;
            }
            // These three are routine. 429 is also the answer while the storage of a new CRD starts.
            if !matches!(error.status_code(), Some(404 | 410 | 429)) {
                self.health.errors.inc();
                let error = error.to_string();
                if error != last_logged {
                    tracing::warn!(cache = self.health.name, error, "watch failed; retrying");
                    last_logged = error;
                }
            }
            self.set_current(false);
            sleep(backoff.next_delay()).await;
        }
    }

    /// A cache of an absent CRD lists again and again. It is not current while one such list hangs.
    async fn list_or_go_stale(&self) -> Result<Option<String>, ReadError> {
        let mut listing = std::pin::pin!(self.list());
        if let Ok(listed) = timeout(ANSWER_LIMIT, &mut listing).await {
            return listed;
        }
        self.set_current(false);
        listing.await
    }

    /// Returns the version to watch from, or `None` if the CRD is absent.
    async fn list(&self) -> Result<Option<String>, ReadError> {
        let mut vanished: BTreeSet<_> = self.shared.contents.read().versions.keys().cloned().collect();
        let each = |json: &str| {
            if let Ok(identity) = Identity::of(json) {
                let key = identity.reference(self.source.resource);
                vanished.remove(&key);
                self.update(key, &identity, (self.project)(json));
            }
        };
        let version = self.source.read_pages(&self.client, each).await?;
        for key in vanished {
            self.update(key, &Identity::default(), Ok(None));
        }
        if std::mem::replace(&mut self.shared.contents.write().is_served, version.is_some())
            != version.is_some()
        {
            self.changes.add(None);
        }
        Ok(version)
    }

    /// Follows one watch request to its end, advancing `version`.
    async fn watch(&self, version: &mut String) -> Result<(), ReadError> {
        let is_current = self.shared.contents.read().is_current;
        let seconds = if is_current { WATCH_SECONDS } else { CATCH_UP_SECONDS };
        let silent = |_| self.source.fault("the API server has gone silent");
        let opening = async {
            if !is_current {
                self.source.require_version(&self.client, version).await?;
            }
            self.source.open_watch(&self.client, version, seconds).await
        };
        let mut lines = std::pin::pin!(timeout(ANSWER_LIMIT, opening).await.map_err(silent)??.lines());
        let due = Instant::now() + Duration::from_secs(seconds.into());
        let deadline = || due.max(Instant::now()) + SILENCE_LIMIT;
        while let Some(line) = timeout_at(deadline(), lines.next()).await.map_err(silent)? {
            let line = line.map_err(|error| self.source.fault(error))?;
            let undecodable = |error| self.source.undecodable(error);
            let event: WatchEvent = serde_json::from_str(&line).map_err(undecodable)?;
            let json = event.object.get();
            if event.kind == "ERROR" {
                let status = serde_json::from_str(json).map_err(undecodable)?;
                return Err(self.source.failed(&kube::Error::Api(status)));
            }
            let identity = Identity::of(json).map_err(undecodable)?;
            let key = identity.reference(self.source.resource);
            match event.kind {
                "ADDED" | "MODIFIED" => self.update(key, &identity, (self.project)(json)),
                "DELETED" => self.update(key, &identity, Ok(None)),
                _ => {}
            }
            *version = identity.resource_version;
            tokio::task::coop::consume_budget().await;
        }
        Ok(())
    }

    fn update(&self, key: ObjectRef, identity: &Identity, projection: serde_json::Result<Option<S::Item>>) {
        let mut contents = self.shared.contents.write();
        if !matches!(projection, Ok(None)) {
            contents.versions.insert(key.clone(), identity.resource_version.clone());
        } else if contents.versions.remove(&key).is_none() {
            return;
        }
        let was_unreadable = contents.unreadable.remove(&key).is_some();
        let has_changed = match projection {
            Ok(item) => contents.store.set(&key, item) || was_unreadable,
            Err(error) => {
                contents.store.set(&key, None);
                contents
                    .unreadable
                    .insert(key.clone(), Unreadable { object: key.clone(), uid: identity.uid.clone() });
                if !was_unreadable {
                    let (object, error) = (key.namespaced_name(), format!("it {}", describe_json(&error)));
                    tracing::warn!(cache = self.health.name, object, error, "cannot read an object");
                }
                !was_unreadable
            }
        };
        self.health.objects.set(gauge_value(contents.versions.len() - contents.unreadable.len()));
        self.health.unreadable.set(gauge_value(contents.unreadable.len()));
        drop(contents);
        if has_changed {
            self.changes.add([key]);
        }
    }

    fn set_current(&self, is_current: bool) {
        self.health.up.set(is_current.into());
        if std::mem::replace(&mut self.shared.contents.write().is_current, is_current) != is_current {
            self.changes.add(None);
        }
    }
}
