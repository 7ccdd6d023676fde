//! What the metrics and the log say about certificates.

use gatewright_runtime::metrics::register;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::Error;

#[derive(Clone)]
pub struct Metrics {
    pub(super) expiry: Gauge,
    pub(super) bundle_current: Gauge,
    errors: Counter,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let registry = registry.sub_registry_with_prefix("gatewright");
        let expiry = "When the certificate being served expires";
        let current = "1 while the webhook configurations exist and their caBundle verifies the certificate being served";
        let errors = "Failed attempts to load, store or publish a certificate";
        let metrics = Self {
            expiry: register(registry, "certificate_expiry_timestamp_seconds", expiry),
            bundle_current: register(registry, "ca_bundle_current", current),
            errors: register(registry, "certificate_errors", errors),
        };
        // It stays 1 where no webhook configuration is named. Otherwise it is set before the process is ready.
        metrics.bundle_current.set(1);
        metrics
    }
}

/// Counts every failure of a repeated task, but logs one only when it differs from the last.
pub(super) struct Failures {
    errors: Counter,
    last: Option<String>,
}

impl Failures {
    pub fn new(metrics: &Metrics) -> Self {
        Self { errors: metrics.errors.clone(), last: None }
    }

    pub fn note(&mut self, outcome: Result<(), Error>) {
        let error = outcome.err().map(|error| error.to_string());
        if let Some(text) = &error {
            self.errors.inc();
            if error != self.last {
                tracing::warn!(
                    error = text,
                    "certificate upkeep failed; retrying, and serving the last good pair"
                );
            }
        }
        self.last = error;
    }
}
