//! The two API groups and their four kinds.

use gatewright_k8s::Resource;

/// An API group of NVIDIA's operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Group {
    /// `nodewright.nvidia.com`.
    Current,
    /// `skyhook.nvidia.com`.
    Legacy,
}

impl Group {
    /// The only version of either group.
    pub const VERSION: &str = "v1alpha1";

    /// The group without a version, as in RBAC rules.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Current => "nodewright.nvidia.com",
            Self::Legacy => "skyhook.nvidia.com",
        }
    }

    /// As in a manifest's `apiVersion`.
    pub const fn api_version(self) -> &'static str {
        match self {
            Self::Current => "nodewright.nvidia.com/v1alpha1",
            Self::Legacy => "skyhook.nvidia.com/v1alpha1",
        }
    }

    /// What the group's label and annotation keys start with.
    pub const fn prefix(self) -> &'static str {
        match self {
            Self::Current => "nodewright.nvidia.com/",
            Self::Legacy => "skyhook.nvidia.com/",
        }
    }

    /// The label or annotation key `name`, with the group's prefix.
    pub fn key(self, name: &str) -> String {
        [self.prefix(), name].concat()
    }

    /// The other group.
    #[must_use]
    pub const fn counterpart(self) -> Self {
        match self {
            Self::Current => Self::Legacy,
            Self::Legacy => Self::Current,
        }
    }

    /// The kind that carries packages, then the policy kind.
    pub const fn kinds(self) -> [Kind; 2] {
        match self {
            Self::Current => [Kind::NodeWright, Kind::Policy],
            Self::Legacy => [Kind::Skyhook, Kind::LegacyPolicy],
        }
    }
}

/// A kind together with its group, since both groups have a DeploymentPolicy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// Packages to run on nodes.
    NodeWright,
    /// A NodeWright in the legacy group.
    Skyhook,
    /// A DeploymentPolicy in the new group.
    Policy,
    /// A DeploymentPolicy in the legacy group.
    LegacyPolicy,
}

impl Kind {
    /// In the order of declaration.
    pub const ALL: [Self; 4] = [Self::NodeWright, Self::Skyhook, Self::Policy, Self::LegacyPolicy];

    /// From a manifest's `apiVersion` and `kind`, if they are those of one of the four.
    pub fn of(api_version: &str, name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.group().api_version() == api_version && kind.name() == name)
    }

    /// The group that serves it.
    pub const fn group(self) -> Group {
        match self {
            Self::NodeWright | Self::Policy => Group::Current,
            Self::Skyhook | Self::LegacyPolicy => Group::Legacy,
        }
    }

    /// The kind that a resource stands for, if it is one of the four.
    pub fn of_resource(resource: Resource) -> Option<Self> {
        Self::of(resource.api_version, resource.kind)
    }

    /// Where the API server serves it.
    pub const fn resource(self) -> Resource {
        let (kind, plural) = match self {
            Self::NodeWright => ("NodeWright", "nodewrights"),
            Self::Skyhook => ("Skyhook", "skyhooks"),
            Self::Policy | Self::LegacyPolicy => ("DeploymentPolicy", "deploymentpolicies"),
        };
        Resource::new(self.group().api_version(), kind, plural)
    }

    /// As in a manifest's `kind`.
    pub const fn name(self) -> &'static str {
        self.resource().kind
    }

    /// As in URLs and RBAC rules.
    pub const fn plural(self) -> &'static str {
        self.resource().plural
    }

    /// `PLURAL.GROUP`.
    pub fn crd_name(self) -> String {
        self.resource().to_string()
    }

    /// Whether it is a DeploymentPolicy, in either group.
    pub const fn is_policy(self) -> bool {
        matches!(self, Self::Policy | Self::LegacyPolicy)
    }

    /// The policy kind of the same group.
    #[must_use]
    pub const fn policy(self) -> Self {
        self.group().kinds()[1]
    }

    /// The same kind in the other group.
    #[must_use]
    pub const fn counterpart(self) -> Self {
        self.group().counterpart().kinds()[self.is_policy() as usize]
    }
}
