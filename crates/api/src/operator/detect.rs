//! Detecting from pods and Deployments which version of NVIDIA's operator runs.

use gatewright_k8s::{ImageRef, Metadata, quoted};
use serde::Deserialize;

use super::settings::full_version;
use crate::{Mode, OperatorSettings, Version};

/// The label selector of the pods and Deployments to look at.
pub const OPERATOR_SELECTOR: &str = "control-plane=controller-manager";
const FIRST_WITH_BRIDGE: &str = "v0.18.0";
const FIRST_WITHOUT_BRIDGE: &str = "v0.23.0";
/// Only an operator with the bridge reads this variable, whatever its tag says.
const BRIDGE_VARIABLE: &str = "LEGACY_CLEANUP_DELAY";

const UNKNOWN_VERSION: &str =
    " Its tag names no release: map the tag or digest to one in the setting operator.versions.";
const UNKNOWN_NAMESPACE: &str = " If that is the operator, add its namespace to the setting \
    operator.namespaces; if not, to operator.ignoredNamespaces.";
const UNKNOWN_IMAGE: &str = " If that is the operator, add its repository to the setting operator.images; \
    if not, to operator.ignoredImages.";

/// A pod or a Deployment.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Workload {
    metadata: Metadata,
    spec: WorkloadSpec,
    status: WorkloadStatus,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct WorkloadSpec {
    replicas: Option<i32>,
    template: Option<Box<Workload>>,
    containers: Vec<Container>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct WorkloadStatus {
    phase: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Container {
    image: String,
    env: Vec<Variable>,
}

#[derive(Debug, Deserialize)]
struct Variable {
    name: String,
}

fn repository_ends_with(image: &str, endings: &[String]) -> bool {
    let repository = ImageRef::split(image).repository;
    let mut rests = endings.iter().filter_map(|ending| repository.strip_suffix(ending));
    rests.any(|rest| rest.is_empty() || rest.ends_with('/'))
}

/// `None` if neither the settings nor the tag give the operator's version.
fn mode_of(container: &Container, settings: &OperatorSettings) -> Option<Mode> {
    let ImageRef { tag, digest, .. } = ImageRef::split(&container.image);
    let mapped = [digest, tag].into_iter().find_map(|key| settings.versions.get(key.unwrap_or_default()));
    let version = full_version(mapped.map(String::as_str).or(tag)?)?;
    let is_before = |first| Some(version) < Version::parse(first);
    Some(if is_before(FIRST_WITH_BRIDGE) {
        Mode::Old
    } else if is_before(FIRST_WITHOUT_BRIDGE) || container.env.iter().any(|it| it.name == BRIDGE_VARIABLE) {
        Mode::Bridged
    } else {
        Mode::Ours
    })
}

/// A workload that is or may be the operator. Of several, the minimum decides the mode.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DetectedOperator {
    /// The mode if this were the only such workload.
    pub mode: Mode,
    /// Why, in sentences for users. For an unknown mode they name the setting to change.
    pub evidence: String,
}

impl DetectedOperator {
    /// `None` for a workload that has ended, or that cannot be the operator.
    pub fn of(workload: &Workload, settings: &OperatorSettings) -> Option<Self> {
        let Workload { metadata: Metadata { namespace, name, .. }, spec, status } = workload;
        let (kind, pod) =
            spec.template.as_ref().map_or(("Pod", spec), |template| ("Deployment", &template.spec));
        let has_ended = spec.replicas == Some(0) || matches!(&*status.phase, "Succeeded" | "Failed");
        if has_ended || settings.ignored_namespaces.contains(namespace) {
            return None;
        }
        let find_container =
            |endings: &[String]| pod.containers.iter().find(|it| repository_ends_with(&it.image, endings));
        let (container, mode) =
            match (find_container(&settings.images), settings.namespaces.contains(namespace)) {
                (Some(container), true) => (container, mode_of(container, settings).ok_or(UNKNOWN_VERSION)),
                (Some(container), false) => (container, Err(UNKNOWN_NAMESPACE)),
                (None, true) if find_container(&settings.ignored_images).is_none() => {
                    (pod.containers.first()?, Err(UNKNOWN_IMAGE))
                }
                (None, _) => return None,
            };
        let (mode, advice) = (mode.unwrap_or(Mode::Unknown), mode.err().unwrap_or_default());
        let image = container.image.split_once('@').map_or(&*container.image, |(name, _digest)| name);
        let evidence = format!("{kind} {namespace}/{name} runs {}.{advice}", quoted(image));
        Some(Self { mode, evidence })
    }

    /// An unknown mode, because pods or Deployments could not be read.
    pub fn failed(cause: impl std::fmt::Display) -> Self {
        let evidence = format!(
            "The look-up failed: {cause}. It needs the right to list and watch pods and Deployments in all namespaces."
        );
        Self { mode: Mode::Unknown, evidence }
    }

    /// The cluster's mode, given the minimum of the detected operators. With none it is [`Mode::Ours`].
    pub fn mode(deciding: Option<&Self>) -> Mode {
        deciding.map_or(Mode::Ours, |detected| detected.mode)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const IMAGE: &str = "registry.example.com:5000/nvidia/skyhook/operator";

    fn pod(namespace: &str, image: &str) -> Value {
        json!({"metadata": {"namespace": namespace, "name": "manager"},
            "spec": {"containers": [{"image": "example.com/proxy:v0.1.0"}, {"image": image}]}})
    }

    fn detect(workload: &Value, settings: &OperatorSettings) -> Option<DetectedOperator> {
        DetectedOperator::of(&Workload::deserialize(workload).unwrap(), settings)
    }

    fn mode(workload: &Value) -> Option<Mode> {
        detect(workload, &OperatorSettings::default()).map(|detected| detected.mode)
    }

    #[test]
    fn the_tag_decides_the_mode() {
        for (suffix, expected) in [
            (":v0.17.0", Mode::Old),
            (":0.9.1@sha256:abc", Mode::Old),
            (":v0.18.0", Mode::Bridged),
            (":v0.23.0-rc.1", Mode::Bridged),
            (":v0.23.0", Mode::Ours),
            (":v1.0.0", Mode::Ours),
            (":latest", Mode::Unknown),
            (":4711", Mode::Unknown),
            ("@sha256:abc", Mode::Unknown),
            ("", Mode::Unknown),
        ] {
            assert_eq!(mode(&pod("skyhook", &format!("{IMAGE}{suffix}"))), Some(expected), "{suffix}");
        }
    }

    #[test]
    fn a_late_version_that_still_has_the_bridge_is_bridged() {
        let mut late = pod("nodewright", "nvcr.io/nvidia/nodewright/operator:v0.24.0");
        late["spec"]["containers"][1]["env"] = json!([{"name": "LEGACY_CLEANUP_DELAY", "value": "24h"}]);
        assert_eq!(mode(&late), Some(Mode::Bridged));
    }

    #[test]
    fn only_what_runs_or_will_run_counts() {
        let mut old = pod("skyhook", &format!("{IMAGE}:v0.17.0"));
        let deployment = |replicas: i32| json!({"metadata": old["metadata"], "spec": {"replicas": replicas, "template": old}});
        assert_eq!(mode(&deployment(1)), Some(Mode::Old));
        assert_eq!(mode(&deployment(0)), None);
        old["status"] = json!({"phase": "Failed"});
        assert_eq!(mode(&old), None);
        assert_eq!(mode(&pod("team", "example.com/notskyhook/operator:v0.1.0")), None);
    }

    #[test]
    fn every_unknown_names_the_setting_that_resolves_it() {
        let elsewhere = pod("team", &format!("{IMAGE}:v0.17.0"));
        let mirrored = pod("skyhook", "example.com/mirror:v0.17.0");
        let untagged = pod("skyhook", &format!("{IMAGE}:latest"));
        for (workload, setting, value, expected) in [
            (&elsewhere, "namespaces", json!(["team"]), Some(Mode::Old)),
            (&elsewhere, "ignoredNamespaces", json!(["team"]), None),
            (&mirrored, "images", json!(["mirror"]), Some(Mode::Old)),
            (&mirrored, "ignoredImages", json!(["example.com/mirror"]), None),
            (&untagged, "versions", json!({"latest": "v0.20.0"}), Some(Mode::Bridged)),
        ] {
            let unknown = detect(workload, &OperatorSettings::default()).unwrap();
            assert_eq!(unknown.mode, Mode::Unknown);
            assert!(unknown.evidence.contains(&format!("operator.{setting}")), "{}", unknown.evidence);
            let settings = OperatorSettings::deserialize(json!({setting: value})).unwrap();
            assert_eq!(detect(workload, &settings).map(|detected| detected.mode), expected, "{setting}");
        }
    }
}
