//! What the operator records of each node, in an annotation and in the object's `status`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

/// What one node has run, by `<package>|<version>`.
pub type NodeState = BTreeMap<String, PackageStatus>;

/// The progress of one version of a package on one node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default, extend("required" = ["image", "name", "stage", "state", "version"]))]
pub struct PackageStatus {
    /// The package's key in `spec.packages`.
    pub name: String,
    version: String,
    image: String,
    /// The latest stage that has started.
    #[schemars(extend("enum" = ["apply", "interrupt", "post-interrupt", "config", "uninstall", "uninstall-interrupt", "upgrade"]))]
    pub stage: String,
    /// How far that stage is.
    #[schemars(extend("enum" = ["complete", "in_progress", "skipped", "erroring", "unknown"]))]
    pub state: String,
    #[serde(rename = "containerSHA")]
    container_sha: Option<String>,
    restarts: Option<i32>,
    interrupt_pending: Option<bool>,
}
