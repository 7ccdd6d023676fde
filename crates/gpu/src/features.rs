//! A node's GPUs, from NFD's list of its PCI functions.

use gatewright_k8s::{Metadata, Resource};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const NODE_FEATURE: Resource = Resource::new("nfd.k8s-sigs.io/v1alpha1", "NodeFeature", "nodefeatures");
const NODE_NAME: &str = "nfd.node.kubernetes.io/node-name";
pub(crate) const NVIDIA: &str = "10de";
/// VGA and 3D controllers. NVIDIA's switches, bridges and audio functions have other classes.
pub(crate) const GPU_CLASSES: [&str; 2] = ["0300", "0302"];
/// A list with more GPUs is taken for a fault.
const MOST_GPUS: usize = 256;

/// The PCI ids of a GPU, each as four hexadecimal digits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PciIds {
    pub vendor: String,
    pub device: String,
    pub class: String,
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
    for Element { attributes: mut slot } in spec.features?.instances?.pci?.elements? {
        for id in [&mut slot.vendor, &mut slot.device, &mut slot.class] {
            id.make_ascii_lowercase();
        }
        let is_other = |id: &str, wanted: &[&str]| is_id(id) && !wanted.contains(&id);
        if is_other(&slot.vendor, &[NVIDIA]) || is_other(&slot.class, &GPU_CLASSES) {
            continue;
        }
        // A function that may be a GPU but cannot be read would make the count a guess.
        if ![&slot.vendor, &slot.device, &slot.class].into_iter().all(|id| is_id(id)) {
            return None;
        }
        gpus.push(slot);
    }
    (gpus.len() <= MOST_GPUS).then_some(gpus)
}

/// What is known of a node's GPUs now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Discovery<'a> {
    Listed(&'a [PciIds]),
    NfdMissing,
    NodeFeatureMissing,
    PciListMissing,
    NodeFeaturesDisagree,
}

impl<'a> Discovery<'a> {
    /// From the node's report in each trusted namespace. Lists are never joined, since one may be a leftover.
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

    fn report(namespace: &str, labelled: &str, elements: &Value) -> Option<PciList> {
        let feature = json!({
            "metadata": {"name": "a", "namespace": namespace, "labels": {NODE_NAME: labelled}},
            "spec": {"features": {"instances": {"pci.device": {"elements": elements}}}},
        });
        NodeFeature::deserialize(feature).unwrap().into_pci_list(&["nfd".to_owned()])
    }

    fn listing(functions: &[(&str, &str, &str)]) -> PciList {
        let element = |(vendor, class, device): &(&str, &str, &str)| json!({"attributes": {"vendor": vendor, "class": class, "device": device}});
        report("nfd", "a", &functions.iter().map(element).collect()).unwrap()
    }

    const H100: (&str, &str, &str) = ("10de", "0302", "2330");

    #[test]
    fn only_nvidia_display_and_3d_controllers_count() {
        let found =
            listing(&[("10de", "0680", "22a3"), ("1a03", "0300", "2000"), H100, ("10DE", "0300", "24B0")]);
        let devices: Vec<String> = found.0.unwrap().into_iter().map(|slot| slot.device).collect();
        assert_eq!(devices, ["2330", "24b0"]);
    }

    #[test]
    fn a_list_that_cannot_be_counted_is_unknown() {
        assert_eq!(listing(&[H100, ("10de", "", "2330")]), PciList(None));
        assert_eq!(listing(&[("10de", "0302", "../x")]), PciList(None));
        assert_eq!(listing(&[H100; MOST_GPUS + 1]), PciList(None));
        assert_eq!(report("nfd", "a", &Value::Null), Some(PciList(None)));
        assert_eq!(listing(&[("8086", "", "")]), PciList(Some(Vec::new())));
    }

    #[test]
    fn only_the_nodes_own_object_in_a_trusted_namespace_is_heard() {
        assert_eq!(report("tenant", "a", &json!([])), None);
        assert_eq!(report("nfd", "b", &json!([])), None);
    }

    #[test]
    fn a_second_copy_neither_adds_gpus_nor_wins_by_its_order() {
        let (one, two, blank) = (listing(&[H100]), listing(&[H100, H100]), PciList(None));
        assert!(matches!(Discovery::of([&blank, &one, &one]), Discovery::Listed([_])));
        assert_eq!(Discovery::of([&one, &two]), Discovery::NodeFeaturesDisagree);
        assert_eq!(Discovery::of([&two, &one, &one]), Discovery::NodeFeaturesDisagree);
        assert_eq!(Discovery::of([&blank]), Discovery::PciListMissing);
        assert_eq!(Discovery::of([]), Discovery::NodeFeatureMissing);
    }
}
