//! The GPUNodeState that a node should have.

use gatewright_k8s::{Condition, MetadataEdit, Step, counted, listed, timestamp};
use jiff::Timestamp;
use serde_json::json;

use super::devices::Gpus;
use super::{Observed, upsert};
use crate::InventorySettings;
use crate::features::Discovery;
use crate::prerequisites::{Missing, NOT_MET};
use crate::resources::{NODE_STATE, NodeState, NodeStatus};

const COMPLETE: &str = "InventoryComplete";
const APPROVED: &str = "Approved";

/// Whether a condition holds, its reason and its message.
type ConditionState = (bool, &'static str, String);

pub(super) fn is_wanted(observed: &Observed, gpus: &Gpus) -> bool {
    observed.state.is_some() || gpus.count().map_or(observed.node.has_gpu_labels, |count| count > 0)
}

pub(super) fn is_complete(observed: &Observed) -> bool {
    matches!(observed.discovery, Discovery::Listed([_, ..]))
}

fn completeness(observed: &Observed, settings: &InventorySettings) -> ConditionState {
    let (reason, message) = match observed.discovery {
        Discovery::Listed([]) => ("NoDevicesDiscovered", "The node's PCI list has no NVIDIA GPU".to_owned()),
        Discovery::Listed(pci_list) => {
            ("InventorySynced", format!("The node's PCI list has {}", counted(pci_list.len(), "GPU")))
        }
        Discovery::NfdMissing => (NOT_MET, Missing::Nfd.message().to_owned()),
        Discovery::NodeFeatureMissing => (
            "NodeFeatureMissing",
            format!(
                "No trusted namespace ({}) has a NodeFeature of this name, so known GPUs are kept. \
                 Check NFD's worker on the node, and inventory.nodeFeatureNamespaces",
                listed(&settings.node_feature_namespaces, 5)
            ),
        ),
        Discovery::PciListMissing => (
            "PCIListMissing",
            "The node's NodeFeature has no usable pci.device list, so known GPUs are kept. \
             Check that NFD's worker publishes its pci source"
                .to_owned(),
        ),
        Discovery::NodeFeaturesDisagree => (
            "NodeFeaturesDisagree",
            "The node's NodeFeatures in the trusted namespaces list different GPUs, so known GPUs are kept. \
             Delete the one that is left over"
                .to_owned(),
        ),
    };
    (is_complete(observed), reason, message)
}

fn approval(observed: &Observed, gpus: &Gpus, settings: &InventorySettings) -> ConditionState {
    let (approved, all) = (gpus.approved(), gpus.count().unwrap_or(0));
    if gpus.are_all_approved() {
        (true, "AllDevicesApproved", "Every GPU is approved".to_owned())
    } else if !observed.node.is_managed {
        let key = settings.managed_nodes.label_key();
        (false, "NodeNotManaged", format!("The node is not managed. Label it {key}=true"))
    } else if approved == all {
        (false, "NoKnownDevices", format!("No GPUs are known. See the condition {COMPLETE}"))
    } else {
        (
            false,
            "DevicesNotApproved",
            format!("Approved GPUs: {approved} of {all}. {}", settings.device_approval.remedy()),
        )
    }
}

pub(super) fn step(
    observed: &Observed,
    gpus: &Gpus,
    settings: &InventorySettings,
    now: Timestamp,
) -> Option<Step> {
    let empty = NodeState::default();
    let stored = observed.state.unwrap_or(&empty);
    if !is_wanted(observed, gpus) || stored.metadata.is_terminating() {
        return None;
    }
    let earlier = |kind: &str| stored.status.conditions.iter().find(|condition| condition.kind == kind);
    let condition = |kind: &str, (holds, reason, message): ConditionState| {
        let status = if holds { "True" } else { "False" }.to_owned();
        let since = earlier(kind).filter(|earlier| earlier.status == status);
        Condition {
            kind: kind.to_owned(),
            status,
            reason: reason.to_owned(),
            message,
            last_transition_time: since
                .map_or_else(|| Some(timestamp(now)), |it| it.last_transition_time.clone()),
            last_heartbeat_time: None,
            observed_generation: Some(stored.metadata.generation.max(1)),
        }
    };
    let complete = condition(COMPLETE, completeness(observed, settings));
    let event = earlier(COMPLETE).is_none_or(|earlier| earlier.message != complete.message).then(|| {
        let report = if is_complete(observed) { Observed::normal } else { Observed::warning };
        report(observed, "GPUInventoryConditionChanged", format!("{}: {}", complete.reason, complete.message))
    });
    let mut conditions = vec![complete, condition(APPROVED, approval(observed, gpus, settings))];
    if observed.discovery == Discovery::NfdMissing {
        conditions.push(condition(NOT_MET, (true, Missing::Nfd.reason(), Missing::Nfd.message().to_owned())));
    }
    let is_foreign =
        |condition: &&Condition| ![COMPLETE, APPROVED, NOT_MET].contains(&condition.kind.as_str());
    conditions.extend(stored.status.conditions.iter().filter(is_foreign).cloned());

    let driver_version = observed.node.gfd.driver_version.as_ref();
    let status = NodeStatus {
        gpus: gpus.pci_list.map(<[_]>::to_vec),
        gpu_count: gpus.pci_list.and_then(|pci_list| pci_list.len().try_into().ok()),
        product: gpus.product(),
        driver_version: driver_version.or(stored.status.driver_version.as_ref()).cloned(),
        clique: observed.known_clique().map(str::to_owned),
        mig: gpus.mig.cloned(),
        conditions,
    };
    let mut edit = MetadataEdit::of(&stored.metadata);
    if stored.spec.node_name != observed.name() {
        edit.patch_spec(json!({"nodeName": observed.name()}));
    }
    observed.add_node_owner(&stored.metadata, &mut edit);
    let writes = upsert(
        &NODE_STATE.named(observed.name()),
        observed.state.map(|state| &state.metadata),
        edit.into_patch(),
        (stored.status != status).then(|| json!(status)),
    );
    (!writes.is_empty()).then(|| Step { writes, events: event.into_iter().collect() })
}
