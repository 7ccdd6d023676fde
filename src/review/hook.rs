//! The paths that the webhook serves.

use gatewright_api::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Hook {
    ValidateNodeWright,
    MutateNodeWright,
    ValidatePolicy,
    MutatePolicy,
    ValidateSkyhook,
    MutateSkyhook,
    ValidateLegacyPolicy,
    MutateLegacyPolicy,
    Trust,
    Placement,
}

/// The path and the metric label of each hook, in the order of [`Hook::ALL`]. The first eight paths are
/// upstream's, so that existing webhook configurations can point here.
const NAMES: [(&str, &str); 10] = [
    ("/validate-nodewright-nvidia-com-v1alpha1-nodewright", "validate-nodewright"),
    ("/mutate-nodewright-nvidia-com-v1alpha1-nodewright", "mutate-nodewright"),
    ("/validate-nodewright-nvidia-com-v1alpha1-deploymentpolicy", "validate-policy"),
    ("/mutate-nodewright-nvidia-com-v1alpha1-deploymentpolicy", "mutate-policy"),
    ("/validate-skyhook-nvidia-com-v1alpha1-skyhook", "validate-skyhook"),
    ("/mutate-skyhook-nvidia-com-v1alpha1-skyhook", "mutate-skyhook"),
    ("/validate-skyhook-nvidia-com-v1alpha1-deploymentpolicy", "validate-legacy-policy"),
    ("/mutate-skyhook-nvidia-com-v1alpha1-deploymentpolicy", "mutate-legacy-policy"),
    ("/mutate--v1-pod", "pod-trust"),
    ("/mutate--v1-pod-placement", "pod-placement"),
];

impl Hook {
    pub const ALL: [Self; 10] = [
        Self::ValidateNodeWright,
        Self::MutateNodeWright,
        Self::ValidatePolicy,
        Self::MutatePolicy,
        Self::ValidateSkyhook,
        Self::MutateSkyhook,
        Self::ValidateLegacyPolicy,
        Self::MutateLegacyPolicy,
        Self::Trust,
        Self::Placement,
    ];

    pub fn from_path(path: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|hook| hook.path() == path)
    }

    pub fn path(self) -> &'static str {
        NAMES[self as usize].0
    }

    pub fn label(self) -> &'static str {
        NAMES[self as usize].1
    }

    /// `None` for the hooks on pods.
    pub fn kind(self) -> Option<Kind> {
        match self {
            Self::ValidateNodeWright | Self::MutateNodeWright => Some(Kind::NodeWright),
            Self::ValidatePolicy | Self::MutatePolicy => Some(Kind::Policy),
            Self::ValidateSkyhook | Self::MutateSkyhook => Some(Kind::Skyhook),
            Self::ValidateLegacyPolicy | Self::MutateLegacyPolicy => Some(Kind::LegacyPolicy),
            Self::Trust | Self::Placement => None,
        }
    }

    pub fn validates(self) -> bool {
        self.path().starts_with("/validate")
    }
}
