//! A node's GPUs, from NFD's list of its PCI functions.

use gatewright_k8s::{Metadata, Resource};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// NFD's worker writes one for each node, with the node's name.
pub const NODE_FEATURE: Resource = Resource::new("nfd.k8s-sigs.io/v1alpha1", "NodeFeature", "nodefeatures");
const NODE_NAME: &str = "nfd.node.kubernetes.io/node-name";
pub(crate) const NVIDIA: &str = "10de";
/// VGA and 3D controllers. NVIDIA's switches, bridges and audio functions have other classes.
pub(crate) const GPU_CLASSES: [&str; 2] = ["0300", "0302"];
/// A list with more GPUs than this is treated as unusable.
const MAX_GPUS: usize = 256;

/// The PCI ids of a GPU, each as four hexadecimal digits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PciIds {
    /// Always 10de, which is NVIDIA.
    pub(crate) vendor: String,
    /// Identifies the model, such as 2330 for an H100.
    pub(crate) device: String,
    /// 0300 for a VGA controller, or 0302 for a 3D controller.
    pub(crate) class: String,
}

/// The parts of a NodeFeature that are read.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NodeFeature {
    metadata: Metadata,
    spec: Spec,
}

#[derive(Default, Deserialize)]
struct Spec {
    features: Option<Features>,
}

#[derive(Deserialize)]
struct Features {
    instances: Option<Instances>,
}

#[derive(Deserialize)]
struct Instances {
    #[serde(rename = "pci.device")]
    pci: Option<InstanceSet>,
}

#[derive(Deserialize)]
struct InstanceSet {
    elements: Option<Vec<Element>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Element {
    attributes: PciIds,
}

/// What one NodeFeature says about the node of the same name: its GPUs, if it has a usable PCI list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PciList(Option<Vec<PciIds>>);

impl NodeFeature {
    /// `None` unless this is the NFD worker's own object, in a trusted namespace.
    pub fn into_pci_list(self, trusted: &[String]) -> Option<PciList> {
        let Metadata { name, namespace, .. } = &self.metadata;
        let is_own = self.metadata.label(NODE_NAME).is_none_or(|node| node == name);
        (is_own && trusted.contains(namespace)).then(|| PciList(gpus(self.spec)))
    }
}

fn gpus(spec: Spec) -> Option<Vec<PciIds>> {
    let is_id = |id: &str| id.len() == 4 && id.bytes().all(|digit| digit.is_ascii_hexdigit());
    let mut gpus = Vec::new();
    for Element { attributes: mut ids } in spec.features?.instances?.pci?.elements? {
        for id in [&mut ids.vendor, &mut ids.device, &mut ids.class] {
            id.make_ascii_lowercase();
        }
        let is_other = |id: &str, wanted: &[&str]| is_id(id) && !wanted.contains(&id);
        if is_other(&ids.vendor, &[NVIDIA]) || is_other(&ids.class, &GPU_CLASSES) {
            continue;
        }
        // This function may be a GPU, so if its ids are malformed the count is unknown.
        if ![&ids.vendor, &ids.device, &ids.class].into_iter().all(|id| is_id(id)) {
            return None;
        }
        gpus.push(ids);
    }
    (gpus.len() <= MAX_GPUS).then_some(gpus)
}

/// What is known of a node's GPUs now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Discovery<'a> {
    /// The GPUs in PCI address order. Empty means that the node has none.
    Listed(&'a [PciIds]),
    /// The cluster does not serve NodeFeatures.
    NfdMissing,
    /// No trusted namespace has one for the node.
    NodeFeatureMissing,
    /// The node's NodeFeatures have no usable `pci.device` list.
    PciListMissing,
    /// Two trusted namespaces list different GPUs.
    NodeFeaturesDisagree,
}

impl<'a> Discovery<'a> {
    /// From the node's list in each trusted namespace. Lists are never joined, since one may be out of date.
    pub fn of(pci_lists: impl IntoIterator<Item = &'a PciList>) -> Self {
        pci_lists.into_iter().fold(Self::NodeFeatureMissing, |so_far, PciList(gpus)| match (so_far, gpus) {
            (Self::NodeFeatureMissing, None) => Self::PciListMissing,
            (Self::NodeFeatureMissing | Self::PciListMissing, Some(gpus)) => Self::Listed(gpus),
            (Self::Listed(earlier), Some(gpus)) if earlier != gpus => Self::NodeFeaturesDisagree,
            _ => so_far,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn pci_list(namespace: &str, labelled: &str, elements: &Value) -> Option<PciList> {
        let feature = json!({
            "metadata": {"name": "a", "namespace": namespace, "labels": {NODE_NAME: labelled}},
            "spec": {"features": {"instances": {"pci.device": {"elements": elements}}}},
        });
        NodeFeature::deserialize(feature).unwrap().into_pci_list(&["nfd".to_owned()])
    }

    fn list_of(functions: &[(&str, &str, &str)]) -> PciList {
        let element = |(vendor, class, device): &(&str, &str, &str)| json!({"attributes": {"vendor": vendor, "class": class, "device": device}});
        pci_list("nfd", "a", &functions.iter().map(element).collect()).unwrap()
    }

    const H100: (&str, &str, &str) = ("10de", "0302", "2330");

    #[test]
    fn only_nvidia_display_and_3d_controllers_count() {
        let found =
            list_of(&[("10de", "0680", "22a3"), ("1a03", "0300", "2000"), H100, ("10DE", "0300", "24B0")]);
        let devices: Vec<String> = found.0.unwrap().into_iter().map(|ids| ids.device).collect();
        assert_eq!(devices, ["2330", "24b0"]);
    }

    #[test]
    fn a_list_that_cannot_be_counted_is_unknown() {
        assert_eq!(list_of(&[H100, ("10de", "", "2330")]), PciList(None));
        assert_eq!(list_of(&[("10de", "0302", "../x")]), PciList(None));
        assert_eq!(list_of(&[H100; MAX_GPUS + 1]), PciList(None));
        assert_eq!(pci_list("nfd", "a", &Value::Null), Some(PciList(None)));
        assert_eq!(list_of(&[("8086", "", "")]), PciList(Some(Vec::new())));
    }

    #[test]
    fn only_the_nodes_own_object_in_a_trusted_namespace_is_read() {
        assert_eq!(pci_list("tenant", "a", &json!([])), None);
        assert_eq!(pci_list("nfd", "b", &json!([])), None);
    }

    #[test]
    fn a_second_copy_neither_adds_gpus_nor_wins_by_its_order() {
        let (one, two, blank) = (list_of(&[H100]), list_of(&[H100, H100]), PciList(None));
        assert!(matches!(Discovery::of([&blank, &one, &one]), Discovery::Listed([_])));
        assert_eq!(Discovery::of([&one, &two]), Discovery::NodeFeaturesDisagree);
        assert_eq!(Discovery::of([&two, &one, &one]), Discovery::NodeFeaturesDisagree);
        assert_eq!(Discovery::of([&blank]), Discovery::PciListMissing);
        assert_eq!(Discovery::of([]), Discovery::NodeFeatureMissing);
    }
}
