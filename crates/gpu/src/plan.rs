//! The plan for one node.
//!
//! A plan holds only the first of these phases that has work, so the reconciler can stop at any point:
//! delete the objects of an earlier node of the same name, withdraw manual approvals, update the
//! devices, record the new GPUs in the GPUNodeState, and label the Node approved. Removing that label
//! never waits for a phase.

mod devices;
mod state;

use devices::Gpus;
use gatewright_k8s::{
    Event, Metadata, MetadataEdit, ObjectRef, OwnerReference, Plan, Precondition, Resource, Step, Write,
};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::clique::{Membership, Reading};
use crate::features::Discovery;
use crate::resources::{DEVICE, Device, NODE_STATE, NodeState};
use crate::{GpuNode, InventorySettings, keys};

/// Everything that is known about one node.
pub struct Observed<'a> {
    /// Its metadata, and what GFD's labels say.
    pub node: &'a GpuNode,
    /// What NFD lists now.
    pub discovery: Discovery<'a>,
    /// Each stored GPUDevice that is named after the node.
    pub devices: &'a [&'a Device],
    /// `None` if the node has no GPUNodeState.
    pub state: Option<&'a NodeState>,
    /// From the source that `inventory.cliqueSource` names.
    pub clique: &'a Reading,
}

/// The values of a GPU node's metrics.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Summary {
    /// How many GPUs it has. `None` while unknown.
    pub devices: Option<usize>,
    /// Whether NFD lists at least one GPU now.
    pub is_complete: bool,
    /// Whether the Node has the label [`keys::APPROVED`] once the plan is applied.
    pub is_approved: bool,
}

/// The next writes for a node. There is no summary if it is terminating or is not a GPU node.
pub fn node(observed: &Observed, settings: &InventorySettings, now: Timestamp) -> (Plan, Option<Summary>) {
    let node = observed.node;
    if node.metadata.is_terminating() {
        return (Plan::default(), None);
    }
    let gpus = Gpus::of(observed, &settings.device_approval);
    let phases: [&dyn Fn() -> Vec<Step>; 4] = [
        &|| observed.delete_leftovers(),
        &|| gpus.withdraw_approvals().into_iter().collect(),
        &|| gpus.update_devices(),
        &|| state::step(observed, &gpus, settings, now).into_iter().collect(),
    ];
    let steps = phases.iter().map(|phase| phase()).find(|steps| !steps.is_empty()).unwrap_or_default();

    let is_labelled = node.metadata.label(keys::APPROVED) == Some("true");
    let is_approved = gpus.are_all_approved() && (is_labelled || steps.is_empty());
    let mut plan = Plan { steps, requeue_after: settings.resync(), ..Plan::default() };
    plan.steps.extend(observed.node_step(is_approved.then_some("true")));
    let is_gpu_node = state::is_wanted(observed, &gpus);
    if is_gpu_node || observed.known_clique().is_some() {
        plan.ongoing.extend(observed.clique_warning());
    }
    let summary = Summary { devices: gpus.count(), is_complete: state::is_complete(observed), is_approved };
    (plan, is_gpu_node.then_some(summary))
}

/// Updates only the Node's clique annotation, for a cluster that lacks the inventory's CRDs.
pub fn clique_only(node: &GpuNode, clique: &Reading) -> Plan {
    let observed = Observed { node, discovery: Discovery::NfdMissing, devices: &[], state: None, clique };
    Plan {
        steps: observed.node_step(node.metadata.label(keys::APPROVED)).into_iter().collect(),
        ..Plan::default()
    }
}

impl Observed<'_> {
    fn name(&self) -> &str {
        &self.node.metadata.name
    }

    fn target(&self) -> ObjectRef {
        Resource::NODE.named(self.name())
    }

    fn normal(&self, reason: &'static str, message: impl Into<String>) -> Event {
        Event::normal(self.target(), &self.node.metadata.uid, reason, message)
    }

    fn warning(&self, reason: &'static str, message: impl Into<String>) -> Event {
        Event::warning(self.target(), &self.node.metadata.uid, reason, message)
    }

    fn clique_warning(&self) -> Option<Event> {
        self.clique.warning.as_ref().map(|(reason, message)| self.warning(reason, message))
    }

    fn known_clique(&self) -> Option<&str> {
        match &self.clique.membership {
            Membership::Member(clique) => Some(clique),
            Membership::NoClique => None,
            Membership::Unknown => self.node.metadata.annotation(keys::CLIQUE),
        }
    }

    /// Whether an object was made for an earlier node of the same name, which may have had other GPUs.
    fn is_leftover(&self, object: &Metadata) -> bool {
        object.owner("Node").is_some_and(|owner| owner.uid != self.node.metadata.uid)
    }

    fn delete_leftovers(&self) -> Vec<Step> {
        let devices = self.devices.iter().map(|device| (DEVICE, &device.metadata));
        devices
            .chain(self.state.map(|state| (NODE_STATE, &state.metadata)))
            .filter(|(_, object)| self.is_leftover(object))
            .filter_map(|(resource, object)| delete(resource, object))
            .collect()
    }

    /// Makes the node an owner of `object`, so that the garbage collector removes the two together.
    fn add_node_owner(&self, object: &Metadata, edit: &mut MetadataEdit) {
        if object.owner("Node").is_none() {
            let node = OwnerReference::to(Resource::NODE, &self.node.metadata, false);
            edit.set_metadata("ownerReferences", json!([&*object.owner_references, &[node]].concat()));
        }
    }

    /// Sets our label and our annotation on the Node.
    fn node_step(&self, approved: Option<&str>) -> Option<Step> {
        let (mut edit, mut events) = (MetadataEdit::of(&self.node.metadata), Vec::new());
        if edit.label(keys::APPROVED, approved) {
            events.push(match approved {
                Some(_) => self.normal("GPUNodeApproved", format!("Added the label {}", keys::APPROVED)),
                None => self.warning(
                    "GPUNodeNotApproved",
                    format!("Removed the label {}; see the node's GPUNodeState", keys::APPROVED),
                ),
            });
        }
        let clique = self.known_clique();
        if edit.annotate(keys::CLIQUE, clique) {
            let membership =
                clique.map_or("no NVLink clique".to_owned(), |clique| format!("the NVLink clique {clique}"));
            events.push(self.normal("GPUCliqueChanged", format!("The node is in {membership}")));
        }
        edit.write(Resource::NODE).map(|write| Step { writes: vec![write], events })
    }
}

/// `None` if the object is terminating already.
fn delete(resource: Resource, object: &Metadata) -> Option<Step> {
    let write = Write::delete(resource.named(&object.name), Precondition::Uid(object.uid.clone()));
    (!object.is_terminating()).then(|| write.into())
}

/// Creates or patches an object, then patches its status. `body` or `status` is `None` if it is up to date.
fn upsert(
    target: &ObjectRef,
    existing: Option<&Metadata>,
    body: Option<Value>,
    status: Option<Value>,
) -> Vec<Write> {
    // For a new object, the step ties the status to the version that the creation returns.
    let unchanged = existing.map_or_else(|| Metadata::default().unchanged(), Metadata::unchanged);
    let main = body.map(|body| match existing {
        Some(_) => Write::patch(target.clone(), unchanged.clone(), body),
        None => Write::create(target.clone(), body),
    });
    let status =
        status.map(|status| Write::patch_status(target.clone(), unchanged, json!({"status": status})));
    main.into_iter().chain(status).collect()
}

#[cfg(test)]
mod tests;
