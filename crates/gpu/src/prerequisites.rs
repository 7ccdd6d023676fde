//! What the inventory needs in the cluster, and the NodeFeatureRule that it keeps there.

use gatewright_k8s::{Event, Metadata, Plan, Resource, Step, Write};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::features::{GPU_CLASSES, NVIDIA};

/// Tells NFD which node labels to derive from a node's features.
pub const RULE: Resource = Resource::new("nfd.k8s-sigs.io/v1alpha1", "NodeFeatureRule", "nodefeaturerules");
/// The only NodeFeatureRule that the inventory writes.
pub const RULE_NAME: &str = "gatewright-gpu";
/// The type of a condition and the reason of an event.
pub(crate) const NOT_MET: &str = "PrerequisiteNotMet";

/// A prerequisite that the cluster lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Missing {
    /// NodeFeatures are not served.
    Nfd,
    /// The kind GPUDevice or GPUNodeState is not served.
    Crds,
}

impl Missing {
    /// Each has a metric series, even while it is not missing.
    pub const ALL: [Self; 2] = [Self::Nfd, Self::Crds];

    /// A condition's reason, and the value of a metric label.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Nfd => "NodeFeatureDiscoveryMissing",
            Self::Crds => "InventoryCRDsMissing",
        }
    }

    pub(crate) fn message(self) -> &'static str {
        match self {
            Self::Nfd => {
                "Node Feature Discovery is not installed, so GPUs cannot be counted. \
                 Install it, or the GPU Operator; the inventory then starts by itself"
            }
            Self::Crds => {
                "The inventory's CRDs are not installed. \
                 Run `gatewright crds gpu | kubectl apply -f -`; the inventory then starts by itself"
            }
        }
    }
}

/// Our NodeFeatureRule, as stored.
#[derive(Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Rule {
    #[serde(deserialize_with = "Metadata::without_managed_fields")]
    metadata: Metadata,
    spec: Value,
}

/// What the cache knows of our NodeFeatureRule.
#[derive(Clone, Copy)]
pub enum RuleState<'a> {
    /// Its kind is not served, or has not been read yet.
    Unavailable,
    /// It must be created.
    Absent,
    /// Its spec is restored if it was edited.
    Present(&'a Rule),
}

/// Labels for node selectors. None holds a GPU count, which NFD would double if a node had two NodeFeatures.
fn rules() -> Value {
    let gpus = json!({"feature": "pci.device", "matchExpressions": {
        "vendor": {"op": "In", "value": [NVIDIA]},
        "class": {"op": "In", "value": GPU_CLASSES},
    }});
    let driver = json!({"feature": "kernel.loadedmodule", "matchExpressions": {"nvidia": {"op": "Exists"}}});
    json!({"rules": [
        {"name": "gatewright.gpu", "labels": {"gpu.gatewright.dev/present": "true"}, "matchFeatures": [gpus]},
        {
            "name": "gatewright.driver",
            "labels": {"gpu.gatewright.dev/driver-loaded": "true"},
            "matchFeatures": [gpus, driver],
        },
    ]})
}

/// Warns of each missing prerequisite, and creates or restores the rule.
pub fn plan(missing: &[Missing], rule: RuleState) -> Plan {
    let target = RULE.named(RULE_NAME);
    let mut plan = Plan::default();
    plan.ongoing
        .extend(missing.iter().map(|what| Event::warning(target.clone(), "", NOT_MET, what.message())));
    let body = json!({"spec": rules()});
    let (write, message) = match rule {
        RuleState::Absent => (Write::create(target.clone(), body), "Created the rule that labels GPU nodes"),
        RuleState::Present(rule) if rule.spec != body["spec"] => (
            Write::patch(target.clone(), rule.metadata.unchanged(), body),
            "Restored the rule that labels GPU nodes",
        ),
        _ => return plan,
    };
    plan.push(Step::from(write).with_event(Event::normal(target, "", "NodeFeatureRuleApplied", message)));
    plan
}
