//! Where the migration stands, as metrics.

use gatewright_api::Mode;
use gatewright_migration::{Migration, State};
use gatewright_runtime::metrics::{Labelled, register};
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use strum::VariantArray;

pub(super) struct Metrics {
    mode: Labelled<Gauge, 1, String>,
    objects: Labelled<Gauge, 1>,
    holds: Gauge,
    needs_attention: Gauge,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let registry = registry.sub_registry_with_prefix("gatewright_migration");
        Self {
            mode: register(registry, "mode", "Which of NVIDIA's operators runs"),
            objects: register(registry, "objects", "Objects in each state of the migration"),
            holds: register(registry, "holds", "Skyhooks that keep every object from being migrated"),
            needs_attention: register(registry, "needs_attention", "Objects that wait for a person"),
        }
    }

    pub fn set_mode(&self, present: Mode) {
        for &mode in Mode::VARIANTS {
            self.mode.get_or_create(&[("mode", mode.to_string())]).set((mode == present).into());
        }
    }

    /// An unreadable object stops the whole migration until a person repairs it.
    pub fn set_blocked(&self) {
        self.needs_attention.set(self.needs_attention.get().max(1));
    }

    pub fn set(&self, migration: &Migration) {
        let count = |test: &dyn Fn(State) -> bool| {
            migration.statuses.iter().map(|it| i64::from(test(it.state))).sum()
        };
        for &state in State::VARIANTS {
            self.objects.get_or_create(&[("state", state.into())]).set(count(&|it| it == state));
        }
        // While the old operator runs, an unfinished Skyhook has another state and is not counted.
        self.holds.set(count(&|state| state == State::Holding));
        self.needs_attention.set(count(&State::needs_attention));
    }
}
