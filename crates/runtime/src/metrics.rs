//! Declaring Prometheus metrics.

use prometheus_client::metrics::family::Family;
use prometheus_client::registry::{Metric, Registry};

/// A metric with `N` labels. Their values come from a closed set, unless `V` is `String`.
pub type Labelled<M, const N: usize, V = &'static str> = Family<[(&'static str, V); N], M>;

/// A new metric that `registry` reports. A counter's name gets `_total` added.
pub fn register<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

/// A count, as a gauge takes it.
pub fn gauge_value(count: usize) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}
