//! The devices that a node should have, and their approval.

use std::collections::BTreeMap;

use gatewright_k8s::{Event, Metadata, MetadataEdit, Precondition, Step, Write, counted};
use serde_json::json;

use super::{Observed, put};
use crate::approval::Candidate;
use crate::features::{Discovery, PciIds};
use crate::resources::{DEVICE, Device, DeviceStatus, Hardware, Mig};
use crate::{Approval, keys, naming};

struct Gpu<'a> {
    name: String,
    status: DeviceStatus,
    existing: Option<&'a Device>,
}

pub(super) struct Gpus<'a> {
    observed: &'a Observed<'a>,
    /// The present PCI list, or else the last one that was recorded.
    pub slots: Option<&'a [PciIds]>,
    pub mig: Option<&'a Mig>,
    wanted: Vec<Gpu<'a>>,
    has_changed: bool,
    /// Devices that the present PCI list lacks.
    lost: Vec<&'a Device>,
}

impl<'a> Gpus<'a> {
    pub fn of(observed: &'a Observed<'a>, approval: &Approval) -> Self {
        let earlier =
            observed.state.filter(|state| !observed.is_leftover(&state.metadata)).map(|state| &state.status);
        let recorded = earlier.and_then(|status| status.gpus.as_deref());
        let listed = match observed.discovery {
            Discovery::Listed(slots) => Some(slots),
            _ => None,
        };
        let slots = listed.or(recorded);
        let mut unclaimed: BTreeMap<&str, &Device> =
            observed.devices.iter().map(|device| (device.metadata.name.as_str(), *device)).collect();
        let gpus: Vec<Gpu> = wanted(observed, slots)
            .into_iter()
            .map(|(index, slot)| {
                let name = naming::device_name(observed.name(), index, slot);
                let status = DeviceStatus {
                    node_name: observed.name().to_owned(),
                    index,
                    managed: observed.node.is_managed,
                    approved: false,
                    hardware: Hardware { pci: slot.clone(), ..Hardware::default() },
                };
                Gpu { existing: unclaimed.remove(name.as_str()), name, status }
            })
            .collect();
        let lost: Vec<&Device> = unclaimed.into_values().filter(|_| listed.is_some()).collect();
        let has_changed = match (listed, recorded) {
            (None, _) => false,
            (Some(listed), Some(recorded)) => listed != recorded,
            // Without a record, a missing device cannot be told from a new GPU.
            (Some(_), None) => !lost.is_empty() || gpus.iter().any(|gpu| gpu.existing.is_none()),
        };
        let mig = observed.node.gfd.mig.as_ref().or(earlier.and_then(|status| status.mig.as_ref()));
        let mut this = Self { observed, slots, mig, wanted: gpus, has_changed, lost };
        this.describe();
        this.approve(approval);
        this
    }

    fn is_one_model(&self) -> bool {
        self.slots.is_some_and(|slots| slots.windows(2).all(|pair| pair[0].device == pair[1].device))
    }

    /// GFD describes one model a node, and its labels come and go. What a device had stays until it is
    /// replaced, since its name ties it to a PCI device id.
    fn describe(&mut self) {
        let gfd = Some(&self.observed.node.gfd).filter(|_| self.is_one_model());
        for Gpu { status: DeviceStatus { hardware, .. }, existing, .. } in &mut self.wanted {
            let had = existing.map(|device| &device.status.hardware);
            hardware.product = gfd.and_then(|gfd| gfd.product.clone()).or_else(|| had?.product.clone());
            hardware.memory_mib = gfd.and_then(|gfd| gfd.memory_mib).or_else(|| had?.memory_mib);
            hardware.mig_capable =
                gfd.and_then(|gfd| Some(gfd.mig.as_ref()?.capable)).or_else(|| had?.mig_capable);
        }
    }

    fn approve(&mut self, approval: &Approval) {
        let stands = |device: &Device| {
            !(self.has_changed
                || device.metadata.is_terminating()
                || self.observed.is_leftover(&device.metadata))
        };
        for Gpu { status, existing, .. } in &mut self.wanted {
            status.approved = status.managed
                && approval.accepts(&Candidate {
                    index: status.index,
                    hardware: &status.hardware,
                    mig_strategy: self.mig.map(|mig| mig.strategy),
                    is_approved_by_hand: existing
                        .is_some_and(|device| device.spec.approved && stands(device)),
                });
        }
    }

