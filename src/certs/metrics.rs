//! What an operator is told about certificates.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::Error;

#[derive(Clone, Default)]
pub struct Metrics {
    pub(super) expiry: Gauge,
    pub(super) bundle_current: Gauge,
    errors: Counter,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        // True of no webhook configurations; otherwise judged before the process is ready.
        metrics.bundle_current.set(1);
        registry.register(
            "gatewright_certificate_expiry_timestamp_seconds",
            "When the certificate being served expires",
            metrics.expiry.clone(),
        );
        registry.register(
            "gatewright_ca_bundle_current",
            "1 while the webhook configurations exist and their caBundle verifies the certificate being served",
            metrics.bundle_current.clone(),
        );
        registry.register(
            "gatewright_certificate_errors",
            "Failed attempts to load, store or publish a certificate",
            metrics.errors.clone(),
        );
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
