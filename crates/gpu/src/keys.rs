//! The labels and annotations of the group `gpu.gatewright.dev`.

/// Node label: `true` on a managed node whose GPUs are all approved.
pub const APPROVED: &str = "gpu.gatewright.dev/approved";
/// Node annotation: `<cluster UUID>.<clique id>`.
pub const CLIQUE: &str = "gpu.gatewright.dev/clique";
/// Node label that users set: the default key for whether a node is managed.
pub const ENABLED: &str = "gpu.gatewright.dev/enabled";
/// GPUDevice label: its node's name, shortened if that is too long for a label.
pub const NODE: &str = "gpu.gatewright.dev/node";
/// GPUDevice label: its position among the node's GPUs.
pub const DEVICE_INDEX: &str = "gpu.gatewright.dev/device-index";
/// Pod label: `true` on a pod that got a placement hint. The hint's selector matches it.
pub const PLACED: &str = "gpu.gatewright.dev/placement-hint";
