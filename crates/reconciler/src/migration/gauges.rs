//! Where the migration stands, as metrics.

use gatewright_api::Mode;
use gatewright_migration::{Migration, State};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

type Labelled = Family<[(&'static str, String); 1], Gauge>;

#[derive(Default)]
pub(super) struct Gauges {
    mode: Labelled,
    objects: Labelled,
    holds: Gauge,
    needs_attention: Gauge,
}

impl Gauges {
    pub fn register(registry: &mut Registry) -> Self {
        let gauges = Self::default();
        let registry = registry.sub_registry_with_prefix("gatewright_migration");
        registry.register("mode", "Which of NVIDIA's operators runs", gauges.mode.clone());
        registry.register("objects", "Objects in each state of the migration", gauges.objects.clone());
        registry.register(
            "holds",
            "Skyhooks that keep every object from being migrated",
            gauges.holds.clone(),
        );
        registry.register(
            "needs_attention",
            "Objects that wait for a person",
            gauges.needs_attention.clone(),
        );
        gauges
    }

    pub fn set(&self, present: Mode, migration: &Migration) {
        for mode in [Mode::Old, Mode::Unknown, Mode::Bridged, Mode::Ours] {
            self.mode.get_or_create(&[("mode", format!("{mode:?}"))]).set((mode == present).into());
        }
        let count = |test: &dyn Fn(State) -> bool| {
            migration.statuses.iter().map(|report| i64::from(test(report.state))).sum()
        };
        for &state in State::ALL {
            self.objects.get_or_create(&[("state", state.name().to_owned())]).set(count(&|it| it == state));
        }
        // An unfinished rollout is in nobody's way while its operator still runs.
        self.holds.set(count(&|state| state == State::Holding));
        self.needs_attention.set(count(&State::needs_a_person));
    }
}
