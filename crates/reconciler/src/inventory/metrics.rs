//! The inventory's own metrics.

use gatewright_gpu::plan::Summary;
use gatewright_gpu::prerequisites::Missing;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

type PerNode = Family<[(&'static str, String); 1], Gauge>;

#[derive(Default)]
pub struct Metrics {
    devices: PerNode,
    complete: PerNode,
    approved: PerNode,
    not_met: Family<[(&'static str, &'static str); 1], Gauge>,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        for (name, help, family) in [
            ("gatewright_gpu_devices", "GPUs that the node is known to have", &metrics.devices),
            (
                "gatewright_gpu_inventory_complete",
                "Whether a present PCI list names the node's GPUs",
                &metrics.complete,
            ),
            (
                "gatewright_gpu_approved",
                "Whether the node is managed and all its GPUs are approved",
                &metrics.approved,
            ),
        ] {
            registry.register(name, help, family.clone());
        }
        let help = "Whether the inventory lacks something that it needs";
        registry.register("gatewright_gpu_prerequisite_not_met", help, metrics.not_met.clone());
        metrics
    }

    pub fn show_missing(&self, missing: &[Missing]) {
        for what in Missing::ALL {
            self.not_met.get_or_create(&[("reason", what.reason())]).set(missing.contains(&what).into());
        }
    }

    /// What is not known has no series.
    pub fn show_node(&self, node: &str, summary: Option<Summary>) {
        let labels = [("node", node.to_owned())];
        for (family, value) in [
            (&self.devices, summary.and_then(|summary| summary.devices?.try_into().ok())),
            (&self.complete, summary.map(|summary| summary.is_complete.into())),
            (&self.approved, summary.map(|summary| summary.is_approved.into())),
        ] {
            if let Some(value) = value {
                family.get_or_create(&labels).set(value);
            } else {
                family.remove(&labels);
            }
        }
    }
}
