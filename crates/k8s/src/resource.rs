//! References to resources and to their objects.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

/// A group, version and kind, with the plural that the API server serves it under.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Resource {
    /// `GROUP/VERSION`, or `v1` for the core group.
    pub api_version: &'static str,
    /// As in a manifest's `kind`.
    pub kind: &'static str,
    /// As in URLs and RBAC rules.
    pub plural: &'static str,
}

impl Resource {
    /// ConfigMaps.
    pub const CONFIG_MAP: Self = Self::new("v1", "ConfigMap", "configmaps");
    /// Deployments.
    pub const DEPLOYMENT: Self = Self::new("apps/v1", "Deployment", "deployments");
    /// Nodes.
    pub const NODE: Self = Self::new("v1", "Node", "nodes");
    /// Pods.
    pub const POD: Self = Self::new("v1", "Pod", "pods");

    /// Any other resource, custom ones included.
    pub const fn new(api_version: &'static str, kind: &'static str, plural: &'static str) -> Self {
        Self { api_version, kind, plural }
    }

    /// The API group, which is empty for the core one.
    pub fn group(self) -> &'static str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// The URL path of the objects in `namespace`, or of all if that is empty.
    pub fn url_path(self, namespace: &str) -> String {
        let root = if self.group().is_empty() { "api" } else { "apis" };
        let scope = if namespace.is_empty() { "" } else { "/namespaces/" };
        format!("/{root}/{}{scope}{namespace}/{}", self.api_version, self.plural)
    }

    /// A cluster-scoped object of this resource.
    pub fn named(self, name: impl Into<String>) -> ObjectRef {
        self.within("", name)
    }

    /// An object of this resource in a namespace.
    pub fn within(self, namespace: impl Into<String>, name: impl Into<String>) -> ObjectRef {
        ObjectRef { namespace: namespace.into(), name: name.into(), resource: self }
    }
}

/// Prints as kubectl takes it: `nodes`, `deployments.apps`.
impl fmt::Display for Resource {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}{}", self.plural, if self.group().is_empty() { "" } else { "." }, self.group())
    }
}

/// One object, whether or not it exists. It prints as `ConfigMap team/roots`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, derive_more::Display)]
#[display("{} {}", resource.kind, self.namespaced_name())]
pub struct ObjectRef {
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    /// Its `metadata.name`.
    pub name: String,
    /// Compared last, since all keys of one cache share it.
    pub resource: Resource,
}

/// The contents of a cache. `T` is the part of each object that the cache keeps.
pub type Objects<T> = BTreeMap<ObjectRef, Arc<T>>;

impl ObjectRef {
    /// `NAMESPACE/NAME`, or the name alone for a cluster-scoped object.
    pub fn namespaced_name(&self) -> String {
        [&*self.namespace, if self.namespace.is_empty() { "" } else { "/" }, &self.name].concat()
    }
}
