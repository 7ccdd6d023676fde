//! What a pod's spec says about its trust. Labels and annotations can be edited, so they do not count.

use gatewright_k8s::Path;
use gatewright_k8s::json::JsonError;
use gatewright_policy::{Finding, codes};

use crate::Fingerprint;
use crate::names::{BUNDLE_VOLUME, CERT_PATH_VARIABLE, MERGED_VOLUME, NVCA_COMMAND};
use crate::pod::{Pod, Spec, undecodable};

/// Who added a pod's installer, which decides who keeps its ConfigMap key in place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum InjectedBy {
    /// The pod reads the ConfigMap key that is named after its fingerprint.
    Gatewright,
    /// The pod reads a key that NVCA writes.
    Nvca,
}

/// The bundle that a pod's installer requires.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pin {
    /// From the installer's `--expected-fingerprint`.
    pub fingerprint: Fingerprint,
    pub(crate) config_map: String,
    /// The reconciler keeps only the bundles of Gatewright's pins in place.
    pub by: InjectedBy,
}

impl Pin {
    /// `None` unless every part of an injection is in place.
    pub(crate) fn of(spec: &Spec) -> Option<Self> {
        let (_, installer) = spec.installer().filter(|(_, installer)| installer.is_installer())?;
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

/// A stored LLM worker pod that has not finished.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Worker {
    /// Empty if the JSON has none.
    pub namespace: String,
    /// The pod's name, not the container's.
    pub name: String,
    /// Whether the pod has a deletion timestamp.
    pub terminating: bool,
    /// Whether it has the annotation `gatewright.dev/inject-trust: "false"`.
    pub opted_out: bool,
    /// `None` if the pod is not injected, or only in part.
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
        let opted_out = pod.opted_out();
        let metadata = pod.metadata.unwrap_or_default();
        Ok(Some(Self {
            namespace: metadata.namespace.to_string(),
            name: metadata.name.to_string(),
            terminating: metadata.is_terminating,
            opted_out,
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
