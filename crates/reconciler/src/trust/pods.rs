//! The pod cache's store: the bundles that pods pin, and a gauge of the stale ones.

use gatewright_cluster::cache::Store;
use gatewright_k8s::ObjectRef;
use gatewright_runtime::metrics::{Labelled, gauge_value, register};
use gatewright_trust::Fingerprint;
use gatewright_trust::plan::{PinCounts, PodPin};
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

pub struct PinnedPods {
    pub pin_counts: PinCounts,
    configured: Option<Fingerprint>,
    pods: Labelled<Gauge, 1>,
}

impl PinnedPods {
    pub fn new(configured: Option<Fingerprint>, registry: &mut Registry) -> Self {
        let help = "Live injected pods, by whether they pin the configured bundle";
        let pods = register(registry, "gatewright_trust_pods", help);
        Self { pin_counts: PinCounts::default(), configured, pods }
    }
}

impl Store for PinnedPods {
    type Item = PodPin;

    fn set(&mut self, key: &ObjectRef, pod_pin: Option<PodPin>) -> bool {
        let changed = self.pin_counts.set(&key.namespace, &key.name, pod_pin);
        let current =
            self.configured.as_ref().map_or(0, |configured| self.pin_counts.pods_pinning(configured));
        for (bundle, count) in [("current", current), ("stale", self.pin_counts.pods() - current)] {
            self.pods.get_or_create(&[("bundle", bundle)]).set(gauge_value(count));
        }
        changed
    }
}
