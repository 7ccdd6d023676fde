//! An object's `metadata`.

use std::collections::BTreeMap;

use derive_more::Deref;
use serde::{Deserialize, Deserializer, Serialize};

use crate::{ObjectRef, Precondition, Resource};

/// The fields of Kubernetes' `ObjectMeta` that we read. An absent one is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    /// Unique among the objects of one resource and namespace.
    pub name: String,
    /// Differs from that of a deleted object with the same name.
    pub uid: String,
    /// Changes with every write.
    pub resource_version: String,
    /// Rises when the spec changes, and on deletion.
    pub generation: i64,
    /// Set once a deletion waits for finalizers or a grace period.
    pub deletion_timestamp: Option<String>,
    /// A cache may have dropped those that nobody reads.
    pub labels: BTreeMap<String, String>,
    /// A cache may have dropped those that nobody reads.
    pub annotations: BTreeMap<String, String>,
    /// A deletion waits until this is empty.
    pub finalizers: Vec<String>,
    /// The garbage collector deletes the object once all of these are gone.
    pub owner_references: Vec<OwnerReference>,
    /// Often larger than the rest of the object: see [`Metadata::without_managed_fields`].
    pub managed_fields: Vec<RawJson>,
}

impl Metadata {
    /// For serde's `deserialize_with`, to save memory in a type that is cached.
    pub fn without_managed_fields<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Self { managed_fields: Vec::new(), ..Self::deserialize(input)? })
    }

    /// The value of a label.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    /// The value of an annotation.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    /// Whether an annotation is exactly `true`.
    pub fn is_set(&self, key: &str) -> bool {
        self.annotation(key) == Some("true")
    }

    /// Whether the object is being deleted.
    pub fn is_terminating(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    /// The first owner of a kind.
    pub fn owner(&self, kind: &str) -> Option<&OwnerReference> {
        self.owner_references.iter().find(|owner| owner.kind == kind)
    }

    /// The precondition that the object still has this `resourceVersion`.
    pub fn unchanged(&self) -> Precondition {
        Precondition::Version(self.resource_version.clone())
    }

    /// A reference to this object. Metadata does not say which resource it belongs to.
    pub fn reference(&self, resource: Resource) -> ObjectRef {
        resource.within(&self.namespace, &self.name)
    }
}

/// Any object, of which only the metadata is read.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PartialObjectMetadata {
    /// Without its managed fields.
    #[serde(deserialize_with = "Metadata::without_managed_fields")]
    pub metadata: Metadata,
}

/// One entry of `metadata.ownerReferences`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerReference {
    /// The owner's `apiVersion`.
    pub api_version: String,
    /// The owner's `kind`.
    pub kind: String,
    /// The owner's name.
    pub name: String,
    /// The owner's uid.
    pub uid: String,
    /// At most one owner is the controller.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub controller: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    block_owner_deletion: Option<bool>,
}

impl OwnerReference {
    /// A reference to `owner`. One to a controller also sets `blockOwnerDeletion`.
    pub fn to(resource: Resource, owner: &Metadata, is_controller: bool) -> Self {
        let (api_version, kind) = (resource.api_version.to_owned(), resource.kind.to_owned());
        let (name, uid, controller) = (owner.name.clone(), owner.uid.clone(), is_controller.then_some(true));
        Self { api_version, kind, name, uid, controller, block_owner_deletion: controller }
    }
}

/// JSON kept as text, since a tree of it takes many times the memory.
#[derive(Clone, Debug, Serialize, Deserialize, Deref)]
pub struct RawJson(Box<serde_json::value::RawValue>);

impl Eq for RawJson {}

impl PartialEq for RawJson {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}
