//! Transport trust: bundles, pod injection and the plan that keeps ConfigMaps in place.
//!
//! The webhook adds an init container to each LLM worker pod and pins a bundle's [`Fingerprint`] in its
//! arguments. That container runs [`Installation`], which checks the mounted bundle against the pin and
//! merges it with the system roots. Nothing here talks to a cluster.

mod bundle;
mod fingerprint;
mod inject;
mod install;
pub mod names;
mod pin;
pub mod plan;
mod pod;
mod settings;

pub use bundle::{Bundle, BundleError, ReadError};
pub use fingerprint::Fingerprint;
pub use inject::{Injector, Mutation};
pub use install::{InstallError, Installation};
pub use names::{LIVE_PODS, WORKER};
pub use pin::{InjectedBy, Pin, Worker, audit};
pub use pod::last_value;
pub use settings::{InstallerSettings, TrustSettings};
