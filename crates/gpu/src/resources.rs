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

/// One for each GPU, named `<node>-<index>-<vendor>-<device>`.
pub const DEVICE: Resource = Resource::new("gpu.gatewright.dev/v1alpha1", "GPUDevice", "gpudevices");
/// One for each GPU node, with the node's name.
pub const NODE_STATE: Resource =
    Resource::new("gpu.gatewright.dev/v1alpha1", "GPUNodeState", "gpunodestates");

/// A GPUDevice, as stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Device {
    #[serde(deserialize_with = "Metadata::without_managed_fields")]
    pub(crate) metadata: Metadata,
    pub(crate) spec: DeviceSpec,
    pub(crate) status: DeviceStatus,
}

impl Device {
    /// Whether the GPUDevice `name` belongs to `node`. This works for a device that cannot be decoded.
    pub fn is_named_after(name: &str, node: &str) -> bool {
        naming::prefix_of_device(name) == Some(&naming::device_prefix(node))
    }

    /// The node in the device's name. Where that was shortened, the status or the owner gives it in full.
    pub fn node(&self) -> &str {
        let prefix = naming::prefix_of_device(&self.metadata.name);
        let candidates =
            [Some(self.status.node_name.as_str()), self.metadata.owner("Node").map(|node| &*node.name)];
        let fits =
            |node: &&str| !node.is_empty() && prefix.is_none_or(|it| it == naming::device_prefix(node));
        candidates.into_iter().flatten().find(fits).or(prefix).unwrap_or_default()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct DeviceSpec {
    /// Approves this GPU when inventory.deviceApproval.mode is Manual. Reset when the node's GPUs change.
    pub approved: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct DeviceStatus {
    /// The node that has this GPU.
    pub node_name: String,
    /// The position among the node's GPUs in PCI address order, from 0. It is not tied to one physical board.
    pub index: usize,
    /// Whether inventory.managedNodes includes the node. If not, its GPUs are never approved.
    pub managed: bool,
    /// Whether the node is managed and the approval mode accepts this GPU.
    pub approved: bool,
    pub hardware: Hardware,
}

/// Product, memory and MIG support are known only where all of a node's GPUs are of one model.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Hardware {
    pub pci: PciIds,
    /// The model, as in the node label nvidia.com/gpu.product without a MIG or SHARED suffix.
    pub product: Option<String>,
    /// The memory of the whole GPU, never that of a MIG slice.
    #[serde(rename = "memoryMiB")]
    pub memory_mib: Option<u64>,
    /// Whether the GPU supports Multi-Instance GPU (MIG).
    pub mig_capable: Option<bool>,
}

/// A GPUNodeState, as stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct NodeState {
    #[serde(deserialize_with = "Metadata::without_managed_fields")]
    pub(crate) metadata: Metadata,
    /// Restored if it is edited.
    pub spec: NodeStateSpec,
    /// Keeps the last known values while NFD or GFD publishes none.
    pub status: NodeStatus,
}

/// Set by Gatewright. There is nothing to configure.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeStateSpec {
    /// The node that this object describes.
    pub node_name: String,
}

/// What Node Feature Discovery and GPU Feature Discovery last reported about the node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeStatus {
    /// The GPUs of the last PCI list that was seen, in order. Absent until there has been one.
    pub(crate) gpus: Option<Vec<PciIds>>,
    /// The number of entries in gpus. Absent means unknown, not zero.
    pub gpu_count: Option<u32>,
    /// The model, if all of the node's GPUs are the same one.
    pub(crate) product: Option<String>,
    /// The last known version of the NVIDIA driver.
    pub(crate) driver_version: Option<String>,
    /// The NVLink clique, as the cluster UUID, a dot and the clique id.
    pub(crate) clique: Option<String>,
    pub(crate) mig: Option<Mig>,
    /// Whether the node's GPUs are known (type `InventoryComplete`) and all approved (type `Approved`).
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub(crate) conditions: Vec<Condition>,
}

/// Multi-Instance GPU (MIG) support and slices, for the whole node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Mig {
    /// Whether the node's GPUs support MIG.
    pub capable: bool,
    /// How the device plugin offers slices, as in the node label nvidia.com/mig.strategy.
    pub strategy: MigStrategy,
    /// The slices that exist, by profile.
    pub types: Vec<MigType>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) enum MigStrategy {
    #[default]
    None,
    Single,
    Mixed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct MigType {
    /// The profile, such as 1g.10gb.
    pub name: String,
    /// How many slices of this profile the node has.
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

/// The CRDs of GPUDevice and GPUNodeState.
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

/// The types' defaults are only for decoding. In a CRD, the API server would store zero for an unknown value.
fn remove_defaults(schema: &mut Value) {
    if let Value::Object(keywords) = schema {
        keywords.remove("default");
        keywords.values_mut().for_each(remove_defaults);
    }
}
