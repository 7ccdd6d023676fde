//! What the plan looks at. Each type decodes from the API server's JSON and keeps only what is needed.

use std::collections::BTreeMap;
use std::sync::Arc;

use gatewright_api::{Group, Kind, Mode};
use gatewright_k8s::{ObjectRef, Precondition, Resource};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::DetectedOperator;
use crate::keys::{ADOPTED, NAME_LABEL, NODE_META_LABEL};

pub type Keys = BTreeMap<String, String>;

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// The sighting that decides the mode, or none if no operator runs.
    pub operator: Option<DetectedOperator>,
    /// The objects of each kind that is served, by name.
    pub objects: BTreeMap<Kind, BTreeMap<String, Arc<Object>>>,
    pub nodes: BTreeMap<String, Arc<Node>>,
    /// Those with a legacy label, by namespace and name.
    pub config_maps: BTreeMap<(String, String), Arc<Dependent>>,
    pub pods: BTreeMap<(String, String), Arc<Dependent>>,
}

impl Snapshot {
    pub fn mode(&self) -> Mode {
        DetectedOperator::mode(self.operator.as_ref())
    }

    pub fn serves(&self, kind: Kind) -> bool {
        self.objects.contains_key(&kind)
    }

    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.objects.get(&kind).into_iter().flat_map(BTreeMap::values).map(Arc::as_ref)
    }

    pub fn find(&self, kind: Kind, name: &str) -> Option<&Object> {
        self.objects.get(&kind)?.get(name).map(Arc::as_ref)
    }
}

pub(crate) const fn resource(kind: Kind) -> Resource {
    Resource::new(kind.group().api_version(), kind.name(), kind.plural())
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub deletion_timestamp: Option<String>,
    pub labels: Keys,
    pub annotations: Keys,
    pub finalizers: Vec<String>,
    pub owner_references: Vec<Owner>,
    pub managed_fields: Vec<Raw>,
}

impl Metadata {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    pub(crate) fn is_set(&self, key: &str) -> bool {
        self.annotation(key) == Some("true")
    }

    pub(crate) fn is_terminating(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    pub(crate) fn unchanged(&self) -> Precondition {
        Precondition::Version(self.resource_version.clone())
    }

    pub(crate) fn address(&self, resource: Resource) -> ObjectRef {
        resource.within(&self.namespace, &self.name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Owner {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub controller: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block_owner_deletion: Option<bool>,
}

impl Owner {
    pub(crate) fn is_in(&self, group: Group) -> bool {
        self.api_version.starts_with(group.prefix())
    }
}

/// JSON kept as text, since a status grows with the cluster and a tree of it is many times larger.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Raw(Box<RawValue>);

impl Raw {
    pub(crate) fn text(&self) -> &str {
        self.0.get()
    }
}

impl Eq for Raw {}

impl PartialEq for Raw {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

/// An object of one of the four kinds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Object {
    pub metadata: Metadata,
    pub spec: Value,
    pub status: BTreeMap<String, Raw>,
}

impl Object {
    pub(crate) fn name(&self) -> &str {
        &self.metadata.name
    }

    /// One field of the status. The CRD's schema has vouched for its shape.
    pub(crate) fn status_field<T: DeserializeOwned + Default>(&self, field: &str) -> T {
        self.status.get(field).and_then(|raw| serde_json::from_str(raw.text()).ok()).unwrap_or_default()
    }

    pub(crate) fn phase(&self) -> String {
        self.status_field("status")
    }

    pub(crate) fn config_updates(&self) -> BTreeMap<String, Vec<String>> {
        self.status_field("configUpdates")
    }
}

/// A package pod or a ConfigMap.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Dependent {
    #[serde(deserialize_with = "without_annotations")]
    pub metadata: Metadata,
    pub status: PodStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PodStatus {
    pub phase: String,
}

impl Dependent {
    /// The name of its Skyhook. Any tenant can set a label, so elsewhere than beside the operator it
    /// takes an owner too.
    pub(crate) fn belongs_to(&self, operator_namespaces: &[String]) -> Option<&str> {
        let Metadata { labels, namespace, owner_references, .. } = &self.metadata;
        let name = labels.get(NAME_LABEL).or_else(|| labels.get(NODE_META_LABEL))?;
        let is_owner = |owner: &Owner| {
            owner.name == *name && (owner.is_in(Group::Legacy) || owner.is_in(Group::Current))
        };
        (operator_namespaces.contains(namespace) || owner_references.iter().any(is_owner)).then_some(name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Node {
    #[serde(deserialize_with = "only_operator_keys")]
    pub metadata: Metadata,
    pub spec: NodeSpec,
    pub status: NodeStatus,
}

impl Node {
    /// Whether the plan would see no difference, as after a kubelet's heartbeat.
    pub fn looks_like(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.metadata, &other.metadata);
        (&ours.labels, &ours.annotations, &self.spec, &self.status)
            == (&theirs.labels, &theirs.annotations, &other.spec, &other.status)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeSpec {
    pub taints: Vec<Taint>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Taint {
    pub key: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeStatus {
    #[serde(deserialize_with = "only_operator_conditions")]
    pub conditions: Vec<Condition>,
    pub node_info: NodeInfo,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeInfo {
    #[serde(rename = "bootID")]
    pub boot_id: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub last_heartbeat_time: Option<String>,
    pub last_transition_time: Option<String>,
}

fn is_operators(key: &str) -> bool {
    key.starts_with(Group::Legacy.prefix()) || key.starts_with(Group::Current.prefix())
}

fn without_annotations<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Metadata, D::Error> {
    Ok(Metadata {
        annotations: Keys::new(),
        managed_fields: Vec::new(),
        ..Metadata::deserialize(deserializer)?
    })
}

fn only_operator_keys<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Metadata, D::Error> {
    let mut metadata = Metadata::deserialize(deserializer)?;
    metadata.labels.retain(|key, _| is_operators(key));
    metadata.annotations.retain(|key, _| is_operators(key) || key.starts_with(ADOPTED));
    Ok(metadata)
}

fn only_operator_conditions<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Condition>, D::Error> {
    let mut conditions = Vec::<Condition>::deserialize(deserializer)?;
    conditions.retain(|condition| is_operators(&condition.kind));
    conditions.shrink_to_fit();
    Ok(conditions)
}
