//! One entry of `spec.packages`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{EnvVar, List, Map, QuantityText, Section, Text};

/// A container image that changes the host, with its configuration.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"), expecting = "an object")]
#[schemars(extend("required" = ["image", "version"]))]
pub struct Package<'a> {
    /// Leave this out: the package's key is its name.
    #[schemars(extend("maxLength" = 43, "pattern" = "^[a-z][-a-z0-9]{0,41}[a-z]$"))]
    pub name: Text<'a>,
    /// A semantic version, which is also the image's tag.
    pub version: Text<'a>,
    /// The image's repository, without a tag or digest.
    #[schemars(extend("pattern" = r"^\S+$"))]
    pub image: Text<'a>,
    /// Pins the image to a digest.
    #[serde(rename = "containerSHA")]
    #[schemars(extend("pattern" = "^sha256:[0-9a-f]{64}$"))]
    pub container_sha: Text<'a>,
    /// Another agent image, with its tag.
    pub agent_image_override: Text<'a>,
    /// What must restart after the package is applied.
    pub interrupt: Section<Interrupt<'a>>,
    /// The interrupt that a change needs, by configMap key or glob.
    pub config_interrupts: Map<'a, Interrupt<'a>>,
    /// Files for the package, by name.
    pub config_map: Map<'a, Text<'a>>,
    /// The packages of this object that must run first, each with its exact version.
    pub depends_on: Map<'a, Text<'a>>,
    /// Environment variables for the package's containers.
    pub env: List<EnvVar<'a>>,
    /// The package pod's requests and limits. Set all four, or none.
    pub resources: Section<Resources<'a>>,
    /// A duration: how long the package's pod gets to stop.
    pub graceful_shutdown: Option<Text<'a>>,
    /// A duration: how long one stage may run.
    pub stage_timeout: Option<Text<'a>>,
    uninstall: Section<Uninstall>,
}

impl Package<'_> {
    /// Whether `uninstall.enabled` is true.
    pub fn can_uninstall(&self) -> bool {
        self.uninstall.is_some_and(|uninstall| uninstall.enabled == Some(true))
    }

    /// Whether `uninstall.apply` is true, which is valid only with `uninstall.enabled`.
    pub fn asks_to_uninstall(&self) -> bool {
        self.uninstall.is_some_and(|uninstall| uninstall.apply == Some(true))
    }

    /// Whether both are true, so that the operator removes the package from nodes.
    pub fn is_uninstalling(&self) -> bool {
        self.can_uninstall() && self.asks_to_uninstall()
    }
}

/// What must restart for a change to take effect.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, bound(deserialize = "'de: 'a"), expecting = "an object")]
#[schemars(extend("required" = ["type"]))]
pub struct Interrupt<'a> {
    /// Restart the listed services, the node, nothing, or all services.
    #[serde(rename = "type")]
    #[schemars(extend("enum" = ["service", "reboot", "noop", "restartAllServices"]))]
    pub kind: Text<'a>,
    /// The units to restart, for the type service.
    pub services: List<Text<'a>>,
}

/// A package pod's requests and limits.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Resources<'a> {
    /// The CPU to reserve, such as 500m.
    pub cpu_request: Option<QuantityText<'a>>,
    /// The most CPU to use. It cannot be below the request.
    pub cpu_limit: Option<QuantityText<'a>>,
    /// The memory to reserve, such as 256Mi.
    pub memory_request: Option<QuantityText<'a>>,
    /// The most memory to use. It cannot be below the request.
    pub memory_limit: Option<QuantityText<'a>>,
}

/// Whether the package can be uninstalled, and whether to do so now.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("required" = ["apply", "enabled"]))]
struct Uninstall {
    #[schemars(extend("default" = false))]
    enabled: Option<bool>,
    #[schemars(extend("default" = false))]
    apply: Option<bool>,
}
