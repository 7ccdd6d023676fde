//! The parts of a Node that decide what the operator would do there.

use std::collections::BTreeMap;

use gatewright_api::{Group, Spec, Toleration};
use gatewright_gpu::NodeGpus;
use gatewright_gpu::resources::NodeState;
use gatewright_policy::Nodes;
use serde::Deserialize;

const CORDON: &str = "node.kubernetes.io/unschedulable";
const GPU_COUNT: &str = "nvidia.com/gpu.count";
const GPU_PRESENT: &str = "nvidia.com/gpu.present";

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Node {
    metadata: Metadata,
    spec: NodeSpec,
    status: NodeStatus,
    #[serde(skip)]
    inventoried_gpus: Option<u32>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct NodeStatus {
    capacity: Capacity,
}

#[derive(Debug, Default, Deserialize)]
struct Capacity {
    #[serde(rename = "nvidia.com/gpu")]
    gpus: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct NodeSpec {
    taints: Vec<Taint>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Taint {
    key: String,
    value: String,
    effect: String,
}

impl Node {
    /// The label index that the rules and the budgets work on.
    pub fn index(nodes: &[Self]) -> Nodes {
        let mut index = Nodes::default();
        for node in nodes {
            index.insert(node.name(), &node.metadata.labels);
        }
        index
    }

    /// The inventory counts whole GPUs of every model, which labels cannot.
    pub fn take_inventory(nodes: &mut [Self], inventory: &[NodeState]) {
        let counts: BTreeMap<_, _> =
            inventory.iter().map(|it| (it.spec.node_name.as_str(), it.status.gpu_count)).collect();
        for node in nodes {
            node.inventoried_gpus = counts.get(node.name()).copied().flatten();
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.metadata.name
    }

    pub(crate) fn label(&self, key: &str) -> Option<&str> {
        self.metadata.labels.get(key).map(String::as_str)
    }

    pub(crate) fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.get(key).map(String::as_str)
    }

    pub(crate) fn gpus(&self) -> NodeGpus {
        let mut gpus = NodeGpus::from_metadata(|key| self.label(key), |key| self.annotation(key));
        // Capacity counts slices and replicas too, so it serves only where no label says better.
        if self.label(GPU_COUNT).is_none() {
            gpus.count = self.status.capacity.gpus.as_deref().and_then(|count| count.parse().ok());
        }
        NodeGpus { count: self.inventoried_gpus.or(gpus.count), ..gpus }
    }

    pub(crate) fn has_uncounted_gpus(&self) -> bool {
        (self.label(GPU_COUNT).is_some() || self.label(GPU_PRESENT) == Some("true"))
            && self.gpus().count.is_none()
    }

    /// The key of a taint that keeps the operator off this node. It heeds every effect, even a preference.
    pub(crate) fn untolerated(&self, spec: &Spec<'_>) -> Option<&str> {
        let is_built_in = |taint: &Taint| {
            let is_runtime_required = taint.value == "runtime-required"
                && [Group::Current, Group::Legacy].iter().any(|group| taint.key == group.name());
            taint.effect == "NoSchedule"
                && (taint.key == CORDON || (is_runtime_required && spec.runtime_required == Some(true)))
        };
        let is_tolerated =
            |taint: &Taint| spec.additional_tolerations.iter().any(|it| taint.is_tolerated_by(it));
        self.spec
            .taints
            .iter()
            .find(|taint| !is_built_in(taint) && !is_tolerated(taint))
            .map(|taint| &*taint.key)
    }
}

impl Taint {
    fn is_tolerated_by(&self, Toleration { key, operator, value, effect, .. }: &Toleration<'_>) -> bool {
        (effect.is_empty() || **effect == self.effect)
            && (key.is_empty() || **key == self.key)
            && match &**operator {
                "" | "Equal" => **value == self.value,
                other => other == "Exists",
            }
    }
}
