//! What is counted about calls and connections. Every label comes from a closed set.

use std::time::Duration;

use gatewright_k8s::listed;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use crate::review::{Answer, Hook, Outcome, Refusal};

const SECONDS: [f64; 12] =
    [0.000_05, 0.000_1, 0.000_25, 0.000_5, 0.001, 0.002_5, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0];
const REFUSALS: [&str; 4] = ["too_large", "overloaded", "content_type", "body_timeout"];

type Labels<const N: usize> = [(&'static str, &'static str); N];

/// Why we, and not the client, ended a connection.
#[derive(Clone, Copy)]
pub enum Dropped {
    NoCertificate,
    Handshake,
    HandshakeTimeout,
    ClientName,
    NotHttp,
    HeaderTimeout,
    IdleTimeout,
    Evicted,
}

/// In the order of [`Dropped`].
const DROPS: [&str; 8] = [
    "no_certificate",
    "handshake",
    "handshake_timeout",
    "client_name",
    "not_http",
    "header_timeout",
    "idle_timeout",
    "evicted",
];

/// Series are looked up once, here. That also starts them at zero, so an alert sees the first increase.
pub struct Metrics {
    hooks: Vec<(Vec<Counter>, Histogram)>,
    findings: Family<Labels<2>, Counter>,
    refusals: [Counter; REFUSALS.len()],
    drops: [Counter; DROPS.len()],
    abandoned: Counter,
    connections: Gauge,
    pub buffered_bytes: Gauge,
}

fn by_reason<const N: usize>(
    registry: &mut Registry,
    name: &str,
    help: &str,
    reasons: [&'static str; N],
) -> [Counter; N] {
    let family = Family::<Labels<1>, Counter>::default();
    registry.register(name, help, family.clone());
    reasons.map(|reason| family.get_or_create_owned(&[("reason", reason)]))
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let reviews = Family::<Labels<2>, Counter>::default();
        let durations = Family::<Labels<1>, Histogram>::new_with_constructor(|| Histogram::new(SECONDS));
        let series = |hook: &Hook| {
            let hook = ("hook", hook.label());
            let outcomes = Outcome::ALL
                .iter()
                .map(|outcome| reviews.get_or_create_owned(&[hook, ("outcome", outcome.label())]));
            (outcomes.collect(), durations.get_or_create_owned(&[hook]))
        };
        let metrics = Self {
            hooks: Hook::ALL.iter().map(series).collect(),
            findings: Family::default(),
            refusals: by_reason(registry, "gatewright_refusals", "Calls denied without a review", REFUSALS),
            drops: by_reason(
                registry,
                "gatewright_connections_dropped",
                "Connections that the server ended",
                DROPS,
            ),
            abandoned: Counter::default(),
            connections: Gauge::default(),
            buffered_bytes: Gauge::default(),
        };
        registry.register("gatewright_reviews", "Calls answered", reviews);
        registry.register(
            "gatewright_review_duration_seconds",
            "From a call's headers to its verdict",
            durations,
        );
        registry.register("gatewright_findings", "Findings reported", metrics.findings.clone());
        registry.register(
            "gatewright_reviews_abandoned",
            "Calls whose caller left first",
            metrics.abandoned.clone(),
        );
        registry.register("gatewright_connections", "Open connections", metrics.connections.clone());
        registry.register(
            "gatewright_buffered_bytes",
            "Memory claimed by bodies",
            metrics.buffered_bytes.clone(),
        );
        metrics
    }

    pub fn unanswered(&self) -> Unanswered<'_> {
        Unanswered(self)
    }

    pub fn refused(&self, refusal: Refusal) {
        let [too_large, overloaded, content_type, body_timeout] = &self.refusals;
        match refusal {
            Refusal::TooLarge { .. } => too_large,
            Refusal::Overloaded => overloaded,
            Refusal::ContentType => content_type,
            Refusal::BodyTimeout => body_timeout,
        }
        .inc();
    }

    pub fn dropped(&self, reason: Dropped) {
        self.drops[reason as usize].inc();
    }

    pub fn set_connections(&self, open: usize) {
        self.connections.set(open.try_into().unwrap_or(i64::MAX));
    }
}

/// Counts a call as abandoned unless it is answered.
pub struct Unanswered<'a>(&'a Metrics);

impl Unanswered<'_> {
    pub fn answered(self, hook: Hook, answer: &Answer, took: Duration) {
        let metrics = self.0;
        std::mem::forget(self);
        let (outcomes, duration) = &metrics.hooks[hook as usize];
        outcomes[answer.outcome as usize].inc();
        duration.observe(took.as_secs_f64());
        for finding in &answer.findings {
            let severity = if finding.is_error() { "error" } else { "warning" };
            metrics.findings.get_or_create(&[("code", finding.rule.code), ("severity", severity)]).inc();
        }
        tracing::debug!(
            hook = hook.label(),
            outcome = answer.outcome.label(),
            codes = codes(answer),
            ?took,
            "reviewed"
        );
    }
}

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        self.0.abandoned.inc();
    }
}

/// All that logs and traces say of the findings, whose paths and messages quote the object.
pub fn codes(answer: &Answer) -> String {
    let distinct: std::collections::BTreeSet<_> =
        answer.findings.iter().map(|finding| finding.rule.code).collect();
    listed(distinct, usize::MAX)
}
