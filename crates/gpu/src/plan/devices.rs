//! The devices that a node should have, and their approval.

use std::collections::BTreeMap;

use gatewright_k8s::{Event, MetadataEdit, Step, Write, counted};
use serde_json::json;

use super::{Observed, delete, upsert};
use crate::approval::{Approval, Candidate};
use crate::features::{Discovery, PciIds};
use crate::resources::{DEVICE, Device, DeviceStatus, Hardware, Mig};
use crate::{keys, naming};

struct Gpu<'a> {
    name: String,
    status: DeviceStatus,
    existing: Option<&'a Device>,
}

pub(super) struct Gpus<'a> {
    observed: &'a Observed<'a>,
    /// NFD's current list, or else the one that the GPUNodeState recorded.
    pub pci_list: Option<&'a [PciIds]>,
    pub mig: Option<&'a Mig>,
    wanted: Vec<Gpu<'a>>,
    /// Whether the node's set of GPUs differs from the recorded one.
    has_changed: bool,
    /// Devices that NFD's current list lacks.
    unlisted: Vec<&'a Device>,
}

impl<'a> Gpus<'a> {
    pub fn of(observed: &'a Observed<'a>, approval: &Approval) -> Self {
        let earlier =
            observed.state.filter(|state| !observed.is_leftover(&state.metadata)).map(|state| &state.status);
        let recorded = earlier.and_then(|status| status.gpus.as_deref());
        let listed = match observed.discovery {
            Discovery::Listed(pci_list) => Some(pci_list),
            _ => None,
        };
        let pci_list = listed.or(recorded);
        let mut unmatched: BTreeMap<&str, &Device> =
            observed.devices.iter().map(|device| (device.metadata.name.as_str(), *device)).collect();
        let gpus: Vec<Gpu> = wanted(observed, pci_list)
            .into_iter()
            .map(|(index, ids)| {
                let name = naming::device_name(observed.name(), index, ids);
                let status = DeviceStatus {
                    node_name: observed.name().to_owned(),
                    index,
                    managed: observed.node.is_managed,
                    approved: false,
                    hardware: Hardware { pci: ids.clone(), ..Hardware::default() },
                };
                Gpu { existing: unmatched.remove(name.as_str()), name, status }
            })
            .collect();
        let unlisted: Vec<&Device> = unmatched.into_values().filter(|_| listed.is_some()).collect();
        let has_changed = match (listed, recorded) {
            (None, _) => false,
            (Some(listed), Some(recorded)) => listed != recorded,
            // With no list in the GPUNodeState, a deleted device looks the same as a new GPU.
            (Some(_), None) => !unlisted.is_empty() || gpus.iter().any(|gpu| gpu.existing.is_none()),
        };
        let mig = observed.node.gfd.mig.as_ref().or(earlier.and_then(|status| status.mig.as_ref()));
        let mut this = Self { observed, pci_list, mig, wanted: gpus, has_changed, unlisted };
        this.fill_hardware();
        this.approve(approval);
        this
    }

    fn is_one_model(&self) -> bool {
        self.pci_list.is_some_and(|pci_list| pci_list.windows(2).all(|pair| pair[0].device == pair[1].device))
    }

    /// GFD's labels describe only one model, and can disappear. A device keeps its stored values until GFD
    /// gives new ones. That is safe, since its name includes the PCI device id.
    fn fill_hardware(&mut self) {
        let gfd = Some(&self.observed.node.gfd).filter(|_| self.is_one_model());
        for Gpu { status: DeviceStatus { hardware, .. }, existing, .. } in &mut self.wanted {
            let stored = existing.map(|device| &device.status.hardware);
            hardware.product = gfd.and_then(|gfd| gfd.product.clone()).or_else(|| stored?.product.clone());
            hardware.memory_mib = gfd.and_then(|gfd| gfd.memory_mib).or_else(|| stored?.memory_mib);
            hardware.mig_capable =
                gfd.and_then(|gfd| Some(gfd.mig.as_ref()?.capable)).or_else(|| stored?.mig_capable);
        }
    }

