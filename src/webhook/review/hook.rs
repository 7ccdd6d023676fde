//! The paths that the webhook serves.

use gatewright_api::Kind;

use self::Purpose::{HintPlacement, InjectTrust, Mutate, Validate};

/// What a hook does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Runs the rules of a kind.
    Validate(Kind),
    /// Fills in a kind's defaults, and refuses only what cannot be decoded.
    Mutate(Kind),
    /// Adds the trust bundle to a pod.
    InjectTrust,
    /// Adds a placement hint to a pod.
    HintPlacement,
}

/// One row of [`Hook::ALL`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hook {
    /// Where the API server calls it.
    pub path: &'static str,
    /// Its name in metrics, logs and traces.
    pub label: &'static str,
    /// What it does.
    pub purpose: Purpose,
    /// Whether it admits whatever it cannot review.
    pub fails_open: bool,
}

const fn hook(purpose: Purpose, label: &'static str, path: &'static str) -> Hook {
    Hook { path, label, purpose, fails_open: false }
}

impl Hook {
    /// Every hook. The first eight paths are upstream's, so that its webhook configurations can point here.
    #[rustfmt::skip]
    pub const ALL: [Self; 10] = [
        hook(Validate(Kind::NodeWright), "validate-nodewright", "/validate-nodewright-nvidia-com-v1alpha1-nodewright"),
        hook(Mutate(Kind::NodeWright), "mutate-nodewright", "/mutate-nodewright-nvidia-com-v1alpha1-nodewright"),
        hook(Validate(Kind::Policy), "validate-policy", "/validate-nodewright-nvidia-com-v1alpha1-deploymentpolicy"),
        hook(Mutate(Kind::Policy), "mutate-policy", "/mutate-nodewright-nvidia-com-v1alpha1-deploymentpolicy"),
        hook(Validate(Kind::Skyhook), "validate-skyhook", "/validate-skyhook-nvidia-com-v1alpha1-skyhook"),
        hook(Mutate(Kind::Skyhook), "mutate-skyhook", "/mutate-skyhook-nvidia-com-v1alpha1-skyhook"),
        hook(Validate(Kind::LegacyPolicy), "validate-legacy-policy", "/validate-skyhook-nvidia-com-v1alpha1-deploymentpolicy"),
        hook(Mutate(Kind::LegacyPolicy), "mutate-legacy-policy", "/mutate-skyhook-nvidia-com-v1alpha1-deploymentpolicy"),
        hook(InjectTrust, "pod-trust", "/mutate--v1-pod"),
        // A hint is never worth keeping a pod out.
        Self { fails_open: true, ..hook(HintPlacement, "pod-placement", "/mutate--v1-pod-placement") },
    ];

    /// The hook that is served at `path`.
    pub fn from_path(path: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|hook| hook.path == path)
    }

    /// `None` for the hooks on pods.
    pub fn kind(self) -> Option<Kind> {
        match self.purpose {
            Validate(kind) | Mutate(kind) => Some(kind),
            InjectTrust | HintPlacement => None,
        }
    }

    /// Whether it belongs in a validating webhook configuration, and not in a mutating one.
    pub fn validates(self) -> bool {
        matches!(self.purpose, Validate(_))
    }
}
