//! What a pod's spec says about its trust. Labels and annotations can be edited, so they do not count.

use gatewright_k8s::Path;
use gatewright_k8s::json::JsonError;
use gatewright_policy::{Finding, codes};

use crate::Fingerprint;
use crate::names::{BUNDLE_DIR, BUNDLE_VOLUME, CERT_PATH_VARIABLE, MERGED_DIR, MERGED_VOLUME, NVCA_COMMAND};
use crate::pod::{Container, Pod, PodMetadata, Spec, undecodable};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum InjectedBy {
    /// The pod reads the ConfigMap key that is named after its fingerprint.
    Gatewright,
    /// The pod reads a key that NVCA writes.
    Nvca,
}

/// The bundle that a pod's installer insists on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pin {
    pub fingerprint: Fingerprint,
    pub config_map: String,
    pub by: InjectedBy,
}

impl Pin {
    /// `None` unless every part of an injection is in place.
    pub(crate) fn of(spec: &Spec) -> Option<Self> {
        let (_, installer) = spec.installer().filter(|(_, installer)| is_installer(installer))?;
        let fingerprint = Fingerprint::parse(installer.pin()?)?;
        let source = spec.volume(BUNDLE_VOLUME)?.1.config_map.as_ref()?;
        spec.volume(MERGED_VOLUME)?.1.empty_dir.as_ref()?;
        let (_, worker) = spec.worker()?;
        worker.volume_mounts.iter().find(|mount| mount.name == MERGED_VOLUME)?;
        worker.variables(CERT_PATH_VARIABLE).next()?;
        let by = match source.items.iter().find_map(|item| Fingerprint::from_key(&item.key)) {
            Some(keyed) if keyed == fingerprint => InjectedBy::Gatewright,
            None if installer.words().any(|word| word == NVCA_COMMAND) => InjectedBy::Nvca,
            _ => return None,
        };
        Some(Self { fingerprint, config_map: source.name.to_string(), by })
    }
}

/// Whether a container with the installer's name is one, ours or NVCA's.
pub(crate) fn is_installer(container: &Container) -> bool {
    container.installs_trust()
        && container.mounts_whole(BUNDLE_VOLUME, BUNDLE_DIR)
        && container.mounts_whole(MERGED_VOLUME, MERGED_DIR)
}

/// A stored LLM worker pod that has not finished.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Worker {
    pub namespace: String,
    pub name: String,
    pub terminating: bool,
    pub opted_out: bool,
    pub pin: Option<Pin>,
}

impl Worker {
    /// `None` for every other pod.
    pub fn read(pod_json: &str) -> Result<Option<Self>, JsonError> {
        let pod = Pod::parse(pod_json)?;
        let spec = &pod.spec;
        if pod.has_finished() || (spec.worker().is_none() && spec.sidecar_worker().is_none()) {
            return Ok(None);
        }
        let unnamed = PodMetadata::default();
        let metadata = pod.metadata.as_ref().unwrap_or(&unnamed);
        Ok(Some(Self {
            namespace: metadata.namespace.to_string(),
            name: metadata.name.to_string(),
            terminating: metadata.is_terminating,
            opted_out: pod.opted_out(),
            pin: Pin::of(spec),
        }))
    }
}

/// Reports a live LLM worker pod that nobody injected, unless it opted out.
pub fn audit(pod_json: &str) -> Option<Finding> {
    match Worker::read(pod_json) {
        Ok(worker) => worker
            .filter(|worker| worker.pin.is_none() && !worker.opted_out)
            .map(|_| codes::trust::NOT_INJECTED.at(Path::of("spec"), "the LLM worker has no trust bundle")),
        Err(error) => Some(undecodable(pod_json, error)),
    }
}