    fn approve(&mut self, approval: &Approval) {
        let keeps_approval = |device: &Device| {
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
                    spec_approved: existing
                        .is_some_and(|device| device.spec.approved && keeps_approval(device)),
                });
        }
    }

    pub fn count(&self) -> Option<usize> {
        (self.pci_list.is_some() || !self.wanted.is_empty()).then_some(self.wanted.len())
    }

    pub fn approved(&self) -> usize {
        self.wanted.iter().filter(|gpu| gpu.status.approved).count()
    }

    pub fn are_all_approved(&self) -> bool {
        // Without a PCI list some GPUs may have no device, so the label may stay but is not added.
        let may_label =
            self.pci_list.is_some() || self.observed.node.metadata.label(keys::APPROVED).is_some();
        may_label && !self.wanted.is_empty() && self.approved() == self.wanted.len()
    }

    pub fn product(&self) -> Option<String> {
        self.wanted.first().filter(|_| self.is_one_model())?.status.hardware.product.clone()
    }

    /// A device identifies a position in the PCI list, so after any change it may be a different GPU.
    pub fn withdraw_approvals(&self) -> Option<Step> {
        let approved =
            self.wanted.iter().filter_map(|gpu| gpu.existing).filter(|device| device.spec.approved);
        let withdraw = |Device { metadata, .. }: &Device| {
            let body = json!({"spec": {"approved": false}});
            Write::patch(DEVICE.named(&metadata.name), metadata.unchanged(), body)
        };
        let step = Step::of(approved.filter(|_| self.has_changed).map(withdraw));
        let count = counted(step.writes.len(), "GPU");
        let message =
            format!("The node's set of GPUs changed, so the manual approval of {count} is withdrawn");
        (!step.writes.is_empty())
            .then(|| step.with_event(self.observed.warning("GPUApprovalWithdrawn", message)))
    }

    pub fn update_devices(&self) -> Vec<Step> {
        let removals = self.unlisted.iter().filter_map(|Device { metadata, .. }| {
            let message = format!("Removed the GPUDevice {}, which the node's PCI list lacks", metadata.name);
            Some(delete(DEVICE, metadata)?.with_event(self.observed.normal("GPUDeviceRemoved", message)))
        });
        removals.chain(self.wanted.iter().filter_map(|gpu| self.update_device(gpu))).collect()
    }

    fn update_device(&self, Gpu { name, status, existing }: &Gpu) -> Option<Step> {
        let empty = Device::default();
        let stored = existing.unwrap_or(&empty);
        if stored.metadata.is_terminating() {
            return None;
        }
        let (mut edit, node) = (MetadataEdit::of(&stored.metadata), self.observed.name());
        if existing.is_none() {
            edit.patch_spec(json!({"approved": false}));
        }
        edit.label(keys::NODE, Some(&naming::node_label(node)));
        edit.label(keys::DEVICE_INDEX, Some(&status.index.to_string()));
        self.observed.add_node_owner(&stored.metadata, &mut edit);
        let (target, body) = (DEVICE.named(name), edit.into_patch());
        let new_status = (stored.status != *status).then(|| json!(status));
        let mut step = Step::of(upsert(&target, existing.map(|device| &device.metadata), body, new_status));
        if stored.status.node_name.is_empty() {
            let PciIds { vendor, device, .. } = &status.hardware.pci;
            let message = format!("Found GPU {} ({vendor}:{device}) on the node {node}", status.index);
            step.events.push(Event::normal(target, "", "GPUDeviceDetected", message));
        }
        (!step.writes.is_empty()).then_some(step)
    }
}

/// Each GPU's index and ids. Without a PCI list, they come from the existing devices.
fn wanted<'a>(observed: &Observed<'a>, pci_list: Option<&'a [PciIds]>) -> Vec<(usize, &'a PciIds)> {
    if let Some(pci_list) = pci_list {
        return pci_list.iter().enumerate().collect();
    }
    let name_matches_status = |Device { metadata, status, .. }: &&&Device| {
        metadata.name == naming::device_name(observed.name(), status.index, &status.hardware.pci)
    };
    let devices = observed.devices.iter().filter(name_matches_status);
    devices.map(|device| (device.status.index, &device.status.hardware.pci)).collect()
}
