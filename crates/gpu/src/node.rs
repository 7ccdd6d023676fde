//! What a Node's labels and annotations say about its GPUs.

use gatewright_k8s::{Metadata, Node};

use crate::clique::{self, Membership};
use crate::resources::{Mig, MigStrategy, MigType};
use crate::{ManagedNodes, keys};

const PRODUCT: &str = "nvidia.com/gpu.product";
const COUNT: &str = "nvidia.com/gpu.count";
const PRESENT: &str = "nvidia.com/gpu.present";
const CLIQUE: &str = "nvidia.com/gpu.clique";
/// In the product label, this means that GFD's count and memory describe MIG slices.
const MIG_INFIX: &str = "-MIG-";

/// How many whole GPUs a node has, and their clique.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeGpus {
    /// `None` if it is not known, as where GFD's labels count MIG slices.
    pub count: Option<u32>,
    /// `<cluster UUID>.<clique id>`.
    pub clique: Option<String>,
    is_gpu_node: bool,
}

impl NodeGpus {
    /// Prefers the inventory's count, which covers every model. Next is GFD's label, which covers one, and
    /// last the node's capacity, which includes slices and replicas.
    pub fn of(node: &Node, inventoried: Option<u32>) -> Self {
        let metadata = &node.metadata;
        let from_node = match metadata.label(COUNT) {
            Some(_) if metadata.label(PRODUCT).is_some_and(|product| product.contains(MIG_INFIX)) => None,
            Some(count) => count.parse().ok(),
            None => node.gpu_capacity(),
        };
        Self {
            count: inventoried.or(from_node),
            // The label comes first, since the annotation goes stale once the inventory is switched off.
            clique: metadata.label(CLIQUE).or(metadata.annotation(keys::CLIQUE)).and_then(clique::parse),
            is_gpu_node: has_gpu_labels(metadata),
        }
    }

    /// Whether the node is marked as having GPUs, but their number is not known.
    pub fn are_uncounted(&self) -> bool {
        self.is_gpu_node && self.count.is_none()
    }
}

fn has_gfd_labels(node: &Metadata) -> bool {
    [PRODUCT, COUNT].iter().any(|key| node.label(key).is_some())
}

fn has_gpu_labels(node: &Metadata) -> bool {
    has_gfd_labels(node) || node.label(PRESENT) == Some("true")
}

/// GFD's node-wide values.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Gfd {
    pub product: Option<String>,
    pub memory_mib: Option<u64>,
    pub driver_version: Option<String>,
    pub mig: Option<Mig>,
}

impl Gfd {
    pub fn of(node: &Metadata) -> Self {
        let product = node.label(PRODUCT);
        let sliced = product.and_then(|product| product.split_once(MIG_INFIX));
        let model = sliced.map(|(model, _)| model).or(product).map(|model| model.trim_end_matches("-SHARED"));
        Self {
            product: model.filter(|model| !model.is_empty()).map(str::to_owned),
            memory_mib: node
                .label("nvidia.com/gpu.memory")
                .filter(|_| sliced.is_none())
                .and_then(|mib| mib.parse().ok()),
            driver_version: node.label("nvidia.com/cuda.driver-version.full").map(str::to_owned),
            mig: mig(node, sliced.map(|(_, profile)| profile.trim_end_matches("-SHARED"))),
        }
    }
}

/// `single_profile` is the MIG profile in the product label, which has one under the strategy `single`.
fn mig(node: &Metadata, single_profile: Option<&str>) -> Option<Mig> {
    let mixed = node.labels.iter().filter_map(|(key, count)| {
        Some((key.strip_prefix("nvidia.com/mig-")?.strip_suffix(".count")?, count.as_str()))
    });
    let single = single_profile.filter(|profile| *profile != "INVALID").zip(node.label(COUNT));
    let types: Vec<MigType> = mixed
        .chain(single)
        .filter_map(|(name, count)| Some(MigType { name: name.to_owned(), count: count.parse().ok()? }))
        .collect();
    let capable = !types.is_empty() || node.label("nvidia.com/mig.capable")? == "true";
    let strategy = match node.label("nvidia.com/mig.strategy") {
        Some("single") => MigStrategy::Single,
        Some("mixed") => MigStrategy::Mixed,
        _ => MigStrategy::None,
    };
    Some(Mig { capable, strategy, types })
}

