//! Plans applied to a model of one node, which can stop after any write.

use std::collections::BTreeMap;

use gatewright_k8s::Action;
use serde::Deserialize;

use super::*;
use crate::features::PciIds;

#[derive(Clone)]
struct World {
    objects: BTreeMap<ObjectRef, Value>,
    pci: Option<Vec<PciIds>>,
}

fn slots(devices: &[&str]) -> Vec<PciIds> {
    devices
        .iter()
        .map(|device| PciIds { vendor: "10de".into(), device: (*device).into(), class: "0302".into() })
        .collect()
}

impl World {
    /// A settled node whose three GPUs were approved by hand.
    fn approved() -> Self {
        let labels =
            json!({"nvidia.com/gpu.product": "H100", "nvidia.com/cuda.driver-version.full": "580.1"});
        let node = json!({"metadata": {"name": "n", "uid": "first", "labels": labels}});
        let mut world =
            Self { objects: [(Resource::NODE.named("n"), node)].into(), pci: Some(slots(&["2330"; 3])) };
        world.settle();
        for device in world.objects.values_mut().filter(|object| object["kind"] == "GPUDevice") {
            device["spec"]["approved"] = true.into();
        }
        world.settle();
        assert!(world.is_labelled());
        world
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

    /// Makes the first or the last step's first write of the next plan. False if there is none.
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
            let mut world = World::approved();
            world.objects.retain(|target, _| keeps_record || target.resource != NODE_STATE);
            world.pci = Some(slots(changed));
            world.assert_unapproved(changed.len());
        }
    }
}

#[test]
fn a_new_node_of_the_same_name_inherits_no_approval() {
    let mut world = World::approved();
    world.node()["uid"] = "second".into();
    world.assert_unapproved(3);
    assert!(world.devices().iter().all(|device| device.metadata.owner("Node").unwrap().uid == "second"));
}

#[test]
fn a_deleted_device_loses_only_its_own_approval() {
    let mut world = World::approved();
    world.objects.remove(&DEVICE.named("n-1-10de-2330"));
    world.settle();
    assert_eq!(
        world.devices().iter().map(|device| device.status.approved).collect::<Vec<_>>(),
        [true, false, true]
    );
    assert!(!world.is_labelled());
}

#[test]
fn missing_data_takes_nothing_away() {
    let mut world = World::approved();
    let devices = world.devices();
    world.pci = None;
    world.node()["labels"] = json!({keys::APPROVED: "true"});
    world.settle();
    assert_eq!(world.devices(), devices);
    assert!(world.is_labelled());
    let status = world.state().unwrap().status;
    assert_eq!((status.gpu_count, status.driver_version.as_deref()), (Some(3), Some("580.1")));
    assert_eq!(status.conditions[0].reason, "NodeFeatureMissing");
}

#[test]
fn a_change_during_a_gap_in_the_data_is_still_noticed() {
    let mut world = World::approved();
    world.pci = None;
    world.settle();
    world.pci = Some(slots(&["2330"; 2]));
    world.assert_unapproved(2);
}

#[test]
fn devices_without_any_list_cannot_earn_the_label() {
    let mut world = World::approved();
    world.pci = None;
    world.objects.remove(&NODE_STATE.named("n"));
    world.node()["labels"] = json!({});
    world.settle();
    assert!(!world.is_labelled());
    assert_eq!((world.devices().len(), world.state().unwrap().status.gpu_count), (3, None));
}

#[test]
fn labels_and_owner_are_repaired() {
    let mut world = World::approved();
    let settled = world.objects.clone();
    for (_, object) in world.objects.iter_mut().filter(|(target, _)| target.resource != Resource::NODE) {
        object["metadata"] = json!({"name": object["metadata"]["name"]});
    }
    world.settle();
    assert_eq!(world.objects, settled);
}
