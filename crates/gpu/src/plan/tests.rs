//! Plans applied to a model of one node, which can stop after any write.

use std::collections::BTreeMap;

use gatewright_k8s::Action;
use serde::Deserialize;

use super::*;
use crate::features::PciIds;

#[derive(Clone)]
struct Cluster {
    objects: BTreeMap<ObjectRef, Value>,
    pci: Option<Vec<PciIds>>,
}

fn pci_list(devices: &[&str]) -> Vec<PciIds> {
    devices
        .iter()
        .map(|device| PciIds { vendor: "10de".into(), device: (*device).into(), class: "0302".into() })
        .collect()
}

impl Cluster {
    /// A settled node whose three GPUs were approved by hand.
    fn approved() -> Self {
        let labels =
            json!({"nvidia.com/gpu.product": "H100", "nvidia.com/cuda.driver-version.full": "580.1"});
        let node = json!({"metadata": {"name": "n", "uid": "first", "labels": labels}});
        let mut cluster =
            Self { objects: [(Resource::NODE.named("n"), node)].into(), pci: Some(pci_list(&["2330"; 3])) };
        cluster.settle();
        for device in cluster.objects.values_mut().filter(|object| object["kind"] == "GPUDevice") {
            device["spec"]["approved"] = true.into();
        }
        cluster.settle();
        assert!(cluster.is_labelled());
        cluster
    }

    fn node(&mut self) -> &mut Value {
        &mut self.objects.get_mut(&Resource::NODE.named("n")).unwrap()["metadata"]
    }

    fn is_labelled(&mut self) -> bool {
        self.node()["labels"].get(keys::APPROVED).is_some()
    }

    fn devices(&self) -> Vec<Device> {
        let devices = self.objects.iter().filter(|(target, _)| target.resource == DEVICE);
        devices.map(|(_, device)| Device::deserialize(device).unwrap()).collect()
    }

    fn state(&self) -> Option<NodeState> {
        self.objects.get(&NODE_STATE.named("n")).map(|state| NodeState::deserialize(state).unwrap())
    }

    /// Applies one write of the next plan, from its first step or its last. False if the plan is empty.
    fn write_once(&mut self, last_first: bool) -> bool {
        let settings = InventorySettings::default();
        let node = GpuNode::new(Metadata::deserialize(&*self.node()).unwrap(), &settings.managed_nodes);
        let (devices, state) = (self.devices(), self.state());
        let observed = Observed {
            node: &node,
            discovery: self.pci.as_deref().map_or(Discovery::NodeFeatureMissing, Discovery::Listed),
            devices: &devices.iter().collect::<Vec<_>>(),
            state: state.as_ref(),
            clique: &Reading::default(),
        };
        let steps = super::node(&observed, &settings, Timestamp::UNIX_EPOCH).0.steps;
        let Some(step) = (if last_first { steps.last() } else { steps.first() }) else { return false };
        let Write { target, action } = step.writes[0].clone();
        match action {
            Action::Create(body) => assert!(self.objects.insert(target, body).is_none()),
            Action::Patch { body, .. } => json_patch::merge(self.objects.get_mut(&target).unwrap(), &body),
            Action::Delete(_) => assert!(self.objects.remove(&target).is_some()),
        }
        true
    }

    /// Plans anew after every single write, as a reconciler that is stopped each time would.
    fn settle(&mut self) {
        let mut other_order = self.clone();
        assert!((0..100).any(|_| !self.write_once(false)), "the plan never ends");
        assert!((0..100).any(|_| !other_order.write_once(true)), "the plan never ends");
        assert_eq!(self.objects, other_order.objects);
    }

    fn assert_unapproved(&mut self, count: usize) {
        self.settle();
        let devices = self.devices();
        assert_eq!(devices.len(), count);
        assert!(devices.iter().all(|device| !device.spec.approved && !device.status.approved));
        assert!(!self.is_labelled());
    }
}

#[test]
fn any_change_in_the_set_withdraws_approval_with_or_without_a_record() {
    for changed in [&["2330"; 2][..], &["2330"; 4], &["2330", "20b2", "2330"], &[]] {
        for keeps_record in [true, false] {
            let mut cluster = Cluster::approved();
            cluster.objects.retain(|target, _| keeps_record || target.resource != NODE_STATE);
            cluster.pci = Some(pci_list(changed));
            cluster.assert_unapproved(changed.len());
        }
    }
}

#[test]
fn a_new_node_of_the_same_name_inherits_no_approval() {
    let mut cluster = Cluster::approved();
    cluster.node()["uid"] = "second".into();
    cluster.assert_unapproved(3);
    assert!(cluster.devices().iter().all(|device| device.metadata.owner("Node").unwrap().uid == "second"));
}

#[test]
fn a_deleted_device_loses_only_its_own_approval() {
    let mut cluster = Cluster::approved();
    cluster.objects.remove(&DEVICE.named("n-1-10de-2330"));
    cluster.settle();
    assert_eq!(
        cluster.devices().iter().map(|device| device.status.approved).collect::<Vec<_>>(),
        [true, false, true]
    );
    assert!(!cluster.is_labelled());
}

#[test]
fn missing_data_takes_nothing_away() {
    let mut cluster = Cluster::approved();
    let devices = cluster.devices();
    cluster.pci = None;
    cluster.node()["labels"] = json!({keys::APPROVED: "true"});
    cluster.settle();
    assert_eq!(cluster.devices(), devices);
    assert!(cluster.is_labelled());
    let status = cluster.state().unwrap().status;
    assert_eq!((status.gpu_count, status.driver_version.as_deref()), (Some(3), Some("580.1")));
    assert_eq!(status.conditions[0].reason, "NodeFeatureMissing");
}

#[test]
fn a_change_during_a_gap_in_the_data_is_still_noticed() {
    let mut cluster = Cluster::approved();
    cluster.pci = None;
    cluster.settle();
    cluster.pci = Some(pci_list(&["2330"; 2]));
    cluster.assert_unapproved(2);
}

#[test]
fn the_label_is_not_added_without_a_pci_list() {
    let mut cluster = Cluster::approved();
    cluster.pci = None;
    cluster.objects.remove(&NODE_STATE.named("n"));
    cluster.node()["labels"] = json!({});
    cluster.settle();
    assert!(!cluster.is_labelled());
    assert_eq!((cluster.devices().len(), cluster.state().unwrap().status.gpu_count), (3, None));
}

#[test]
fn labels_and_owner_are_repaired() {
    let mut cluster = Cluster::approved();
    let settled = cluster.objects.clone();
    for (_, object) in cluster.objects.iter_mut().filter(|(target, _)| target.resource != Resource::NODE) {
        object["metadata"] = json!({"name": object["metadata"]["name"]});
    }
    cluster.settle();
    assert_eq!(cluster.objects, settled);
}
