//! The two kinds of the group `gpu.gatewright.dev`.
//!
//! An absent value is written as `null`, so a whole status also serves as the merge patch that sets it.

use gatewright_api::crd::{definition, structural};
use gatewright_k8s::{Condition, Metadata, Resource};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::features::PciIds;
use crate::naming;

pub const DEVICE: Resource = Resource::new("gpu.gatewright.dev/v1alpha1", "GPUDevice", "gpudevices");
pub const NODE_STATE: Resource =
    Resource::new("gpu.gatewright.dev/v1alpha1", "GPUNodeState", "gpunodestates");

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Device {
    #[serde(deserialize_with = "Metadata::without_managed_fields")]
    pub metadata: Metadata,
    pub spec: DeviceSpec,
    pub status: DeviceStatus,
}

impl Device {
    /// Whether a GPUDevice of this name is one of the node's. It needs no more than the name.
    pub fn is_named_after(name: &str, node: &str) -> bool {
        naming::stem_of_device(name) == Some(&naming::stem(node))
    }

    /// The node that the name belongs to. Status and owner only help where the name had to be shortened.
    pub fn node(&self) -> &str {
        let stem = naming::stem_of_device(&self.metadata.name);
        let claims =
            [Some(self.status.node_name.as_str()), self.metadata.owner("Node").map(|node| &*node.name)];
        let fits = |node: &&str| !node.is_empty() && stem.is_none_or(|stem| stem == naming::stem(node));
        claims.into_iter().flatten().find(fits).or(stem).unwrap_or_default()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DeviceSpec {
    /// Approves this GPU in the mode Manual. It is withdrawn when the node's set of GPUs changes.
    pub approved: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct DeviceStatus {
    pub node_name: String,
    /// The position among the node's GPUs, in PCI address order. It names a slot, not a board.
    pub index: usize,
    pub managed: bool,
    /// Whether the node is managed and the approval mode accepts this GPU.
    pub approved: bool,
    pub hardware: Hardware,
}

/// Product, memory and MIG support are known only where all of a node's GPUs are of one model.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Hardware {
    pub pci: PciIds,
    pub product: Option<String>,
    #[serde(rename = "memoryMiB")]
    pub memory_mib: Option<u64>,
    pub mig_capable: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct NodeState {
    #[serde(deserialize_with = "Metadata::without_managed_fields")]
    pub metadata: Metadata,
    pub spec: NodeStateSpec,
    pub status: NodeStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeStateSpec {
    pub node_name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeStatus {
    /// The GPUs of the last PCI list that was seen, in order. Absent until there has been one.
    pub gpus: Option<Vec<PciIds>>,
    /// The length of that list.
    pub gpu_count: Option<u32>,
    /// The model, if all GPUs are of one.
    pub product: Option<String>,
    pub driver_version: Option<String>,
    /// The NVLink clique, as the cluster UUID, a dot and the clique id.
    pub clique: Option<String>,
    pub mig: Option<Mig>,
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

/// Totals for the whole node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Mig {
    pub capable: bool,
    pub strategy: MigStrategy,
    pub types: Vec<MigType>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum MigStrategy {
    #[default]
    None,
    Single,
    Mixed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MigType {
    pub name: String,
    pub count: u32,
}

const AGE: (&str, &str, &str) = ("Age", "date", ".metadata.creationTimestamp");

const DEVICE_COLUMNS: [(&str, &str, &str); 8] = [
    ("Node", "string", ".status.nodeName"),
    ("Index", "integer", ".status.index"),
    ("Device", "string", ".status.hardware.pci.device"),
    ("Product", "string", ".status.hardware.product"),
    ("MiB", "integer", ".status.hardware.memoryMiB"),
    ("Managed", "boolean", ".status.managed"),
    ("Approved", "boolean", ".status.approved"),
    AGE,
];

const STATE_COLUMNS: [(&str, &str, &str); 7] = [
    ("GPUs", "integer", ".status.gpuCount"),
    ("Product", "string", ".status.product"),
    ("Driver", "string", ".status.driverVersion"),
    ("Complete", "string", r#".status.conditions[?(@.type=="InventoryComplete")].status"#),
    ("Approved", "string", r#".status.conditions[?(@.type=="Approved")].status"#),
    ("Clique", "string", ".status.clique"),
    AGE,
];

pub fn crds() -> Vec<Value> {
    let mut device = crd::<DeviceSpec, DeviceStatus>(DEVICE, "One NVIDIA GPU of a node.", &DEVICE_COLUMNS);
    device["spec"]["names"]["shortNames"] = json!(["gpudev"]);
    device["spec"]["versions"][0]["selectableFields"] = json!([{"jsonPath": ".status.nodeName"}]);
    let about = "The GPUs of the node of the same name.";
    vec![device, crd::<NodeStateSpec, NodeStatus>(NODE_STATE, about, &STATE_COLUMNS)]
}

fn crd<Spec: JsonSchema, Status: JsonSchema>(
    resource: Resource,
    description: &str,
    columns: &[(&str, &str, &str)],
) -> Value {
    let mut schema = json!({"type": "object", "description": description, "properties": {
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        "metadata": {"type": "object"},
        "spec": structural::<Spec>(),
        "status": structural::<Status>(),
    }});
    remove_defaults(&mut schema);
    let mut crd = definition(resource, &schema, columns);
    crd["spec"]["names"]["categories"] = json!(["gpu"]);
    crd
}

/// The types' defaults only make reading tolerant. In the schema they would turn unknown into zero.
fn remove_defaults(schema: &mut Value) {
    if let Value::Object(keywords) = schema {
        keywords.remove("default");
        keywords.values_mut().for_each(remove_defaults);
    }
}
