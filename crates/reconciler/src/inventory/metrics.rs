//! The inventory's own metrics.

use gatewright_gpu::plan::Summary;
use gatewright_gpu::prerequisites::Missing;
use gatewright_runtime::metrics::{Labelled, register};
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

type PerNode = Labelled<Gauge, 1, String>;

pub struct Metrics {
    devices: PerNode,
    complete: PerNode,
    approved: PerNode,
    not_met: Labelled<Gauge, 1>,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let registry = registry.sub_registry_with_prefix("gatewright_gpu");
        Self {
            devices: register(registry, "devices", "GPUs that the node is known to have"),
            complete: register(
                registry,
                "inventory_complete",
                "Whether a present PCI list names the node's GPUs",
            ),
            approved: register(
                registry,
                "approved",
                "Whether the node is managed and all its GPUs are approved",
            ),
            not_met: register(
                registry,
                "prerequisite_not_met",
                "Whether the inventory lacks something that it needs",
            ),
        }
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
