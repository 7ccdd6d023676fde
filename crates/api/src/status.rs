//! The `status` of a NodeWright or Skyhook, which the operator writes.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

/// What one node has run, by `<package>|<version>`.
pub type NodeState = BTreeMap<String, PackageStatus>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(transform = without_defaults, extend("required" = ["image", "name", "stage", "state", "version"]))]
pub struct PackageStatus {
    pub name: String,
    pub version: String,
    pub image: String,
    #[schemars(extend("enum" = ["apply", "interrupt", "post-interrupt", "config", "uninstall", "uninstall-interrupt", "upgrade"]))]
    pub stage: String,
    #[schemars(extend("enum" = ["complete", "in_progress", "skipped", "erroring", "unknown"]))]
    pub state: String,
    #[serde(rename = "containerSHA")]
    pub container_sha: Option<String>,
    pub restarts: Option<i32>,
    pub interrupt_pending: Option<bool>,
}

/// Lenient decoding must not show in the CRD as defaults for required fields.
fn without_defaults(schema: &mut schemars::Schema) {
    let fields = schema.get_mut("properties").and_then(serde_json::Value::as_object_mut);
    for field in fields.into_iter().flat_map(|fields| fields.values_mut()).filter_map(|v| v.as_object_mut()) {
        field.remove("default");
    }
}

/// The progress of the rollout.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    #[schemars(range(min = 0))]
    pub observed_generation: Option<i64>,
    #[schemars(extend("enum" = ["unknown", "complete", "blocked", "waiting", "disabled", "paused", "in_progress", "erroring"]))]
    pub status: Option<String>,
    pub node_state: Option<BTreeMap<String, NodeState>>,
    pub node_status: Option<BTreeMap<String, String>>,
    pub node_boot_ids: Option<BTreeMap<String, String>>,
    pub node_priority: Option<BTreeMap<String, Timestamp>>,
    pub node_order_offset: Option<i64>,
    /// The configMap keys that changed last, by package.
    pub config_updates: Option<BTreeMap<String, Vec<String>>>,
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Option<Vec<Condition>>,
    pub compartment_statuses: Option<BTreeMap<String, CompartmentStatus>>,
    #[schemars(extend("default" = 0))]
    pub nodes_in_progress: Option<i64>,
    #[schemars(extend("default" = "0/0"))]
    pub complete_nodes: Option<String>,
    #[schemars(extend("default" = ""))]
    pub package_list: Option<String>,
}

#[derive(JsonSchema)]
#[schemars(extend("format" = "date-time"))]
pub struct Timestamp(pub String);

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    #[schemars(
        length(max = 316),
        pattern(r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$")
    )]
    pub kind: String,
    #[schemars(extend("enum" = ["True", "False", "Unknown"]))]
    pub status: String,
    #[schemars(length(min = 1, max = 1024), pattern("^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$"))]
    pub reason: String,
    #[schemars(length(max = 32768))]
    pub message: String,
    pub last_transition_time: Timestamp,
    #[schemars(range(min = 0))]
    pub observed_generation: Option<i64>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CompartmentStatus {
    pub matched: i64,
    pub ceiling: i64,
    pub in_progress: i64,
    pub completed: i64,
    pub progress_percent: i64,
    pub batch_state: Option<BatchState>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BatchState {
    pub current_batch: Option<i64>,
    pub consecutive_failures: Option<i64>,
    pub completed_nodes: Option<i64>,
    pub failed_nodes: Option<i64>,
    pub last_batch_size: Option<i64>,
    pub should_stop: Option<bool>,
    pub last_batch_failed: Option<bool>,
}
