//! Certificates of our own making, kept in one Secret that every replica follows and may advance.

use std::sync::Arc;
use std::time::Duration;

use gatewright_cluster::cache::{Cache, Caches};
use gatewright_cluster::{Source, resource_of};
use gatewright_k8s::{ObjectRef, Objects};
use gatewright_runtime::request::{describe, within};
use gatewright_settings::webhook::CertificateSettings;
use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};

use super::metrics::Failures;
use super::registrations::{CALL_TIMEOUT, FIELD_MANAGER, Registrations, was_written};
use super::rotation::{Rotation, Situation, Stored};
use super::unchanged_for::UnchangedFor;
use super::x509::Certificate;
use super::{Error, Tls};

const CHECK_EVERY: Duration = Duration::from_millis(500);
/// Bounds the rate of writes if something else keeps undoing them.
const PAUSE: Duration = Duration::from_millis(50);

struct SecretRotator {
    key: ObjectRef,
    api: Api<Secret>,
    cache: Cache<Objects<Secret>>,
    registrations: Registrations,
    tls: Arc<Tls>,
    rotation: Rotation,
    propagation_delay: Duration,
    /// What the Secret last held that was fit to serve.
    last_good: Stored,
    published_bundle: UnchangedFor<Vec<u8>>,
    published_state: UnchangedFor<Stored>,
}

fn contents(secret: &Secret) -> Stored {
    Stored::read(|name| {
        secret.data.as_ref().and_then(|data| data.get(name)).map(|it| it.0.clone()).unwrap_or_default()
    })
}

/// Runs for as long as the process does.
pub async fn keep(
    client: Client,
    key: ObjectRef,
    settings: &CertificateSettings,
    registrations: Registrations,
    tls: Arc<Tls>,
) {
    let source = Source::new(resource_of::<Secret>()).namespace(&key.namespace).named(&key.name);
    let mut caches = Caches::new(&client);
    let cache = caches.watch("certificate-secret", source, Some);
    caches.synced().await;
    let mut failures = Failures::new(&tls.metrics);
    let mut rotator = SecretRotator {
        api: Api::namespaced(client, &key.namespace),
        key,
        cache,
        registrations,
        tls,
        rotation: Rotation::new(settings.service_host().into_iter().collect(), settings),
        propagation_delay: *settings.propagation_delay,
        last_good: Stored::default(),
        published_bundle: UnchangedFor::new(),
        published_state: UnchangedFor::new(),
    };
    loop {
        failures.note(rotator.pass().await);
        rotator.registrations.report(&rotator.tls);
        tokio::time::sleep(PAUSE).await;
        tokio::select! {
            _ = caches.changed() => {}
            () = rotator.registrations.changed() => {}
            () = tokio::time::sleep(CHECK_EVERY) => {}
        }
    }
}

impl SecretRotator {
    async fn pass(&mut self) -> Result<(), Error> {
        let now = Timestamp::now();
        let secret = self.cache.get(&self.key).map_err(|error| Error::Cluster(error.to_string()))?;
        // A deleted Secret comes back without its CA key. That replaces every key it held, as
        // whoever deleted it may have meant, but by an ordinary rotation, so that no call fails.
        let stored = secret
            .as_deref()
            .map_or_else(|| Stored { ca_key: Vec::new(), ..self.last_good.clone() }, contents);
        let authorities = Certificate::all(&stored.bundle);
        let is_good = secret.is_some() && self.rotation.accepts(&stored.leaf, &authorities, now);

        let is_current = self.cache.is_current() && self.registrations.is_current();
        let is_published = self.registrations.bundles().iter().all(|bundle| *bundle == stored.bundle);
        let counts = is_good && is_current && is_published;
        let trusted_for = self.published_bundle.observe(counts.then(|| stored.bundle.clone()));
        let settled = self.published_state.observe(counts.then(|| stored.clone())) >= self.propagation_delay;

        if is_good {
            // The leaf in use stays, while it can, until the API servers have had time to trust the next.
            let can_wait =
                self.tls.pair().is_some_and(|pair| self.rotation.accepts(&pair, &authorities, now));
            if !can_wait || trusted_for >= self.propagation_delay / 2 {
                self.tls.serve(&stored.leaf)?;
            }
            self.last_good = stored.clone();
        }
        if !self.cache.is_current() {
            return Ok(());
        }

        let situation = Situation { now, settled, published: &self.registrations.authorities() };
        let mut outcome = Ok(());
        if let Some((stage, next)) = self.rotation.next_stage(&stored, &situation)? {
            outcome = self.store(secret.as_deref(), &next).await.map(|written| {
                if written {
                    tracing::info!(secret = self.key.namespaced_name(), step = ?stage, "stored certificates");
                }
            });
        }
        if is_good && !is_published && self.still_holds(&stored.bundle).await? {
            self.registrations.publish(&stored.bundle).await?;
        }
        outcome
    }

    /// Read live, since a replica whose watch lags would otherwise undo a newer `caBundle`.
    async fn still_holds(&self, bundle: &[u8]) -> Result<bool, Error> {
        match within(CALL_TIMEOUT, self.api.get_opt(&self.key.name)).await {
            Ok(live) => Ok(live.is_some_and(|live| contents(&live).bundle == bundle)),
            Err(error) => Err(Error::Cluster(format!("cannot read the {}: {}", self.key, describe(&error)))),
        }
    }

    /// Creates the Secret, or replaces exactly the version that was read.
    async fn store(&self, found: Option<&Secret>, next: &Stored) -> Result<bool, Error> {
        let mut secret = found.cloned().unwrap_or_else(|| Secret {
            metadata: ObjectMeta {
                name: Some(self.key.name.clone()),
                labels: Some([("app.kubernetes.io/managed-by".to_owned(), FIELD_MANAGER.to_owned())].into()),
                ..ObjectMeta::default()
            },
            type_: Some("kubernetes.io/tls".to_owned()),
            ..Secret::default()
        });
        let entries = next.entries().map(|(name, pem)| (name.to_owned(), ByteString(pem.to_vec())));
        secret.data.get_or_insert_default().extend(entries);
        let params = PostParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PostParams::default() };
        let write = match found {
            Some(_) => within(CALL_TIMEOUT, self.api.replace(&self.key.name, &params, &secret)).await,
            None => within(CALL_TIMEOUT, self.api.create(&params, &secret)).await,
        };
        was_written(write, || format!("the {}", self.key))
    }
}
