//! The address of an object.

use std::fmt;

/// A kind of object, as the API server's paths name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Resource {
    pub api_version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
}

impl Resource {
    pub const CONFIG_MAP: Self = Self::new("v1", "ConfigMap", "configmaps");
    pub const NODE: Self = Self::new("v1", "Node", "nodes");
    pub const POD: Self = Self::new("v1", "Pod", "pods");

    pub const fn new(api_version: &'static str, kind: &'static str, plural: &'static str) -> Self {
        Self { api_version, kind, plural }
    }

    /// The API group, empty for the core one, and the version.
    pub fn group_and_version(self) -> (&'static str, &'static str) {
        self.api_version.split_once('/').unwrap_or(("", self.api_version))
    }

    /// A cluster-scoped object of this kind.
    pub fn named(self, name: impl Into<String>) -> ObjectRef {
        self.within("", name)
    }

    pub fn within(self, namespace: impl Into<String>, name: impl Into<String>) -> ObjectRef {
        ObjectRef { resource: self, namespace: namespace.into(), name: name.into() }
    }
}

/// One object, whether or not it exists.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectRef {
    pub resource: Resource,
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    pub name: String,
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.namespace.is_empty() { "" } else { "/" };
        write!(out, "{} {}{separator}{}", self.resource.kind, self.namespace, self.name)
    }
}
