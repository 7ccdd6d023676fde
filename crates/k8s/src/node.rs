//! The parts of a Node that we read.

use serde::{Deserialize, Serialize};

use crate::{Condition, Metadata};

/// A Node. Read as metadata only, it has no taints, conditions or capacity.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Node {
    /// Without its managed fields.
    #[serde(deserialize_with = "Metadata::without_managed_fields")]
    pub metadata: Metadata,
    spec: NodeSpec,
    status: NodeStatus,
}

impl Node {
    /// Its `spec.taints`.
    pub fn taints(&self) -> &[Taint] {
        &self.spec.taints
    }

    /// Its `status.conditions`.
    pub fn conditions(&self) -> &[Condition] {
        &self.status.conditions
    }

    /// Changes with every reboot.
    pub fn boot_id(&self) -> &str {
        &self.status.node_info.boot_id
    }

    /// What the device plugin offers as `nvidia.com/gpu`: whole GPUs, slices or replicas.
    pub fn gpu_capacity(&self) -> Option<u32> {
        self.status.capacity.gpus.as_ref()?.parse().ok()
    }

    /// Drops the labels, annotations and conditions whose key or type is not `wanted`, to save memory.
    pub fn retain(&mut self, wanted: impl Fn(&str) -> bool) {
        self.metadata.labels.retain(|key, _| wanted(key));
        self.metadata.annotations.retain(|key, _| wanted(key));
        self.status.conditions.retain(|condition| wanted(&condition.kind));
        self.status.conditions.shrink_to_fit();
    }

    /// Whether the labels, annotations, spec and status are equal, whatever the `resourceVersion`.
    pub fn has_same_content(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.metadata, &other.metadata);
        (&ours.labels, &ours.annotations, &self.spec, &self.status)
            == (&theirs.labels, &theirs.annotations, &other.spec, &other.status)
    }
}

/// Keeps pods that do not tolerate it off a node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Taint {
    /// Has the syntax of a label key.
    pub key: String,
    /// May be empty.
    pub value: String,
    /// `NoSchedule`, `PreferNoSchedule` or `NoExecute`.
    pub effect: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
struct NodeSpec {
    taints: Vec<Taint>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeStatus {
    conditions: Vec<Condition>,
    node_info: NodeInfo,
    capacity: Capacity,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct NodeInfo {
    #[serde(default, rename = "bootID")]
    boot_id: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Capacity {
    #[serde(rename = "nvidia.com/gpu")]
    gpus: Option<String>,
}