/// What the inventory keeps of a Node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GpuNode {
    pub(crate) metadata: Metadata,
    pub(crate) is_managed: bool,
    /// Whether the GPU Operator or GFD has marked it, which matters while no PCI list is known.
    pub(crate) has_gpu_labels: bool,
    /// What GFD's label says of the clique.
    pub labelled_clique: Membership,
    pub(crate) gfd: Gfd,
}

impl GpuNode {
    /// Keeps only the labels and annotations that the inventory writes, since a cache holds every node.
    pub fn new(mut metadata: Metadata, managed: &ManagedNodes) -> Self {
        let labelled_clique = match metadata.label(CLIQUE) {
            // NFD can briefly remove all of GFD's labels, which says nothing about the clique.
            None if !has_gfd_labels(&metadata) => Membership::Unknown,
            label => label.and_then(clique::parse).map_or(Membership::NoClique, Membership::Member),
        };
        let has_gpu_labels = has_gpu_labels(&metadata);
        let is_managed = managed.includes(&metadata);
        let gfd = Gfd::of(&metadata);
        metadata.labels.retain(|key, _| key == keys::APPROVED);
        metadata.annotations.retain(|key, _| key == keys::CLIQUE);
        Self { metadata, is_managed, has_gpu_labels, labelled_clique, gfd }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const IN_CLIQUE: &str = "7b3e91c4-52d8-4f06-a1c7-3e9d40b8f215.2";

    fn labelled(labels: &[(&str, &str)]) -> Metadata {
        let labels = labels.iter().map(|(key, value)| (format!("nvidia.com/{key}"), (*value).to_owned()));
        Metadata { labels: labels.collect(), ..Metadata::default() }
    }

    fn gpus(node: &Metadata) -> NodeGpus {
        NodeGpus::of(&serde_json::from_value(serde_json::json!({"metadata": node})).unwrap(), None)
    }

    #[test]
    fn mig_slices_are_not_counted_as_gpus() {
        let node = labelled(&[
            ("gpu.product", "NVIDIA-A100-MIG-1g.10gb-SHARED"),
            ("gpu.count", "56"),
            ("gpu.memory", "9728"),
            ("mig.strategy", "single"),
        ]);
        let gfd = Gfd::of(&node);
        assert_eq!((gfd.product.as_deref(), gfd.memory_mib), (Some("NVIDIA-A100"), None));
        assert_eq!(gfd.mig.unwrap().types, [MigType { name: "1g.10gb".into(), count: 56 }]);
        assert_eq!(gpus(&node).count, None);
    }

    #[test]
    fn shared_gpus_keep_their_model_count_and_memory() {
        let node =
            labelled(&[("gpu.product", "Tesla-T4-SHARED"), ("gpu.count", "2"), ("gpu.memory", "15360")]);
        let gfd = Gfd::of(&node);
        assert_eq!((gfd.product.as_deref(), gfd.memory_mib), (Some("Tesla-T4"), Some(15360)));
        assert_eq!(gpus(&node).count, Some(2));
    }

    #[test]
    fn a_node_with_only_a_product_label_has_uncounted_gpus() {
        assert!(gpus(&labelled(&[("gpu.product", "Tesla-T4")])).are_uncounted());
        assert!(!gpus(&labelled(&[])).are_uncounted());
    }

    #[test]
    fn a_profile_may_hold_several_dots() {
        let node = labelled(&[
            ("mig-1c.3g.40gb.count", "3"),
            ("mig-1g.10gb.me.count", "1"),
            ("mig-1g.10gb.me.memory", "9"),
        ]);
        let mig = Gfd::of(&node).mig.unwrap();
        assert!(mig.capable);
        assert_eq!(mig.types.iter().map(|kind| &kind.name).collect::<Vec<_>>(), ["1c.3g.40gb", "1g.10gb.me"]);
    }

    #[test]
    fn a_missing_clique_label_means_no_clique_only_while_gfd_publishes() {
        let membership = |labels| GpuNode::new(labelled(labels), &ManagedNodes::default()).labelled_clique;
        assert_eq!(membership(&[]), Membership::Unknown);
        assert_eq!(membership(&[("gpu.count", "4")]), Membership::NoClique);
        assert_eq!(
            membership(&[("gpu.clique", "00000000-0000-0000-0000-000000000000.0")]),
            Membership::NoClique
        );
        assert_eq!(membership(&[("gpu.clique", IN_CLIQUE)]), Membership::Member(IN_CLIQUE.into()));
    }
}
