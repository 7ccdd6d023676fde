//! Soft placement preferences for GPU pods that have none of their own.

use std::collections::BTreeMap;

use gatewright_api::setting::InvalidSetting;
use gatewright_api::{Quantity, QuantityText, Text};
use gatewright_k8s::PatchText;
use json_patch::jsonptr::Token;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::keys;
use crate::settings::{or_default, require_label_key};

const ZONE: &str = "topology.kubernetes.io/zone";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
enum Strategy {
    #[default]
    Spread,
    BinPack,
}

/// The `placement` section of the settings.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct PlacementSettings {
    enabled: bool,
    strategy: Strategy,
    /// Blank means the zone.
    topology_key: String,
}

impl PlacementSettings {
    /// Refuses a value that cannot work.
    pub fn check(&self) -> Result<(), InvalidSetting> {
        require_label_key(or_default(&self.topology_key, ZONE), "placement.topologyKey", ZONE)
    }

    /// `None` when hints are off.
    pub fn placement(&self) -> Option<Placement> {
        // This matches only the pod's own namespace, since a quota can refuse affinity across namespaces.
        let peers = json!({"matchLabels": {keys::PLACED: "true"}});
        let topology_key = or_default(&self.topology_key, ZONE);
        let (path, hint) = match self.strategy {
            Strategy::Spread => (
                "/spec/topologySpreadConstraints",
                json!([{
                    "maxSkew": 1,
                    "topologyKey": topology_key,
                    "whenUnsatisfiable": "ScheduleAnyway",
                    "labelSelector": peers,
                }]),
            ),
            Strategy::BinPack => (
                "/spec/affinity",
                json!({"podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{
                    "weight": 100,
                    "podAffinityTerm": {"topologyKey": topology_key, "labelSelector": peers},
                }]}}),
            ),
        };
        self.enabled.then_some(Placement { path, hint })
    }
}

/// The hint that the webhook adds to every GPU pod, built once.
#[derive(Clone, Debug)]
pub struct Placement {
    path: &'static str,
    hint: Value,
}

impl Placement {
    /// The patch for a pod that is being created. It is empty for a pod that cannot be read.
    pub fn review(&self, pod_json: &str) -> PatchText {
        let mut patch = PatchText::default();
        let Ok(Pod { metadata, spec }) = serde_json::from_str(pod_json) else { return patch };
        if !spec.requests_gpus() || spec.has_placement_rules() {
            return patch;
        }
        let labels = || json!({keys::PLACED: "true"});
        match metadata {
            None => patch.add("/metadata", &json!({"labels": labels()})),
            Some(PodMetadata { labels: None }) => patch.add("/metadata/labels", &labels()),
            Some(_) => {
                patch.add(format_args!("/metadata/labels/{}", Token::new(keys::PLACED).encoded()), "true");
            }
        }
        patch.add(self.path, &self.hint);
        patch
    }
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Pod<'a> {
    metadata: Option<PodMetadata>,
    spec: PodSpec<'a>,
}

#[derive(Deserialize)]
struct IgnoredObject {}

#[derive(Deserialize)]
struct PodMetadata {
    labels: Option<IgnoredObject>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct PodSpec<'a> {
    containers: Option<Vec<Container<'a>>>,
    init_containers: Option<Vec<Container<'a>>>,
    node_name: Option<Text<'a>>,
    node_selector: Value,
    affinity: Value,
    topology_spread_constraints: Value,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Container<'a> {
    resources: Option<Resources<'a>>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Resources<'a> {
    limits: Option<BTreeMap<Text<'a>, QuantityText<'a>>>,
    requests: Option<BTreeMap<Text<'a>, QuantityText<'a>>>,
}

impl PodSpec<'_> {
    fn requests_gpus(&self) -> bool {
        let containers = self.containers.iter().chain(&self.init_containers).flatten();
        let resources = containers.filter_map(|container| container.resources.as_ref());
        resources.flat_map(|resources| resources.limits.iter().chain(&resources.requests)).flatten().any(
            |(name, amount)| {
                ["nvidia.com/gpu", "nvidia.com/mig-"].iter().any(|prefix| name.starts_with(prefix))
                    && amount.value().is_ok_and(|amount| amount > Quantity::ZERO)
            },
        )
    }

    fn has_placement_rules(&self) -> bool {
        self.node_name.as_ref().is_some_and(|name| !name.is_empty())
            || ![&self.node_selector, &self.affinity, &self.topology_spread_constraints]
                .into_iter()
                .all(is_blank)
    }
}

/// Charts often render `affinity: {}`, or empty parts within it.
fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_blank),
        _ => false,
    }
}

#[cfg(test)]
mod tests;