    pub fn count(&self) -> Option<usize> {
        (self.slots.is_some() || !self.wanted.is_empty()).then_some(self.wanted.len())
    }

    pub fn approved(&self) -> usize {
        self.wanted.iter().filter(|gpu| gpu.status.approved).count()
    }

    pub fn are_all_approved(&self) -> bool {
        // Devices alone may be only some of the GPUs, so they can keep a node's label but not earn it.
        let is_whole = self.slots.is_some() || self.observed.node.metadata.label(keys::APPROVED).is_some();
        is_whole && !self.wanted.is_empty() && self.approved() == self.wanted.len()
    }

    pub fn product(&self) -> Option<String> {
        self.wanted.first().filter(|_| self.is_one_model())?.status.hardware.product.clone()
    }

    /// A device is a position, so after any change an approval may stand for another board.
    pub fn withdrawal(&self) -> Option<Step> {
        let approved =
            self.wanted.iter().filter_map(|gpu| gpu.existing).filter(|device| device.spec.approved);
        let withdraw = |Device { metadata, .. }: &Device| {
            Write::patch(
                DEVICE.named(&metadata.name),
                metadata.unchanged(),
                json!({"spec": {"approved": false}}),
            )
        };
        let step = Step::of(approved.filter(|_| self.has_changed).map(withdraw));
        let count = counted(step.writes.len(), "GPU");
        let message =
            format!("The node's set of GPUs changed, so the manual approval of {count} is withdrawn");
        (!step.writes.is_empty())
            .then(|| step.reporting(self.observed.warning("GPUApprovalWithdrawn", message)))
    }

    pub fn repairs(&self) -> Vec<Step> {
        let removals = self.lost.iter().filter(|device| !device.metadata.is_terminating()).map(|device| {
            let Metadata { name, uid, .. } = &device.metadata;
            let message = format!("Removed the GPUDevice {name}, which the node's PCI list lacks");
            Step::from(Write::delete(DEVICE.named(name), Precondition::Uid(uid.clone())))
                .reporting(self.observed.normal("GPUDeviceRemoved", message))
        });
        removals.chain(self.wanted.iter().filter_map(|gpu| self.repair(gpu))).collect()
    }

    fn repair(&self, Gpu { name, status, existing }: &Gpu) -> Option<Step> {
        let blank = Device::default();
        let had = existing.unwrap_or(&blank);
        if had.metadata.is_terminating() {
            return None;
        }
        let (mut edit, node) = (MetadataEdit::of(&had.metadata), self.observed.name());
        if existing.is_none() {
            edit.patch_spec(json!({"approved": false}));
        }
        edit.label(keys::NODE, Some(&naming::node_label(node)));
        edit.label(keys::DEVICE_INDEX, Some(&status.index.to_string()));
        self.observed.own(&had.metadata, &mut edit);
        let (target, main) = (DEVICE.named(name), edit.into_patch());
        let new_status = (had.status != *status).then(|| json!(status));
        let mut step = Step::of(put(&target, existing.map(|device| &device.metadata), main, new_status));
        if had.status.node_name.is_empty() {
            let PciIds { vendor, device, .. } = &status.hardware.pci;
            let message = format!("Found GPU {} ({vendor}:{device}) on the node {node}", status.index);
            step.events.push(Event::normal(target, "", "GPUDeviceDetected", message));
        }
        (!step.writes.is_empty()).then_some(step)
    }
}

/// Each GPU's index and ids. With no list at all, the devices that exist speak for themselves.
fn wanted<'a>(observed: &Observed<'a>, slots: Option<&'a [PciIds]>) -> Vec<(usize, &'a PciIds)> {
    if let Some(slots) = slots {
        return slots.iter().enumerate().collect();
    }
    let describes_itself = |Device { metadata, status, .. }: &&&Device| {
        metadata.name == naming::device_name(observed.name(), status.index, &status.hardware.pci)
    };
    let devices = observed.devices.iter().filter(describes_itself);
    devices.map(|device| (device.status.index, &device.status.hardware.pci)).collect()
}
