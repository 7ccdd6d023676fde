//! The keys that the operator keeps on nodes, and on its pods and ConfigMaps.
//!
//! Each follows a group's prefix. Those that end in `_` are followed by the name of a NodeWright or Skyhook.
//! A key that is lost or misspelt makes the operator run packages again, so they are defined only here.

/// Annotation: what has run on the node, as the JSON of a [`crate::status::NodeState`].
pub const STATE: &str = "nodeState_";
/// Label and annotation: the status of the object's rollout on the node.
pub const STATUS: &str = "status_";
/// Annotation: the version of the operator that wrote the state.
pub const VERSION: &str = "version_";
/// Every annotation that belongs to one object, in both groups.
pub const ANNOTATIONS: [&str; 5] = [STATE, STATUS, VERSION, "cordon_", "drainStart_"];
/// Annotation of the new group only: why a drain waits. It is the longest key, so it limits names.
pub const DRAIN_BLOCKED: &str = "drainBlocked_";
/// The endings of the node's condition types, after the prefix and the object's name.
pub const CONDITIONS: [&str; 2] = ["/NotReady", "/Erroring"];
/// Label that users set: with `true`, no object of the group starts work on the node.
pub const IGNORE: &str = "ignore";
/// Annotation, followed by a taint's key: the operator has tainted the node once, and will not again.
pub const AUTO_TAINT: &str = "autoTaint_";
/// The value of the taint, keyed by the group's name, that keeps workloads off an unfinished node.
pub const RUNTIME_REQUIRED: &str = "runtime-required";
/// Label of a package's pod or ConfigMap: the name of its object.
pub const NAME: &str = "name";
/// Label of a node's ConfigMap: the name of its object.
pub const NODE_META: &str = "skyhook-node-meta";

/// Whether the legacy operator writes or reads `key`, which is given without the prefix.
pub fn is_operator_key(key: &str) -> bool {
    ANNOTATIONS.iter().chain(&[AUTO_TAINT]).any(|start| key.starts_with(start))
        || [IGNORE, NAME, NODE_META, "package", "interrupt"].contains(&key)
}
