//! The metrics that all controllers share.

use gatewright_runtime::metrics::{Labelled, register};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

pub struct Metrics {
    pub writes: Labelled<Counter, 4>,
    pub decisions: Labelled<Counter, 2>,
    pub plans: Labelled<Counter, 1>,
    pub plan_errors: Labelled<Counter, 1>,
    pub failing_steps: Labelled<Gauge, 1>,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        Self {
            writes: register(registry, "gatewright_writes", "Writes, but for events and the Lease"),
            decisions: register(registry, "gatewright_decisions", "Decisions that were reported"),
            plans: register(registry, "gatewright_plans", "Plans that were made"),
            plan_errors: register(registry, "gatewright_plan_errors", "Plans that could not be made"),
            failing_steps: register(
                registry,
                "gatewright_failing_steps",
                "Steps that failed and wait for another try",
            ),
        }
    }
}
