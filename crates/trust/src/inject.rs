//! Deciding what a new pod needs, and building the patch that gives it.

mod conflicts;
mod edits;
mod installer;

use gatewright_k8s::{PatchText, Path, quoted};
use gatewright_policy::Finding;
use gatewright_policy::codes::trust as codes;
use serde_json::{Value, json};

use self::edits::{MetadataEntry, Serialized, append, serialize};
use crate::names::{
    BUNDLE_FILE, BUNDLE_VOLUME, CERT_PATH_VARIABLE, FINGERPRINT_ANNOTATION, INJECTED, LABEL, MERGED_FILE,
    MERGED_VOLUME,
};
use crate::pod::{ConfigMapSource, Container, Pod, PodMetadata, Spec, last_value, undecodable};
use crate::{Fingerprint, InjectedBy, Pin, TrustSettings};

/// The result of reviewing one pod.
#[derive(Debug, Default)]
pub struct Mutation {
    /// Empty if the pod needs nothing, or if any finding is an error.
    pub patch: PatchText,
    /// In report order. An error denies the pod.
    pub findings: Vec<Finding>,
}

impl Mutation {
    fn unpatched(findings: impl IntoIterator<Item = Finding>) -> Self {
        Self { patch: PatchText::default(), findings: findings.into_iter().collect() }
    }
}

/// Injects one bundle. Everything that does not depend on the pod is worked out once.
#[derive(Clone, Debug)]
pub struct Injector {
    fingerprint: Fingerprint,
    key: String,
    config_map: String,
    mount_path: String,
    cert_path: String,
    installer: installer::Template,
    bundle_volume: Serialized,
    merged_volume: Serialized,
    mount: Serialized,
    variable: Serialized,
    label: MetadataEntry,
    annotation: MetadataEntry,
}

impl Injector {
    pub(crate) fn new(settings: &TrustSettings, fingerprint: &Fingerprint) -> Self {
        let (key, config_map) = (fingerprint.key(), settings.config_map_name.clone());
        let cert_path = format!("{}/{MERGED_FILE}", settings.mount_path);
        let source = json!({"name": config_map, "items": items(&key), "optional": false});
        let mount = json!({"name": MERGED_VOLUME, "mountPath": settings.mount_path, "readOnly": true});
        Self {
            installer: installer::Template::new(&settings.installer, fingerprint),
            bundle_volume: serialize(&json!({"name": BUNDLE_VOLUME, "configMap": source})),
            merged_volume: serialize(&json!({"name": MERGED_VOLUME, "emptyDir": {"medium": "Memory"}})),
            mount: serialize(&mount),
            variable: serialize(&json!({"name": CERT_PATH_VARIABLE, "value": cert_path})),
            label: MetadataEntry::new("labels", LABEL, INJECTED.to_owned()),
            annotation: MetadataEntry::new("annotations", FINGERPRINT_ANNOTATION, fingerprint.to_string()),
            fingerprint: fingerprint.clone(),
            mount_path: settings.mount_path.clone(),
            key,
            config_map,
            cert_path,
        }
    }

    /// The one that injected pods pin.
    pub fn fingerprint(&self) -> &Fingerprint {
        &self.fingerprint
    }

    /// Reviews a pod that is being created. A live pod cannot be injected, so never call this on an update.
    pub fn review(&self, pod_json: &str) -> Mutation {
        let mut mutation = match Pod::parse(pod_json) {
            Ok(pod) => self.mutate(&pod),
            Err(error) => Mutation::unpatched([undecodable(pod_json, error)]),
        };
        mutation.findings.sort_by(Finding::report_order);
        mutation
    }

    fn mutate(&self, pod: &Pod) -> Mutation {
        if pod.opted_out() {
            return Mutation::default();
        }
        let spec = &pod.spec;
        let Some((index, worker)) = spec.worker() else {
            return Mutation::unpatched(conflicts::sidecar_worker(spec));
        };
        if let Some(skipped) = conflicts::unsupported(pod) {
            return Mutation::unpatched([skipped]);
        }
        let mut findings = Vec::new();
        if let Some(pin) = Pin::of(spec).filter(|pin| pin.by == InjectedBy::Nvca) {
            conflicts::insecure_transport(index, worker, &mut findings);
            findings.extend(self.differing_pin(spec, &pin));
            return Mutation::unpatched(findings);
        }
        let mut patch = PatchText::default();
        match self.installer.ensure(spec, worker, &mut patch) {
            Ok(warning) => findings.extend(warning),
            Err(skipped) if !skipped.is_error() => return Mutation::unpatched([skipped]),
            Err(refusal) => findings.push(refusal),
        }
        conflicts::reserved_names(spec, &self.config_map, &mut findings);
        conflicts::mounts(index, worker, &self.mount_path, &mut findings);
        conflicts::insecure_transport(index, worker, &mut findings);
        if findings.iter().any(Finding::is_error) {
            return Mutation::unpatched(findings);
        }
        self.ensure_volumes(spec, &mut patch);
        self.ensure_mount(index, worker, &mut patch);
        findings.extend(self.ensure_variable(index, worker, &mut patch));
        findings.extend(self.overriding_argument(index, worker));
        self.ensure_metadata(pod, &mut patch);
        Mutation { patch, findings }
    }

