//! The metrics that all controllers share.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

type Labels<const N: usize> = [(&'static str, &'static str); N];

#[derive(Default)]
pub struct Metrics {
    pub writes: Family<Labels<4>, Counter>,
    pub decisions: Family<Labels<2>, Counter>,
    pub plans: Family<Labels<1>, Counter>,
    pub plan_errors: Family<Labels<1>, Counter>,
    pub failing_steps: Family<Labels<1>, Gauge>,
}

impl Metrics {
    pub fn register(&self, registry: &mut Registry) {
        registry.register("gatewright_k8ss", "Writes, but for events and the Lease", self.writes.clone());
        registry.register("gatewright_decisions", "Decisions that were reported", self.decisions.clone());
        registry.register("gatewright_plans", "Plans that were made", self.plans.clone());
        registry.register("gatewright_plan_errors", "Plans that could not be made", self.plan_errors.clone());
        registry.register(
            "gatewright_failing_steps",
            "Steps that failed and wait for another try",
            self.failing_steps.clone(),
        );
    }
}
