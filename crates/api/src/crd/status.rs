//! The schema of `status`. These types only generate the CRD, and nothing is decoded into them.
#![expect(dead_code, clippy::struct_field_names, reason = "these types only spell out a schema")]

use std::collections::BTreeMap;

use gatewright_k8s::Condition;
use schemars::JsonSchema;
use serde_json::json;

use crate::status::NodeState;

/// The progress of the rollout.
#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Status {
    #[schemars(range(min = 0))]
    observed_generation: Option<i64>,
    #[schemars(extend("enum" = ["unknown", "complete", "blocked", "waiting", "disabled", "paused", "in_progress", "erroring"]))]
    status: Option<String>,
    node_state: Option<BTreeMap<String, NodeState>>,
    node_status: Option<BTreeMap<String, String>>,
    node_boot_ids: Option<BTreeMap<String, String>>,
    node_priority: Option<BTreeMap<String, Timestamp>>,
    node_order_offset: Option<i64>,
    /// The configMap keys that changed last, by package.
    config_updates: Option<BTreeMap<String, Vec<String>>>,
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    #[schemars(transform = limit_conditions)]
    conditions: Option<Vec<Condition>>,
    compartment_statuses: Option<BTreeMap<String, CompartmentStatus>>,
    #[schemars(extend("default" = 0))]
    nodes_in_progress: Option<i64>,
    #[schemars(extend("default" = "0/0"))]
    complete_nodes: Option<String>,
    #[schemars(extend("default" = ""))]
    package_list: Option<String>,
}

#[derive(JsonSchema)]
#[schemars(extend("format" = "date-time"))]
struct Timestamp(String);

/// The limits that Kubernetes' own schema puts on a condition.
fn limit_conditions(schema: &mut schemars::Schema) {
    let kind = r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$";
    let limits = json!({
        "type": {"maxLength": 316, "pattern": kind},
        "status": {"enum": ["True", "False", "Unknown"]},
        "reason": {"minLength": 1, "maxLength": 1024, "pattern": "^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$"},
        "message": {"maxLength": 32768},
        "lastTransitionTime": {"format": "date-time"},
        "observedGeneration": {"minimum": 0},
    });
    json_patch::merge(schema.pointer_mut("/items/properties").expect("conditions are inlined"), &limits);
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct CompartmentStatus {
    matched: i64,
    ceiling: i64,
    in_progress: i64,
    completed: i64,
    progress_percent: i64,
    batch_state: Option<BatchState>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
struct BatchState {
    current_batch: Option<i64>,
    consecutive_failures: Option<i64>,
    completed_nodes: Option<i64>,
    failed_nodes: Option<i64>,
    last_batch_size: Option<i64>,
    should_stop: Option<bool>,
    last_batch_failed: Option<bool>,
}
