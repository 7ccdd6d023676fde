//! The `inventory` section of the settings.

use gatewright_api::GoDuration;
use gatewright_k8s::names::{is_dns_label, is_label_key};
use gatewright_k8s::quoted;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use crate::{Approval, Metadata, keys};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct InventorySettings {
    /// Whoever can write a NodeFeature in one of these decides which GPUs a node has.
    #[serde(deserialize_with = "namespaces")]
    pub node_feature_namespaces: Vec<String>,
    pub managed_nodes: ManagedNodes,
    pub device_approval: Approval,
    /// Zero is never.
    #[serde(deserialize_with = "period")]
    pub resync_period: GoDuration,
    pub clique_source: CliqueSource,
}

impl Default for InventorySettings {
    fn default() -> Self {
        Self {
            node_feature_namespaces: vec!["gpu-operator".to_owned(), "node-feature-discovery".to_owned()],
            managed_nodes: ManagedNodes::default(),
            device_approval: Approval::default(),
            resync_period: GoDuration::from_secs(300),
            clique_source: CliqueSource::default(),
        }
    }
}

impl InventorySettings {
    pub fn resync(&self) -> Option<std::time::Duration> {
        Some(self.resync_period.to_std()).filter(|period| !period.is_zero())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum CliqueSource {
    #[default]
    Label,
    Exec,
    None,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ManagedNodes {
    #[serde(deserialize_with = "managed_key")]
    pub label_key: String,
    pub enabled_by_default: bool,
}

impl Default for ManagedNodes {
    fn default() -> Self {
        Self { label_key: keys::ENABLED.to_owned(), enabled_by_default: true }
    }
}

impl ManagedNodes {
    pub fn includes(&self, node: &Metadata) -> bool {
        node.label(&self.label_key)
            .map_or(self.enabled_by_default, |value| !value.eq_ignore_ascii_case("false"))
    }
}

/// A label key, or `default` for a blank one.
pub(crate) fn label_key<'de, D: Deserializer<'de>>(input: D, default: &str) -> Result<String, D::Error> {
    match Option::<String>::deserialize(input)?.as_deref().map_or("", str::trim) {
        "" => Ok(default.to_owned()),
        key if is_label_key(key) => Ok(key.to_owned()),
        key => Err(D::Error::custom(format!("{} is not a label key, such as {default}", quoted(key)))),
    }
}

fn managed_key<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let key = label_key(input, keys::ENABLED)?;
    if key == keys::APPROVED {
        return Err(D::Error::custom("the inventory writes this label itself; choose another"));
    }
    Ok(key)
}

fn namespaces<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let namespaces = Vec::<String>::deserialize(input)?;
    if let Some(name) = namespaces.iter().find(|name| !is_dns_label(name)) {
        return Err(D::Error::custom(format!("{} is not the name of a namespace", quoted(name))));
    }
    if namespaces.is_empty() {
        return Err(D::Error::custom("name the namespace that Node Feature Discovery runs in"));
    }
    Ok(namespaces)
}

fn period<'de, D: Deserializer<'de>>(input: D) -> Result<GoDuration, D::Error> {
    let period = GoDuration::deserialize(input)?;
    if period.nanos() != 0 && period < GoDuration::from_secs(1) {
        return Err(D::Error::custom("use at least 1s, or 0s for never"));
    }
    Ok(period)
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
            (json!({"resyncPeriod": "-1m"}), "at least 1s"),
            (json!({"resyncPeriod": "5ms"}), "at least 1s"),
            (json!({"cliqueSource": "smi"}), "unknown variant"),
        ] {
            let error = InventorySettings::deserialize(&settings).unwrap_err().to_string();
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
