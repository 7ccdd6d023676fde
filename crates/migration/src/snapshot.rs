//! The migration's input. Each type decodes from the API server's JSON and keeps only what is needed.

use std::collections::BTreeMap;
use std::sync::Arc;

use gatewright_api::{DetectedOperator, Group, Kind, Mode, node_keys};
use gatewright_k8s::{Metadata, Node, Objects, OwnerReference, RawJson, Resource};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::keys::ADOPTED;

pub(crate) type Keys = BTreeMap<String, String>;

/// The cluster at one moment, from caches or from a live read.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// `None` if no operator runs.
    pub operator: Option<DetectedOperator>,
    /// The objects of each kind that is served, by name.
    pub objects: BTreeMap<Kind, Objects<Object>>,
    /// Each cut down by [`trim_node`].
    pub nodes: Objects<Node>,
    /// Only those with a legacy label.
    pub config_maps: Objects<Dependent>,
    /// Only package pods with a legacy label.
    pub pods: Objects<Dependent>,
}

impl Snapshot {
    /// Who may migrate, given the operator that runs.
    pub fn mode(&self) -> Mode {
        DetectedOperator::mode(self.operator.as_ref())
    }

    /// Whether the kind's CRD is installed.
    pub fn serves(&self, kind: Kind) -> bool {
        self.objects.contains_key(&kind)
    }

    pub(crate) fn all(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.objects.get(&kind).into_iter().flat_map(BTreeMap::values).map(Arc::as_ref)
    }

    pub(crate) fn find(&self, kind: Kind, name: &str) -> Option<&Object> {
        self.objects.get(&kind)?.get(&kind.resource().named(name)).map(Arc::as_ref)
    }

    pub(crate) fn node(&self, name: &str) -> Option<&Node> {
        self.nodes.get(&Resource::NODE.named(name)).map(Arc::as_ref)
    }
}

/// A Skyhook, a NodeWright or a DeploymentPolicy of either group.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Object {
    pub(crate) metadata: Metadata,
    pub(crate) spec: Value,
    pub(crate) status: BTreeMap<String, RawJson>,
}

impl Object {
    pub(crate) fn name(&self) -> &str {
        &self.metadata.name
    }

    /// One field of the status. The API server has checked its type against the CRD.
    pub(crate) fn status_field<T: DeserializeOwned + Default>(&self, field: &str) -> T {
        self.status.get(field).and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
    }

    /// `status.status`, such as `complete`. Empty until an operator has set it.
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
    pub(crate) metadata: Metadata,
    pub(crate) status: PodStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct PodStatus {
    pub phase: String,
}

impl Dependent {
    /// The name of its Skyhook. Any tenant can set a label, so outside the operator's namespaces an owner
    /// reference must confirm it.
    pub(crate) fn belongs_to(&self, operator_namespaces: &[String]) -> Option<&str> {
        let Metadata { labels, namespace, owner_references, .. } = &self.metadata;
        let name = [node_keys::NAME, node_keys::NODE_META]
            .iter()
            .find_map(|key| labels.get(&Group::Legacy.key(key)))?;
        let is_owner = |owner: &OwnerReference| {
            owner.name == *name && (is_in_group(owner, Group::Legacy) || is_in_group(owner, Group::Current))
        };
        (operator_namespaces.contains(namespace) || owner_references.iter().any(is_owner)).then_some(name)
    }
}

pub(crate) fn is_in_group(owner: &OwnerReference, group: Group) -> bool {
    owner.api_version.starts_with(group.prefix())
}

/// Cuts a node down to what the migration reads, since a snapshot holds thousands.
pub fn trim_node(mut node: Node) -> Node {
    let prefixes = [Group::Legacy.prefix(), Group::Current.prefix(), ADOPTED];
    node.retain(|key| prefixes.iter().any(|prefix| key.starts_with(prefix)));
    node
}

fn without_annotations<'de, D: Deserializer<'de>>(input: D) -> Result<Metadata, D::Error> {
    Ok(Metadata { annotations: Keys::new(), ..Metadata::without_managed_fields(input)? })
}
