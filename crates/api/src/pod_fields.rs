//! The core Kubernetes types that a spec passes on to package pods.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::{QuantityText, Section, Text};

/// Lets package pods run on nodes with a matching taint.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"), expecting = "an object")]
pub struct Toleration<'a> {
    /// The taint's key. Empty matches every key, and needs the operator Exists.
    pub key: Text<'a>,
    /// Equal, the default, or Exists, which matches every value.
    pub operator: Text<'a>,
    /// The taint's value, for the operator Equal.
    pub value: Text<'a>,
    /// The taint's effect. Empty matches every effect.
    pub effect: Text<'a>,
    /// How long a pod may stay on a node after a `NoExecute` taint is added. No limit if absent.
    pub toleration_seconds: Option<i64>,
}

/// An environment variable.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"), expecting = "an object")]
#[schemars(extend("required" = ["name"]))]
pub struct EnvVar<'a> {
    /// Printable ASCII without an equals sign.
    pub name: Text<'a>,
    /// A literal value.
    pub value: Text<'a>,
    /// Where to read the value from, if there is no literal one. Set exactly one source.
    pub value_from: Section<Box<EnvSource<'a>>>,
}

/// The source of a variable's value.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct EnvSource<'a> {
    #[serde(rename = "configMapKeyRef")]
    config_map: Section<KeyRef<'a>>,
    #[serde(rename = "secretKeyRef")]
    secret: Section<KeyRef<'a>>,
    #[serde(rename = "fieldRef")]
    field: Section<FieldRef<'a>>,
    /// A request or limit of a container.
    #[serde(rename = "resourceFieldRef")]
    pub resource: Section<ResourceRef<'a>>,
    #[serde(rename = "fileKeyRef")]
    file: Section<FileRef<'a>>,
    /// Sources that a newer operator may accept.
    #[serde(flatten)]
    #[schemars(skip)]
    #[expect(clippy::zero_sized_map_values, reason = "serde flattens into maps only")]
    unknown: BTreeMap<String, IgnoredAny>,
}

impl EnvSource<'_> {
    /// How many sources are set. Unknown fields count as one, but only if no known source is set.
    pub fn sources(&self) -> usize {
        let Self { config_map, secret, field, resource, file, unknown } = self;
        [config_map.is_some(), secret.is_some(), field.is_some(), resource.is_some(), file.is_some()]
            .into_iter()
            .filter(|is_set| *is_set)
            .count()
            .max(usize::from(!unknown.is_empty()))
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, bound(deserialize = "'de: 'a"))]
#[schemars(extend("required" = ["key"], "x-kubernetes-map-type" = "atomic"))]
struct KeyRef<'a> {
    #[schemars(extend("default" = ""))]
    name: Text<'a>,
    key: Text<'a>,
    optional: Option<bool>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
#[schemars(extend("required" = ["fieldPath"], "x-kubernetes-map-type" = "atomic"))]
struct FieldRef<'a> {
    api_version: Text<'a>,
    field_path: Text<'a>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
#[schemars(extend("required" = ["resource"], "x-kubernetes-map-type" = "atomic"))]
pub struct ResourceRef<'a> {
    container_name: Text<'a>,
    resource: Text<'a>,
    pub divisor: Option<QuantityText<'a>>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
#[schemars(extend("required" = ["key", "path", "volumeName"], "x-kubernetes-map-type" = "atomic"))]
struct FileRef<'a> {
    volume_name: Text<'a>,
    path: Text<'a>,
    key: Text<'a>,
    #[schemars(extend("default" = false))]
    optional: Option<bool>,
}