    fn differing_pin(&self, spec: &Spec, pin: &Pin) -> Option<Finding> {
        let (index, _) = spec.installer().filter(|_| pin.fingerprint != self.fingerprint)?;
        // Two whole fingerprints would not leave room for the remedy in a warning of 256 characters.
        let (theirs, ours) = (pin.fingerprint.short(), self.fingerprint.short());
        let message = format!("NVCA pinned {theirs}, but Gatewright's bundle is {ours}");
        Some(codes::PIN_DIFFERS.at(Path::of("spec.initContainers").index(index).field("args"), message))
    }

    fn ensure_volumes(&self, spec: &Spec, patch: &mut PatchText) {
        let mut is_empty = spec.volumes.is_empty;
        let mut add =
            |patch: &mut _, volume| append(patch, "/spec/volumes", std::mem::take(&mut is_empty), volume);
        let existing = spec.volume(BUNDLE_VOLUME);
        match existing.and_then(|(index, volume)| Some((index, volume.config_map.as_ref()?))) {
            Some((_, source)) if self.is_current(source) => {}
            Some((index, _)) => {
                patch.add(format_args!("/spec/volumes/{index}/configMap/name"), &self.config_map);
                patch.add(format_args!("/spec/volumes/{index}/configMap/items"), &items(&self.key));
                patch.add(format_args!("/spec/volumes/{index}/configMap/optional"), &false);
            }
            None => add(patch, &self.bundle_volume),
        }
        if spec.volume(MERGED_VOLUME).is_none() {
            add(patch, &self.merged_volume);
        }
    }

    fn is_current(&self, source: &ConfigMapSource) -> bool {
        source.name == self.config_map
            && !source.is_optional
            && matches!(&*source.items, [item] if item.key == self.key && item.path == BUNDLE_FILE)
    }

    fn ensure_mount(&self, index: usize, worker: &Container, patch: &mut PatchText) {
        let list = format_args!("/spec/containers/{index}/volumeMounts");
        let ours =
            || worker.volume_mounts.iter().enumerate().filter(|(_, mount)| mount.name == MERGED_VOLUME);
        let in_place = ours().find(|(_, mount)| mount.path == self.mount_path);
        match in_place.or_else(|| ours().next()) {
            Some((_, mount)) if in_place.is_some() && !mount.has_sub_path && mount.is_read_only => {}
            Some((position, _)) => patch.replace(format_args!("{list}/{position}"), &self.mount),
            None => append(patch, list, worker.volume_mounts.is_empty(), &self.mount),
        }
    }

    /// Kubernetes uses the last of duplicate variables, so each one is rewritten.
    fn ensure_variable(&self, index: usize, worker: &Container, patch: &mut PatchText) -> Option<Finding> {
        let list = format_args!("/spec/containers/{index}/env");
        if worker.variables(CERT_PATH_VARIABLE).next().is_none() {
            append(patch, list, worker.env.is_empty, &self.variable);
        }
        let mut overridden = None;
        for (position, variable) in worker.variables(CERT_PATH_VARIABLE) {
            if variable.is_reference || variable.value != self.cert_path {
                patch.replace(format_args!("{list}/{position}"), &self.variable);
                overridden = Some(position);
            }
        }
        let entry = worker_path(index).field("env").index(overridden?);
        Some(
            codes::VARIABLE_OVERRIDDEN
                .at(entry, format!("{CERT_PATH_VARIABLE} is replaced with {}", self.cert_path)),
        )
    }

    fn overriding_argument(&self, index: usize, worker: &Container) -> Option<Finding> {
        let words = worker.words().flat_map(str::split_ascii_whitespace);
        let file = last_value(words, "--tls-cert-path")
            .filter(|file| *file != self.cert_path && !file.contains(CERT_PATH_VARIABLE))?;
        let message = format!("--tls-cert-path makes the worker read {} instead of the bundle", quoted(file));
        Some(codes::ARGUMENT_WINS.at(worker_path(index).field("args"), message))
    }

    fn ensure_metadata(&self, pod: &Pod, patch: &mut PatchText) {
        let empty = PodMetadata::default();
        if pod.metadata.is_none() {
            patch.add("/metadata", &json!({}));
        }
        let metadata = pod.metadata.as_ref().unwrap_or(&empty);
        self.label.ensure(&metadata.labels, patch);
        self.annotation.ensure(&metadata.annotations, patch);
    }
}

/// The volume's `items`. The key is named after the bundle, so a rotation cannot change what a pod mounts.
fn items(key: &str) -> Value {
    json!([{"key": key, "path": BUNDLE_FILE}])
}

fn worker_path(index: usize) -> Path {
    Path::of("spec.containers").index(index)
}
