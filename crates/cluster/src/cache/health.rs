//! The metrics of every cache in this process.

use std::sync::LazyLock;

use gatewright_runtime::metrics::Labelled;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

#[derive(Default)]
struct Families {
    up: Labelled<Gauge, 1>,
    objects: Labelled<Gauge, 1>,
    unreadable: Labelled<Gauge, 1>,
    errors: Labelled<Counter, 1>,
}

static FAMILIES: LazyLock<Families> = LazyLock::new(Families::default);

/// Has `registry` report the health of every cache.
pub fn register_metrics(registry: &mut Registry) {
    let Families { up, objects, unreadable, errors } = &*FAMILIES;
    registry.register("gatewright_cache_up", "1 while the cache follows the API server", up.clone());
    registry.register("gatewright_cache_objects", "Objects in the cache", objects.clone());
    registry.register(
        "gatewright_cache_unreadable_objects",
        "Objects that could not be read",
        unreadable.clone(),
    );
    registry.register("gatewright_cache_errors", "Lists and watches that failed", errors.clone());
}

pub(super) struct Health {
    pub name: &'static str,
    pub up: Gauge,
    pub objects: Gauge,
    pub unreadable: Gauge,
    pub errors: Counter,
}

impl Health {
    pub fn of(name: &'static str) -> Self {
        let labels = [("cache", name)];
        Self {
            name,
            up: FAMILIES.up.get_or_create_owned(&labels),
            objects: FAMILIES.objects.get_or_create_owned(&labels),
            unreadable: FAMILIES.unreadable.get_or_create_owned(&labels),
            errors: FAMILIES.errors.get_or_create_owned(&labels),
        }
    }
}
