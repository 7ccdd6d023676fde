//! The `migration` and `operator` sections of the settings file.

use std::collections::BTreeMap;

use gatewright_api::GoDuration;
use serde::Deserialize;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct MigrationSettings {
    pub enabled: bool,
    /// How long legacy state is kept after a release, so that a rollback stays possible.
    pub legacy_cleanup_delay: GoDuration,
}

impl Default for MigrationSettings {
    fn default() -> Self {
        Self { enabled: true, legacy_cleanup_delay: GoDuration::from_secs(24 * 60 * 60) }
    }
}

/// How NVIDIA's operator is recognised.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct OperatorSettings {
    /// An operator counts only here, so that no tenant can force a rollback.
    pub namespaces: Vec<String>,
    /// The last path segments of the operator's image repository.
    pub images: Vec<String>,
    /// The release behind a tag or digest that does not show it.
    pub versions: BTreeMap<String, String>,
    pub ignored_namespaces: Vec<String>,
    pub ignored_images: Vec<String>,
}

impl Default for OperatorSettings {
    fn default() -> Self {
        Self {
            namespaces: vec!["skyhook".into(), "nodewright".into()],
            images: vec!["skyhook/operator".into(), "nodewright/operator".into()],
            versions: BTreeMap::new(),
            ignored_namespaces: Vec::new(),
            ignored_images: Vec::new(),
        }
    }
}
