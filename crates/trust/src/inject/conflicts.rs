//! Reasons to refuse a pod, or to leave it alone.

use gatewright_k8s::{Path, quoted};
use gatewright_policy::Finding;
use gatewright_policy::codes::trust as codes;

use super::worker_path;
use crate::names::{BUNDLE_VOLUME, INSECURE_VARIABLE, INSTALLER, MERGED_VOLUME, MIRROR_ANNOTATION, OS_LABEL};
use crate::pod::{Container, Pod, Spec};

const INSECURE_FLAG: &str = "--quic-insecure";

/// The installer is appended, so it would run after a sidecar has read its roots.
pub fn sidecar_worker(spec: &Spec) -> Option<Finding> {
    let path = Path::of("spec.initContainers").index(spec.sidecar_worker()?);
    let remedy = "Move it to spec.containers, or mount the roots yourself.";
    Some(codes::SKIPPED.at(path, "a worker that is a sidecar gets no trust bundle").remedy(remedy))
}

/// Pods that the API server would refuse once injected, or whose node could not run the installer.
pub fn unsupported(pod: &Pod) -> Option<Finding> {
    let (path, kind) = if pod.spec.os == "windows" {
        (Path::of("spec.os.name"), "Windows")
    } else if pod.spec.node_selector.get(OS_LABEL) == Some("windows") {
        (Path::of("spec.nodeSelector").key(OS_LABEL), "Windows")
    } else if pod.annotation(MIRROR_ANNOTATION).is_some() {
        (Path::annotation(MIRROR_ANNOTATION), "static")
    } else {
        return None;
    };
    Some(codes::SKIPPED.at(path, format!("a {kind} pod gets no trust bundle")))
}

pub fn reserved_names(spec: &Spec, config_map: &str, findings: &mut Vec<Finding>) {
    let mut reserved = |list, index, name, holder| {
        let message = format!("the name {name} is reserved for {holder}");
        findings.push(codes::RESERVED_NAME.at(Path::of(list).index(index).field("name"), message));
    };
    let mut injected = false;
    match spec.installer() {
        Some((_, container)) if container.is_installer() => injected = true,
        Some((index, _)) => reserved("spec.initContainers", index, INSTALLER, "the trust installer"),
        None => {}
    }
    if let Some((index, _)) = spec.container(INSTALLER) {
        reserved("spec.containers", index, INSTALLER, "the trust installer");
    }
    // If the pod has an installer, these volumes come from an earlier injection, perhaps with other settings.
    if let Some((index, volume)) = spec.volume(BUNDLE_VOLUME)
        && !volume.config_map.as_ref().is_some_and(|source| injected || source.name == config_map)
    {
        reserved("spec.volumes", index, BUNDLE_VOLUME, "the trust bundle's ConfigMap");
    }
    if let Some((index, volume)) = spec.volume(MERGED_VOLUME)
        && !volume.empty_dir.as_ref().is_some_and(|medium| injected || medium == "Memory")
    {
        reserved("spec.volumes", index, MERGED_VOLUME, "the merged certificates");
    }
}

pub fn mounts(index: usize, worker: &Container, mount_path: &str, findings: &mut Vec<Finding>) {
    let ours = segments(mount_path);
    for (position, mount) in worker.volume_mounts.iter().enumerate() {
        // The API server refuses an empty path later.
        let foreign = mount.name != MERGED_VOLUME && !mount.path.is_empty();
        if foreign && segments(&mount.path).iter().zip(&ours).all(|(theirs, ours)| theirs == ours) {
            let path = worker_path(index).field("volumeMounts").index(position).field("mountPath");
            let (name, at) = (quoted(&mount.name), quoted(&mount.path));
            let message = format!("volume {name} at {at} overlaps the trusted certificates at {mount_path}");
            findings.push(codes::MOUNT_CONFLICT.at(path, message));
        }
    }
}

/// The segments of the cleaned path. The kubelet resolves a relative mount path against the root.
fn segments(path: &str) -> Vec<&str> {
    let mut cleaned = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." => cleaned.truncate(cleaned.len().saturating_sub(1)),
            _ => cleaned.push(segment),
        }
    }
    cleaned
}

pub fn insecure_transport(index: usize, worker: &Container, findings: &mut Vec<Finding>) {
    let mut refuse = |list, position, switch| {
        let message = format!("{switch} turns off the check of the router's certificate");
        findings.push(codes::INSECURE_TRANSPORT.at(worker_path(index).field(list).index(position), message));
    };
    for (list, words) in [("command", &worker.command), ("args", &worker.args)] {
        if let Some(position) = words.iter().position(|text| has_insecure_flag(text)) {
            refuse(list, position, INSECURE_FLAG);
        }
    }
    if let Some((position, variable)) = worker.variables(INSECURE_VARIABLE).next_back()
        && variable.value.eq_ignore_ascii_case("true")
    {
        refuse("env", position, INSECURE_VARIABLE);
    }
}

/// `text` is one argument, or a whole script given to a shell.
fn has_insecure_flag(text: &str) -> bool {
    text.contains(INSECURE_FLAG)
        && text
            .split(|character: char| character.is_ascii_whitespace() || matches!(character, '"' | '\'' | ';'))
            .filter_map(|word| word.strip_prefix(INSECURE_FLAG))
            .any(|rest| rest.is_empty() || rest.strip_prefix('=').is_some_and(|value| value != "false"))
}
