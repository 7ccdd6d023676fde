//! The pod cache's store: claims on bundles, and a gauge of the stale ones.

use gatewright_runtime::cache::{Key, Store};
use gatewright_trust::Fingerprint;
use gatewright_trust::plan::{Claim, Demand};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

pub struct PinnedPods {
    pub demand: Demand,
    configured: Option<Fingerprint>,
    pods: Family<[(&'static str, &'static str); 1], Gauge>,
}

impl PinnedPods {
    pub fn new(configured: Option<Fingerprint>, registry: &mut Registry) -> Self {
        let pods = Family::default();
        let help = "Live injected pods, by whether they pin the configured bundle";
        registry.register("gatewright_trust_pods", help, pods.clone());
        Self { demand: Demand::default(), configured, pods }
    }

    fn set(&mut self, key: &Key, claim: Option<Claim>) -> bool {
        let changed = self.demand.set(&key.namespace, &key.name, claim);
        let current = self.configured.as_ref().map_or(0, |configured| self.demand.pods_pinning(configured));
        for (bundle, count) in [("current", current), ("stale", self.demand.pods() - current)] {
            self.pods.get_or_create(&[("bundle", bundle)]).set(i64::try_from(count).unwrap_or(i64::MAX));
        }
        changed
    }
}

impl Store for PinnedPods {
    type Item = Claim;

    fn put(&mut self, key: &Key, claim: Claim) -> bool {
        self.set(key, Some(claim))
    }

    fn remove(&mut self, key: &Key) -> bool {
        self.set(key, None)
    }
}
