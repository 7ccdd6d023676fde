//! The `spec` of a NodeWright or Skyhook. Doc comments on fields become the CRD's descriptions.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{List, Map, Package, Section, Selector, Text, Toleration};

/// Which packages run on which nodes, and how fast.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"), expecting = "an object")]
pub struct Spec<'a> {
    /// Run one package at a time on each node.
    #[schemars(extend("default" = false))]
    serial: Option<bool>,
    /// Keep the runtime-required taint on a node until these packages are done.
    #[schemars(extend("default" = false))]
    pub runtime_required: Option<bool>,
    /// Put the runtime-required taint on nodes that join.
    #[schemars(extend("default" = false))]
    pub auto_taint_new_nodes: Option<bool>,
    /// Leave a node cordoned once its runtime-required packages are done.
    #[schemars(extend("default" = false))]
    pub runtime_required_cordon_after: Option<bool>,
    /// Objects with lower numbers run first.
    #[schemars(range(min = 1), extend("default" = 200))]
    priority: Option<i64>,
    /// Whether the next priority waits for this node or for all nodes.
    #[schemars(extend("default" = "node", "enum" = ["all", "node"]))]
    sequencing: Text<'a>,
    /// The nodes to work on. Absent or empty selects every node.
    node_selectors: Section<Selector<'a>>,
    /// Pods that must finish before their node is interrupted.
    pub pod_non_interrupt_labels: Section<Selector<'a>>,
    /// The DeploymentPolicy, of the same API group, that paces the rollout.
    pub deployment_policy: Text<'a>,
    deployment_policy_options: Section<PolicyOptions>,
    interruption_budget: Section<InterruptionBudget>,
    /// How a node is drained before an interrupt.
    pub drain_config: Section<DrainConfig<'a>>,
    /// Tolerations for the package pods.
    pub additional_tolerations: List<Toleration<'a>>,
    /// The packages, by name.
    pub packages: Map<'a, Package<'a>>,
}

impl<'a> Spec<'a> {
    /// An absent selector is the empty one, which selects every node.
    pub fn node_selector(&self) -> &Selector<'a> {
        self.node_selectors.as_ref().unwrap_or(Selector::everything())
    }

    /// `interruptionBudget`, with neither field set if it is absent.
    pub fn budget(&self) -> InterruptionBudget {
        self.interruption_budget.unwrap_or_default()
    }
}

/// Overrides for the DeploymentPolicy.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct PolicyOptions {
    /// Start the next rollout from the first batch size again.
    #[schemars(extend("default" = true))]
    reset_batch_state_on_completion: Option<bool>,
}

/// How many nodes may be worked on at once: a percentage or a count.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct InterruptionBudget {
    /// A percentage of the selected nodes, rounded down, but at least one node.
    #[schemars(range(min = 0, max = 100), extend("nullable" = true))]
    pub percent: Option<i64>,
    /// A number of nodes. It cannot be combined with percent.
    #[schemars(range(min = 0), extend("nullable" = true))]
    pub count: Option<i64>,
}

impl InterruptionBudget {
    /// Whether either field is present. Zero counts as present.
    pub fn is_set(self) -> bool {
        self.percent.is_some() || self.count.is_some()
    }
}

/// Options like those of `kubectl drain`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct DrainConfig<'a> {
    #[schemars(extend("default" = false, "nullable" = true))]
    disable_eviction: Option<bool>,
    #[schemars(extend("default" = true, "nullable" = true))]
    delete_empty_dir_data: Option<bool>,
    #[schemars(extend("default" = true, "nullable" = true))]
    force: Option<bool>,
    #[schemars(extend("default" = true, "nullable" = true))]
    ignore_daemon_sets: Option<bool>,
    /// How long to wait for a node to drain, such as 10m.
    #[schemars(extend("nullable" = true))]
    pub timeout: Option<Text<'a>>,
    /// How long each drained pod gets to stop, such as 30s.
    #[schemars(extend("nullable" = true))]
    pub grace_period: Option<Text<'a>>,
}
