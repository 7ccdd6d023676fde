//! Where to run `nvidia-smi`: the node's pod of the device plugin's DaemonSet.

use gatewright_api::Selector;
use gatewright_k8s::{Condition, Metadata, quoted};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

const NAMESPACE_KEY: &str = "gpu-operator-namespace";
const DAEMON_SET_KEY: &str = "device-plugin-daemonset";
const CONTAINER: &str = "nvidia-device-plugin";

/// A bad value of the reconciler's `--set` flag.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SetError {
    /// Holds the whole value.
    #[error("--set {}: expected KEY=VALUE, with neither part empty", quoted(.0))]
    Malformed(String),
    /// Holds the whole value, not only its key.
    #[error("--set {}: unknown key; the keys are {DAEMON_SET_KEY} and {NAMESPACE_KEY}", quoted(.0))]
    UnknownKey(String),
}

/// The device plugin's DaemonSet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// Not validated, so it may be no legal name.
    pub namespace: String,
    /// The DaemonSet's name, also not validated.
    pub name: String,
}

impl Location {
    /// From the values of `--set`. Each is split at its first `=`, nothing is trimmed, and the last one wins.
    pub fn parse(assignments: &[impl AsRef<str>]) -> Result<Self, SetError> {
        let (mut namespace, mut name) = ("gpu-operator", "nvidia-device-plugin-daemonset");
        for assignment in assignments.iter().map(AsRef::as_ref) {
            match assignment.split_once('=') {
                None | Some(("", _) | (_, "")) => return Err(SetError::Malformed(assignment.to_owned())),
                Some((NAMESPACE_KEY, value)) => namespace = value,
                Some((DAEMON_SET_KEY, value)) => name = value,
                Some(_) => return Err(SetError::UnknownKey(assignment.to_owned())),
            }
        }
        Ok(Self { namespace: namespace.to_owned(), name: name.to_owned() })
    }

    /// The container to run in, among the `pods` of one node. The error says why there is not exactly one.
    pub fn choose<'a>(
        &self,
        daemon_set: Option<&DaemonSet>,
        pods: impl IntoIterator<Item = &'a Pod>,
    ) -> Result<Container, String> {
        let name = quoted(&format!("{}/{}", self.namespace, self.name));
        let daemon_set = daemon_set.ok_or_else(|| {
            format!("there is no DaemonSet {name}; name it with --set {NAMESPACE_KEY}=... and --set {DAEMON_SET_KEY}=...")
        })?;
        let mut ready = pods.into_iter().filter(|pod| daemon_set.owns(pod)).filter_map(Pod::container);
        match (ready.next(), ready.next()) {
            (Some(container), None) => Ok(container),
            (None, _) => Err(format!("the DaemonSet {name} has no ready pod on this node")),
            (Some(_), Some(_)) => Err(format!("the DaemonSet {name} has several ready pods on this node")),
        }
    }
}

/// One run of a container. It compares unequal after a restart, or once the pod is replaced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Container {
    /// The pod's name, in the DaemonSet's namespace.
    pub pod: String,
    /// The device plugin's container, or else the pod's first.
    pub name: String,
    uid: String,
    restarts: u32,
}

/// The parts of a DaemonSet that identify its pods.
#[derive(Debug, PartialEq, Eq, Deserialize)]
pub struct DaemonSet {
    #[serde(deserialize_with = "Metadata::without_managed_fields")]
    metadata: Metadata,
    spec: DaemonSetSpec,
}

#[derive(Debug, PartialEq, Eq, Deserialize)]
struct DaemonSetSpec {
    #[serde(deserialize_with = "owned_selector")]
    selector: Selector<'static>,
}

fn owned_selector<'de, D: Deserializer<'de>>(input: D) -> Result<Selector<'static>, D::Error> {
    Selector::deserialize(Value::deserialize(input)?).map_err(serde::de::Error::custom)
}

impl DaemonSet {
    fn owns(&self, pod: &Pod) -> bool {
        pod.metadata.owner("DaemonSet").is_some_and(|owner| owner.uid == self.metadata.uid)
            && self.spec.selector.matches(|key| pod.metadata.label(key))
    }
}

/// The parts of a pod that [`Location::choose`] reads.
#[derive(Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Pod {
    #[serde(deserialize_with = "Metadata::without_managed_fields")]
    metadata: Metadata,
    spec: PodSpec,
    status: PodStatus,
}

#[derive(Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    node_name: String,
    containers: Vec<ContainerEntry>,
}

#[derive(Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodStatus {
    conditions: Vec<Condition>,
    container_statuses: Vec<ContainerEntry>,
}

/// A container, or its status.
#[derive(Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerEntry {
    name: String,
    restart_count: u32,
}

impl Pod {
    /// Empty until the pod is scheduled.
    pub fn node(&self) -> &str {
        &self.spec.node_name
    }

    /// `None` unless the pod is ready and not terminating.
    fn container(&self) -> Option<Container> {
        let is_ready = self.status.conditions.iter().any(|it| it.kind == "Ready" && it.status == "True");
        let containers = &self.spec.containers;
        let name =
            &containers.iter().find(|container| container.name == CONTAINER).or(containers.first())?.name;
        let status = self.status.container_statuses.iter().find(|status| status.name == *name);
        (is_ready && !self.metadata.is_terminating()).then(|| Container {
            pod: self.metadata.name.clone(),
            name: name.clone(),
            uid: self.metadata.uid.clone(),
            restarts: status.map_or(0, |status| status.restart_count),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_has_its_own_default_and_its_last_value_as_written() {
        let location =
            Location::parse(&["device-plugin-daemonset=a", "device-plugin-daemonset= b,c=d"]).unwrap();
        assert_eq!((&*location.namespace, &*location.name), ("gpu-operator", " b,c=d"));
        let location = Location::parse(&["gpu-operator-namespace=kube-system"]).unwrap();
        assert_eq!(
            (&*location.namespace, &*location.name),
            ("kube-system", "nvidia-device-plugin-daemonset")
        );
    }

    #[test]
    fn a_malformed_or_unknown_assignment_is_an_error() {
        for text in ["foo", "=bar", "foo=", "gpu-operator-namespace="] {
            assert_eq!(Location::parse(&[text]), Err(SetError::Malformed(text.into())));
        }
        let padded = " gpu-operator-namespace=a";
        assert_eq!(Location::parse(&[padded]), Err(SetError::UnknownKey(padded.into())));
    }
}
