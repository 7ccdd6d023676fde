//! The task behind a cache: list, watch, and list again after any fault.

use std::sync::atomic::Ordering;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use futures::{AsyncBufReadExt, StreamExt};
use kube::Client;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, sleep_until};

use super::health::Health;
use super::{Identity, Key, Shared, Store};
use crate::client::describe_json;
use crate::{Backoff, ReadError, Source};

const FIRST_RETRY: Duration = Duration::from_millis(200);
const SLOWEST_RETRY: Duration = Duration::from_secs(4);
const ABSENT_POLL: Duration = Duration::from_secs(2);
/// Keeps a server that ends each watch at once from being asked in a tight loop.
const WATCH_SPACING: Duration = Duration::from_millis(500);

type Project<T> = Box<dyn Fn(&str) -> serde_json::Result<Option<T>> + Send + Sync>;

pub(super) struct Follower<S: Store> {
    pub client: Client,
    pub source: Source,
    pub shared: Arc<Shared<S>>,
    pub project: Project<S::Item>,
    pub health: Health,
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

/// Should the task ever end, its cache must not pass for current.
impl<S: Store> Drop for Follower<S> {
    fn drop(&mut self) {
        self.set_current(false);
    }
}

impl<S: Store> Follower<S> {
    pub async fn run(self) {
        let mut backoff = Backoff::new(FIRST_RETRY, SLOWEST_RETRY);
        let mut last_logged = String::new();
        loop {
            let began = Instant::now();
            let Err(error) = self.list_and_watch().await else {
                sleep(ABSENT_POLL).await;
                continue;
            };
            if began.elapsed() > SLOWEST_RETRY && self.shared.current.load(Ordering::Acquire) {
                backoff.reset();
                last_logged.clear();
            }
            // An expired version, a removed CRD and a new CRD's storage only call for another list.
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

    /// Returns `Ok` only when the CRD is absent.
    async fn list_and_watch(&self) -> Result<(), ReadError> {
        let Some(mut version) = self.list().await? else { return Ok(()) };
        loop {
            let earliest = Instant::now() + WATCH_SPACING;
            self.watch(&mut version).await?;
            sleep_until(earliest).await;
        }
    }

    async fn list(&self) -> Result<Option<String>, ReadError> {
        let mut vanished = self.shared.contents().keys.clone();
        let version = self
            .source
            .read_pages(&self.client, |json| {
                if let Ok(Identity { key, .. }) = Identity::of(json) {
                    vanished.remove(&key);
                    self.update(&key, (self.project)(json));
                }
            })
            .await?;
        for key in &vanished {
            self.update(key, Ok(None));
        }
        if self.shared.served.swap(version.is_some(), Ordering::AcqRel) != version.is_some() {
            self.shared.announce(None);
        }
        self.set_current(true);
        // Fails harmlessly after the first list.
        let _ = self.shared.synced.set(());
        Ok(version)
    }

    /// Follows one watch request to its end, advancing `version`.
    async fn watch(&self, version: &mut String) -> Result<(), ReadError> {
        let mut lines = std::pin::pin!(self.source.open_watch(&self.client, version).await?.lines());
        while let Some(line) = lines.next().await {
            let line = line.map_err(|error| self.source.fault(error))?;
            let undecodable = |error| self.source.undecodable(error);
            let event: Event = serde_json::from_str(&line).map_err(undecodable)?;
            let json = event.object.get();
            if event.kind == "ERROR" {
                let status = serde_json::from_str(json).map_err(undecodable)?;
                return Err(self.source.failed(&kube::Error::Api(status)));
            }
            let identity = Identity::of(json).map_err(undecodable)?;
            match event.kind {
                "ADDED" | "MODIFIED" => self.update(&identity.key, (self.project)(json)),
                "DELETED" => self.update(&identity.key, Ok(None)),
                _ => {}
            }
            *version = identity.version;
            tokio::task::coop::consume_budget().await;
        }
        Ok(())
    }

    fn update(&self, key: &Key, projection: serde_json::Result<Option<S::Item>>) {
        let mut contents = self.shared.contents.write().unwrap_or_else(PoisonError::into_inner);
        let known = contents.keys.contains(key);
        let changed = match projection {
            Ok(Some(item)) => {
                if !known {
                    contents.keys.insert(key.clone());
                }
                contents.unreadable.remove(key) | contents.store.put(key, item)
            }
            Ok(None) if !known => false,
            Ok(None) => {
                contents.keys.remove(key);
                contents.unreadable.remove(key) | contents.store.remove(key)
            }
            Err(error) => {
                contents.keys.insert(key.clone());
                contents.store.remove(key);
                let is_news = contents.unreadable.insert(key.clone());
                if is_news {
                    let error = format!("it {}", describe_json(&error));
                    tracing::warn!(cache = self.health.name, object = %key, error, "cannot read an object");
                }
                is_news
            }
        };
        let gauge = |count: usize| i64::try_from(count).unwrap_or(i64::MAX);
        self.health.objects.set(gauge(contents.keys.len() - contents.unreadable.len()));
        self.health.unreadable.set(gauge(contents.unreadable.len()));
        drop(contents);
        if changed {
            self.shared.announce(Some(key));
        }
    }

    fn set_current(&self, current: bool) {
        self.health.up.set(current.into());
        if self.shared.current.swap(current, Ordering::AcqRel) != current {
            self.shared.announce(None);
        }
    }
}
