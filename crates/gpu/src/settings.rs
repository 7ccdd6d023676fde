//! The `inventory` section of the settings.

use std::time::Duration;

use gatewright_api::GoDuration;
use gatewright_api::setting::{InvalidSetting, require, require_namespaces};
use gatewright_k8s::names::is_label_key;
use gatewright_k8s::{Metadata, quoted};
use serde::Deserialize;

use crate::approval::Approval;
use crate::keys;

/// Read by the reconciler. Call [`InventorySettings::check`] before use.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct InventorySettings {
    /// Whoever can write a NodeFeature in one of these decides which GPUs a node has.
    pub node_feature_namespaces: Vec<String>,
    /// Other nodes are inventoried too, but never approved.
    pub managed_nodes: ManagedNodes,
    pub(crate) device_approval: Approval,
    resync_period: GoDuration,
    /// Decides the Node's clique annotation.
    pub clique_source: CliqueSource,
}

impl Default for InventorySettings {
    fn default() -> Self {
        Self {
            node_feature_namespaces: vec!["gpu-operator".to_owned(), "node-feature-discovery".to_owned()],
            managed_nodes: ManagedNodes::default(),
            device_approval: Approval::default(),
            resync_period: Duration::from_mins(5).into(),
            clique_source: CliqueSource::default(),
        }
    }
}

impl InventorySettings {
    /// Refuses a value that cannot work.
    pub fn check(&self) -> Result<(), InvalidSetting> {
        let (namespaces, setting) = (&self.node_feature_namespaces, "inventory.nodeFeatureNamespaces");
        require(!namespaces.is_empty(), setting, "name the namespace that Node Feature Discovery runs in")?;
        require_namespaces(namespaces, setting)?;
        let (key, setting) = (self.managed_nodes.label_key(), "inventory.managedNodes.labelKey");
        require_label_key(key, setting, keys::ENABLED)?;
        require(key != keys::APPROVED, setting, "the inventory writes this label itself; choose another")?;
        let is_usable = self.resync().is_none_or(|period| period.as_secs() >= 1);
        require(is_usable, "inventory.resyncPeriod", "use at least 1s, or 0s for never")?;
        self.device_approval
            .check()
            .map_err(|problem| InvalidSetting::new("inventory.deviceApproval", problem))
    }

    /// How often each node is planned again without a change. `None` is never.
    pub fn resync(&self) -> Option<Duration> {
        Some(*self.resync_period).filter(|period| !period.is_zero())
    }
}

/// Where a node's NVLink clique is read from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum CliqueSource {
    /// GFD's label `nvidia.com/gpu.clique`.
    #[default]
    Label,
    /// `nvidia-smi -q`, run in the device plugin's pod.
    Exec,
    /// Nowhere, and the annotation is removed.
    None,
}

/// Which nodes can be approved. A node opts in or out with a label.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ManagedNodes {
    label_key: String,
    enabled_by_default: bool,
}

impl Default for ManagedNodes {
    fn default() -> Self {
        Self { label_key: keys::ENABLED.to_owned(), enabled_by_default: true }
    }
}

impl ManagedNodes {
    pub(crate) fn label_key(&self) -> &str {
        or_default(&self.label_key, keys::ENABLED)
    }

    pub(crate) fn includes(&self, node: &Metadata) -> bool {
        node.label(self.label_key())
            .map_or(self.enabled_by_default, |value| !value.eq_ignore_ascii_case("false"))
    }
}

/// A blank key means the default one.
pub(crate) fn or_default<'a>(key: &'a str, default: &'a str) -> &'a str {
    Some(key.trim()).filter(|key| !key.is_empty()).unwrap_or(default)
}

pub(crate) fn require_label_key(key: &str, setting: &str, example: &str) -> Result<(), InvalidSetting> {
    require(is_label_key(key), setting, format!("{} is not a label key, such as {example}", quoted(key)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_that_cannot_work_is_refused_with_its_cause() {
        for (settings, cause) in [
            (json!({"nodeFeatureNamespaces": []}), "name the namespace"),
            (json!({"nodeFeatureNamespaces": ["*"]}), "not the name of a namespace"),
            (json!({"managedNodes": {"labelKey": "a b"}}), "not a label key"),
            (json!({"managedNodes": {"labelKey": keys::APPROVED}}), "writes this label itself"),
            (json!({"resyncPeriod": "-1m"}), "cannot be negative"),
            (json!({"resyncPeriod": "5ms"}), "at least 1s"),
            (json!({"cliqueSource": "smi"}), "unknown variant"),
        ] {
            let error = InventorySettings::deserialize(&settings)
                .map_or_else(|error| error.to_string(), |it| it.check().unwrap_err().to_string());
            assert!(error.contains(cause), "{settings}: {error}");
        }
    }

    #[test]
    fn only_false_opts_a_labelled_node_out() {
        let managed = ManagedNodes::deserialize(json!({"labelKey": " ", "enabledByDefault": false})).unwrap();
        for (value, expected) in [(None, false), (Some("FALSE"), false), (Some("no"), true), (Some(""), true)]
        {
            let labels =
                value.map(|value| (keys::ENABLED.to_owned(), value.to_owned())).into_iter().collect();
            assert_eq!(managed.includes(&Metadata { labels, ..Metadata::default() }), expected, "{value:?}");
        }
    }
}
