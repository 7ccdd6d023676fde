//! Nodes with GPUs, as Node Feature Discovery and the GPU Operator leave them.

use serde_json::{Value, json};

/// The `apiVersion` of NodeFeature and NodeFeatureRule.
pub const NFD_API: &str = "nfd.k8s-sigs.io/v1alpha1";
/// The `apiVersion` of `GPUDevice` and `GPUNodeState`.
pub const INVENTORY_API: &str = "gpu.gatewright.dev/v1alpha1";
/// Where the GPU Operator runs.
pub const NAMESPACE: &str = "gpu-operator";
/// The PCI device id of an H100.
pub const H100: &str = "2330";

/// Stand-ins for NFD's two CRDs, which take any spec.
pub fn nfd_crds() -> [Value; 2] {
    [("NodeFeature", "Namespaced"), ("NodeFeatureRule", "Cluster")].map(|(kind, scope)| {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {
                "name": format!("{plural}.nfd.k8s-sigs.io"),
                "annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in"},
            },
            "spec": {
                "group": "nfd.k8s-sigs.io",
                "scope": scope,
                "names": {"kind": kind, "plural": plural},
                "versions": [{"name": "v1alpha1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
            },
        })
    })
}

/// A node that GPU Feature Discovery has labelled as having this many H100s.
pub fn node(name: &str, gpus: usize) -> Value {
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": {
        "nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3",
        "nvidia.com/gpu.count": gpus.to_string(),
        "nvidia.com/gpu.memory": "81559",
    }}})
}

/// The NFD worker's object for a node with a GPU of each PCI device id, each behind an NVIDIA bridge.
pub fn node_feature(node: &str, devices: &[&str]) -> Value {
    let function = |class: &str, device: &str| json!({"attributes": {"vendor": "10de", "class": class, "device": device}});
    let elements: Vec<Value> =
        devices.iter().flat_map(|device| [function("0604", "22b1"), function("0302", device)]).collect();
    // A longer name is no label value.
    let labels = (node.len() <= 63).then(|| json!({"nfd.node.kubernetes.io/node-name": node}));
    json!({
        "apiVersion": NFD_API,
        "kind": "NodeFeature",
        "metadata": {"name": node, "namespace": NAMESPACE, "labels": labels},
        "spec": {"features": {"instances": {"pci.device": {"elements": elements}}}},
    })
}
