//! Deciding what a new pod needs, and building the patch that gives it.

mod conflicts;
mod edits;
mod installer;

use gatewright_policy::codes::trust as codes;
use gatewright_policy::{Finding, Path, quoted};
use json_patch::Patch;
use serde_json::json;

use self::edits::Edits;
use crate::names::{
    BUNDLE_FILE, BUNDLE_VOLUME, CERT_PATH_VARIABLE, FINGERPRINT_ANNOTATION, INJECTED, LABEL, MERGED_FILE,
    MERGED_VOLUME,
};
use crate::pod::{ConfigMapSource, Container, Pod, Spec, last_value, undecodable};
use crate::{Fingerprint, InjectedBy, Pin, TrustSettings};

/// With any error among the findings, the patch is empty.
#[derive(Debug, Default)]
pub struct Mutation {
    pub patch: Patch,
    pub findings: Vec<Finding>,
}

impl Mutation {
    fn unpatched(findings: impl IntoIterator<Item = Finding>) -> Self {
        Self { patch: Patch::default(), findings: findings.into_iter().collect() }
    }
}

/// Injects one bundle. Everything that does not depend on the pod is worked out once.
#[derive(Clone, Debug)]
pub struct Injector {
    fingerprint: Fingerprint,
    pin: String,
    key: String,
    config_map: String,
    mount_path: String,
    cert_path: String,
    installer: installer::Template,
}

impl Injector {
    pub(crate) fn new(settings: &TrustSettings, fingerprint: &Fingerprint) -> Self {
        Self {
            fingerprint: fingerprint.clone(),
            pin: fingerprint.to_string(),
            key: fingerprint.key(),
            config_map: settings.config_map_name.clone(),
            mount_path: settings.mount_path.clone(),
            cert_path: format!("{}/{MERGED_FILE}", settings.mount_path),
            installer: installer::Template::new(&settings.installer, fingerprint),
        }
    }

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
        if let Some(skipped) = conflicts::unsupported(pod, spec) {
            return Mutation::unpatched([skipped]);
        }
        let mut findings = Vec::new();
        if let Some(pin) = Pin::of(spec).filter(|pin| pin.by == InjectedBy::Nvca) {
            conflicts::insecure_transport(index, worker, &mut findings);
            findings.extend(self.differing_pin(spec, &pin));
            return Mutation::unpatched(findings);
        }
        let mut edits = Edits::default();
        match self.installer.ensure(spec, worker, &mut edits) {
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
        self.ensure_volumes(spec, &mut edits);
        self.ensure_mount(index, worker, &mut edits);
        findings.extend(self.ensure_variable(index, worker, &mut edits));
        findings.extend(self.outranking_argument(index, worker));
        self.ensure_marks(pod, &mut edits);
        Mutation { patch: edits.into_patch(), findings }
    }

    fn differing_pin(&self, spec: &Spec, pin: &Pin) -> Option<Finding> {
        let (index, _) = spec.installer().filter(|_| pin.fingerprint != self.fingerprint)?;
        // Two whole fingerprints would not leave room for the remedy in a warning of 256 characters.
        let (theirs, ours) = (pin.fingerprint.short(), self.fingerprint.short());
        let message = format!("NVCA pinned {theirs}, but Gatewright's bundle is {ours}");
        Some(codes::PIN_DIFFERS.at(Path::of("spec.initContainers").index(index).field("args"), message))
    }

