//! The `operator` section of the settings file.

use std::collections::BTreeMap;

use gatewright_k8s::quoted;
use serde::Deserialize;

use crate::Version;
use crate::setting::{InvalidSetting, require, require_namespaces};

/// How NVIDIA's operator is recognised.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct OperatorSettings {
    /// Only a workload in these namespaces counts as the operator, so that no tenant can force a rollback.
    pub namespaces: Vec<String>,
    /// The last path segments of the operator's image repository.
    pub(super) images: Vec<String>,
    /// The operator's version, by a tag or digest that does not show it.
    pub versions: BTreeMap<String, String>,
    pub(super) ignored_namespaces: Vec<String>,
    pub(super) ignored_images: Vec<String>,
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

impl OperatorSettings {
    /// Refuses values that could never match, and so would be silently ignored.
    pub fn check(&self) -> Result<(), InvalidSetting> {
        require_namespaces(&self.namespaces, "operator.namespaces")?;
        require_namespaces(&self.ignored_namespaces, "operator.ignoredNamespaces")?;
        self.versions.values().try_for_each(|text| {
            let problem = format!("{} is not a version with three numbers, such as v0.17.0", quoted(text));
            require(full_version(text).is_some(), "operator.versions", problem)
        })
    }
}

/// Needs all three numbers, or a build number such as `4711` would be read as a recent version.
pub(super) fn full_version(text: &str) -> Option<Version<'_>> {
    Version::parse(text).filter(|_| text.split('.').count() >= 3)
}
