//! What is counted about calls and connections. Every label comes from a closed set.
//!
//! Each series starts at zero, so that an alert sees its first increase.

use std::time::Duration;

use gatewright_k8s::listed;
use gatewright_runtime::metrics::{Labelled, register};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use strum::{IntoStaticStr, VariantArray, VariantNames};

use crate::webhook::review::{Answer, Hook, Outcome, Refusal};

const SECONDS: [f64; 12] =
    [0.000_05, 0.000_1, 0.000_25, 0.000_5, 0.001, 0.002_5, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0];

/// Why we, and not the client, ended a connection.
#[derive(Clone, Copy, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case")]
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

fn by_reason<Reason: VariantNames>(registry: &mut Registry, name: &str, help: &str) -> Labelled<Counter, 1> {
    let family: Labelled<Counter, 1> = register(registry, name, help);
    for reason in Reason::VARIANTS {
        family.get_or_create_owned(&[("reason", reason)]);
    }
    family
}

pub struct ConnectionMetrics {
    pub open: Gauge,
    drops: Labelled<Counter, 1>,
}

impl ConnectionMetrics {
    pub fn register(registry: &mut Registry) -> Self {
        let drops = by_reason::<Dropped>(
            registry,
            "gatewright_connections_dropped",
            "Connections that the server ended",
        );
        Self { open: register(registry, "gatewright_connections", "Open connections"), drops }
    }

    pub fn dropped(&self, reason: Dropped) {
        self.drops.get_or_create(&[("reason", reason.into())]).inc();
    }
}

pub struct CallMetrics {
    reviews: Labelled<Counter, 2>,
    durations: Labelled<Histogram, 1>,
    findings: Labelled<Counter, 2>,
    refusals: Labelled<Counter, 1>,
    abandoned: Counter,
}

/// One hook's series, looked up once so that a call need not.
pub struct HookMetrics {
    pub hook: Hook,
    outcomes: Vec<Counter>,
    duration: Histogram,
}

impl CallMetrics {
    pub fn register(registry: &mut Registry) -> Self {
        let durations: Labelled<Histogram, 1> = Family::new_with_constructor(|| Histogram::new(SECONDS));
        let help = "From a call's headers to its verdict";
        registry.register("gatewright_review_duration_seconds", help, durations.clone());
        Self {
            durations,
            reviews: register(registry, "gatewright_reviews", "Calls answered"),
            findings: register(registry, "gatewright_findings", "Findings reported"),
            refusals: by_reason::<Refusal>(
                registry,
                "gatewright_refusals",
                "Calls answered without a review",
            ),
            abandoned: register(registry, "gatewright_reviews_abandoned", "Calls whose caller left first"),
        }
    }

    pub fn of(&self, hook: Hook) -> HookMetrics {
        let label = ("hook", hook.label);
        let counter =
            |outcome: &Outcome| self.reviews.get_or_create_owned(&[label, ("outcome", outcome.into())]);
        let outcomes = Outcome::VARIANTS.iter().map(counter).collect();
        HookMetrics { hook, outcomes, duration: self.durations.get_or_create_owned(&[label]) }
    }

    pub fn unanswered(&self) -> Unanswered<'_> {
        Unanswered(self)
    }

    pub fn refused(&self, refusal: Refusal) {
        self.refusals.get_or_create(&[("reason", refusal.into())]).inc();
    }
}

/// Counts a call as abandoned unless it is answered.
pub struct Unanswered<'a>(&'a CallMetrics);

impl Unanswered<'_> {
    pub fn answered(
        self,
        HookMetrics { hook, outcomes, duration }: &HookMetrics,
        answer: &Answer,
        took: Duration,
    ) {
        let metrics = self.0;
        std::mem::forget(self);

        outcomes[answer.outcome as usize].inc();
        duration.observe(took.as_secs_f64());
        for finding in &answer.findings {
            metrics
                .findings
                .get_or_create(&[("code", finding.rule.code), ("severity", finding.level())])
                .inc();
        }
        let outcome: &str = answer.outcome.into();
        tracing::debug!(hook = hook.label, outcome, codes = codes(answer), ?took, "reviewed");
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