    fn ensure_volumes(&self, spec: &Spec, edits: &mut Edits) {
        // The key names the bundle, so a rotation cannot change what this pod mounts.
        let items = || json!([{"key": self.key, "path": BUNDLE_FILE}]);
        let mut missing = Vec::new();
        match spec
            .volume(BUNDLE_VOLUME)
            .and_then(|(index, volume)| Some((index, volume.config_map.as_ref()?)))
        {
            Some((_, source)) if self.is_current(source) => {}
            Some((index, _)) => {
                edits.set(format!("/spec/volumes/{index}/configMap/name"), json!(self.config_map));
                edits.set(format!("/spec/volumes/{index}/configMap/items"), items());
                edits.set(format!("/spec/volumes/{index}/configMap/optional"), json!(false));
            }
            None => {
                let mut volume =
                    json!({"name": BUNDLE_VOLUME, "configMap": {"name": self.config_map, "optional": false}});
                volume["configMap"]["items"] = items();
                missing.push(volume);
            }
        }
        if spec.volume(MERGED_VOLUME).is_none() {
            missing.push(json!({"name": MERGED_VOLUME, "emptyDir": {"medium": "Memory"}}));
        }
        edits.append("/spec/volumes", spec.volumes.is_empty, missing);
    }

    fn is_current(&self, source: &ConfigMapSource) -> bool {
        source.name == self.config_map
            && !source.is_optional
            && matches!(&*source.items, [item] if item.key == self.key && item.path == BUNDLE_FILE)
    }

    fn ensure_mount(&self, index: usize, worker: &Container, edits: &mut Edits) {
        let list = format!("/spec/containers/{index}/volumeMounts");
        let wanted = || json!({"name": MERGED_VOLUME, "mountPath": self.mount_path, "readOnly": true});
        let ours =
            || worker.volume_mounts.iter().enumerate().filter(|(_, mount)| mount.name == MERGED_VOLUME);
        let in_place = ours().find(|(_, mount)| mount.path == self.mount_path);
        match in_place.or_else(|| ours().next()) {
            Some((_, mount)) if in_place.is_some() && !mount.has_sub_path && mount.is_read_only => {}
            Some((position, _)) => edits.replace(format!("{list}/{position}"), wanted()),
            None => edits.append(&list, worker.volume_mounts.is_empty(), vec![wanted()]),
        }
    }

    /// Kubernetes uses the last of duplicate variables, so each one is rewritten.
    fn ensure_variable(&self, index: usize, worker: &Container, edits: &mut Edits) -> Option<Finding> {
        let list = format!("/spec/containers/{index}/env");
        let wanted = || json!({"name": CERT_PATH_VARIABLE, "value": self.cert_path});
        if worker.variables(CERT_PATH_VARIABLE).next().is_none() {
            edits.append(&list, worker.env.is_empty, vec![wanted()]);
        }
        let mut overridden = None;
        for (position, variable) in worker.variables(CERT_PATH_VARIABLE) {
            if variable.is_reference || variable.value != self.cert_path {
                edits.replace(format!("{list}/{position}"), wanted());
                overridden = Some(position);
            }
        }
        let path = worker_path(index).field("env").index(overridden?);
        Some(
            codes::VARIABLE_OVERRIDDEN
                .at(path, format!("{CERT_PATH_VARIABLE} is replaced with {}", self.cert_path)),
        )
    }

    fn outranking_argument(&self, index: usize, worker: &Container) -> Option<Finding> {
        let words = worker.words().flat_map(str::split_ascii_whitespace);
        let file = last_value(words, "--tls-cert-path")
            .filter(|file| *file != self.cert_path && !file.contains(CERT_PATH_VARIABLE))?;
        let message = format!("--tls-cert-path makes the worker read {} instead of the bundle", quoted(file));
        Some(codes::ARGUMENT_WINS.at(worker_path(index).field("args"), message))
    }

    fn ensure_marks(&self, pod: &Pod, edits: &mut Edits) {
        let Some(metadata) = &pod.metadata else {
            let marks =
                json!({"labels": {LABEL: INJECTED}, "annotations": {FINGERPRINT_ANNOTATION: self.pin}});
            return edits.set("/metadata".to_owned(), marks);
        };
        edits.ensure_entry("/metadata/labels", &metadata.labels, LABEL, INJECTED);
        edits.ensure_entry("/metadata/annotations", &metadata.annotations, FINGERPRINT_ANNOTATION, &self.pin);
    }
}

fn worker_path(index: usize) -> Path {
    Path::of("spec.containers").index(index)
}
