//! Our entries in the webhook configurations, of which we only ever write `caBundle`.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use gatewright_cluster::cache::{Cache, Caches};
use gatewright_cluster::{Source, resource_of};
use gatewright_k8s::{Metadata, ObjectRef, Objects};
use gatewright_runtime::admin::Hold;
use gatewright_runtime::request::{describe, status_code, within};
use gatewright_settings::webhook::CertificateSettings;
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration, WebhookClientConfig,
};
use kube::Client;
use kube::api::{Patch, PatchParams};
use kube::core::Request;
use serde::Deserialize;
use serde_json::json;

use super::x509::{Certificate, verify};
use super::{Error, Tls};

pub(super) const FIELD_MANAGER: &str = "gatewright";
pub(super) const CALL_TIMEOUT: Duration = Duration::from_secs(5);

/// The part that validating and mutating configurations share.
#[derive(Deserialize)]
struct Configuration {
    metadata: Metadata,
    #[serde(default)]
    webhooks: Vec<Webhook>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Webhook {
    client_config: WebhookClientConfig,
}

#[derive(PartialEq)]
struct Entries {
    version: String,
    /// The position and `caBundle` of each webhook that calls our Service.
    bundles: Vec<(usize, Vec<u8>)>,
}

impl Entries {
    fn of(configuration: Configuration, host: &str) -> Self {
        let ours = configuration.webhooks.into_iter().enumerate().filter_map(|(index, webhook)| {
            let WebhookClientConfig { service, ca_bundle, .. } = webhook.client_config;
            service
                .is_some_and(|service| format!("{}.{}.svc", service.name, service.namespace) == host)
                .then(|| (index, ca_bundle.unwrap_or_default().0))
        });
        Self { bundles: ours.collect(), version: configuration.metadata.resource_version }
    }
}

pub struct Registrations {
    client: Client,
    caches: Caches,
    /// Each configuration, with a cache of its own.
    all: Vec<(ObjectRef, Cache<Objects<Entries>>)>,
    host: String,
    first_readiness: Option<Hold>,
}

impl Registrations {
    /// Returns once every configuration has been read. `hold` is released by [`Self::report`].
    pub async fn watch(client: &Client, settings: &CertificateSettings, hold: Hold) -> Self {
        let host = settings.service_host().unwrap_or_default();
        let (mut caches, mut all) = (Caches::new(client), Vec::new());
        for (label, resource, names) in [
            (
                "validating-webhooks",
                resource_of::<ValidatingWebhookConfiguration>(),
                &settings.validating_webhooks,
            ),
            ("mutating-webhooks", resource_of::<MutatingWebhookConfiguration>(), &settings.mutating_webhooks),
        ] {
            for name in names {
                let (host, source) = (host.clone(), Source::new(resource).named(name));
                all.push((
                    resource.named(name),
                    caches.watch(label, source, move |found| Some(Entries::of(found, &host))),
                ));
            }
        }
        caches.synced().await;
        let this = Self { client: client.clone(), caches, all, host, first_readiness: Some(hold) };
        for (ObjectRef { resource, name, .. }, _) in this.entries().filter(|(_, entries)| entries.is_none()) {
            tracing::warn!(
                kind = resource.kind,
                name,
                "no webhook of this configuration calls our Service yet"
            );
        }
        this
    }

    /// Each configuration, with our entries if it exists and has any.
    fn entries(&self) -> impl Iterator<Item = (&ObjectRef, Option<Arc<Entries>>)> {
        self.all
            .iter()
            .map(|(key, cache)| (key, cache.read().get(key).filter(|it| !it.bundles.is_empty()).cloned()))
    }

    pub(super) async fn changed(&self) {
        self.caches.changed().await;
    }

    pub(super) fn is_current(&self) -> bool {
        self.caches.is_current()
    }

    /// The distinct `caBundle` values. A configuration that does not exist has none.
    pub(super) fn bundles(&self) -> BTreeSet<Vec<u8>> {
        let mut bundles = BTreeSet::new();
        for entries in self.entries().filter_map(|(_, entries)| entries) {
            bundles.extend(entries.bundles.iter().map(|(_, bundle)| bundle.clone()));
        }
        bundles
    }

    pub(super) fn authorities(&self) -> Vec<Certificate> {
        self.bundles().iter().flat_map(|bundle| Certificate::all(bundle)).collect()
    }

    /// Whether the API server would accept `chain` on every one of our webhooks.
    pub(super) fn trust(&self, chain: &[u8]) -> bool {
        self.bundles().iter().all(|bundle| verify(chain, bundle, &self.host).is_ok())
    }

    /// Readiness is granted once and never taken back: a later fault is shared by every replica,
    /// and withdrawing them all would only add an outage.
    pub(super) fn report(&mut self, tls: &Tls) {
        let trusted = tls.pair().is_some_and(|pair| self.trust(&pair.chain));
        // A missing configuration is worth an alert, but must not keep a replica from starting.
        let is_registered = self.entries().all(|(_, entries)| entries.is_some());
        tls.metrics.bundle_current.set((trusted && is_registered).into());
        if trusted {
            self.first_readiness = None;
        }
    }

    /// Sets each `caBundle` that differs from `wanted`.
    pub(super) async fn publish(&self, wanted: &[u8]) -> Result<(), Error> {
        let mut outcome = Ok(());
        for (configuration, entries) in self.entries() {
            if let Some(entries) = entries {
                outcome = outcome.and(self.publish_in(configuration, &entries, wanted).await);
            }
        }
        outcome
    }

    async fn publish_in(
        &self,
        configuration: &ObjectRef,
        entries: &Entries,
        wanted: &[u8],
    ) -> Result<(), Error> {
        let ObjectRef { resource, name, .. } = configuration;
        let stale = entries.bundles.iter().filter(|(_, bundle)| bundle != wanted);
        let mut operations: Vec<_> = stale
            .map(|(index, _)| {
                let path = format!("/webhooks/{index}/clientConfig/caBundle");
                json!({"op": "add", "path": path, "value": ByteString(wanted.to_vec())})
            })
            .collect();
        if operations.is_empty() {
            return Ok(());
        }
        // The positions hold only for the version that was read.
        operations
            .push(json!({"op": "replace", "path": "/metadata/resourceVersion", "value": entries.version}));
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() };
        let write = async {
            let patch = serde_json::from_value(operations.into()).map_err(kube::Error::SerdeError)?;
            let request = Request::new(resource.url_path("")).patch(name, &params, &Patch::<()>::Json(patch));
            self.client.request_text(request.map_err(kube::Error::BuildRequest)?).await
        };
        if was_written(within(CALL_TIMEOUT, write).await, || format!("the caBundle of {name}"))? {
            tracing::info!(configuration = name, "wrote caBundle");
        }
        Ok(())
    }
}

/// Whether a conditional write went through. Losing to another writer is no error: the watch
/// brings what they wrote.
pub(super) fn was_written<T>(write: kube::Result<T>, what: impl Fn() -> String) -> Result<bool, Error> {
    match write {
        Ok(_) => Ok(true),
        Err(error) if status_code(&error) == Some(409) => Ok(false),
        Err(error) => Err(Error::Cluster(format!("cannot write {}: {}", what(), describe(&error)))),
    }
}
