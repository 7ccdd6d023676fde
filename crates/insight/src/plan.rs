//! The blast radius of applying a NodeWright or Skyhook: what would run where, and how much at once.

mod pace;
#[cfg(test)]
mod tests;
mod text;
mod work;

use std::collections::BTreeMap;

use gatewright_api::progress::NodeState;
use gatewright_api::{Group, Kind, PolicySpec, Spec, equality};
use gatewright_k8s::{counted, quoted};
use gatewright_migration::keys::ADOPTED_PREFIX;
use gatewright_policy::{Nodes, budget};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::pace::{AtOnce, Clique, Compartment};
use self::work::Edit;
pub use self::work::{Action, Interrupt, Work};
use crate::Node;

/// A manifest, and what the cluster holds for it.
pub struct Change<'a> {
    pub kind: Kind,
    /// The object as it would be stored.
    pub applied: &'a Value,
    pub stored: Option<&'a Value>,
    /// For a NodeWright, the Skyhook of its name, whose state the migration carries over.
    pub counterpart: Option<&'a Value>,
    /// The spec of the policy that `applied` names, as JSON.
    pub policy: Option<&'a str>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub kind: &'static str,
    pub name: String,
    /// `create`, `update` or `unchanged`.
    pub change: &'static str,
    /// Why nothing would start yet. The rest of the plan is what follows once that ends.
    pub held: Option<&'static str>,
    pub cluster_nodes: usize,
    /// Those that the object selects.
    pub nodes: Vec<NodePlan>,
    pub compartments: Vec<Compartment>,
    pub at_once: AtOnce,
    pub cliques: Vec<Clique>,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodePlan {
    pub name: String,
    pub compartment: String,
    /// Why the operator would leave this node alone.
    pub blocked: Option<String>,
    pub work: Vec<Work>,
    /// The heaviest interrupt of its work.
    pub interrupt: Option<Interrupt>,
    pub gpus: Option<u32>,
    pub clique: Option<String>,
}

/// `index` is [`Node::index`] of `nodes`. Fails only if the manifest's own spec cannot be decoded.
pub fn plan(change: &Change<'_>, nodes: &[Node], index: &Nodes) -> serde_json::Result<Plan> {
    let spec = spec_of(change.applied)?;
    let earlier = change.stored.or(change.counterpart);
    let earlier_spec = earlier.and_then(|earlier| spec_of(earlier).ok()).unwrap_or_default();
    let policy = change.policy.map(serde_json::from_str::<PolicySpec<'_>>).and_then(Result::ok);
    let compartments = budget::compartments(&spec, policy.as_ref(), index);
    let name = change.applied["metadata"]["name"].as_str().unwrap_or_default();

    let keys = StateKeys::new(change, name);
    let selected: Vec<_> = (nodes.iter())
        .filter_map(|node| {
            let compartment = compartments.iter().find(|it| index.contains(&it.nodes, node.name()))?;
            Some((node, compartment, keys.state(node)))
        })
        .collect();
    let recorded =
        earlier.and_then(|earlier| BTreeMap::deserialize(&earlier["status"]["configUpdates"]).ok());
    let states = selected.iter().filter_map(|(_, _, state)| state.as_ref());
    let edit = Edit::new(&spec, &earlier_spec, recorded.unwrap_or_default(), states);

    let planned: Vec<NodePlan> = (selected.iter())
        .map(|(node, compartment, state)| {
            let blocked = keys.block(node, &spec, state.is_some());
            let work =
                state.as_ref().filter(|_| blocked.is_none()).map(|state| edit.on(state)).unwrap_or_default();
            let (interrupt, gpus) = (work.iter().filter_map(|work| work.interrupt).max(), node.gpus());
            let (name, compartment) = (node.name().to_owned(), compartment.name.clone());
            NodePlan { name, compartment, blocked, work, interrupt, gpus: gpus.count, clique: gpus.clique }
        })
        .collect();
    let pace::Pace { compartments, at_once, cliques } = pace::Pace::of(&compartments, &planned, nodes);
    let mut remarks = edit.notes();
    remarks.extend(pace::notes(&planned, &at_once));
    let interrupted = selected.iter().zip(&planned).filter(|(_, planned)| planned.interrupt.is_some());
    let uncounted = interrupted.filter(|((node, ..), _)| node.has_uncounted_gpus()).count();
    if uncounted > 0 {
        let nodes = counted(uncounted, "interrupted node");
        remarks.push(format!("The GPU figures leave out {nodes} whose number of whole GPUs is not known."));
    }
    if change.stored.is_none() && change.counterpart.is_some() {
        remarks.push(format!(
            "This assumes that the migration has carried over the state of the Skyhook {}.",
            quoted(name)
        ));
    }
    Ok(Plan {
        kind: change.kind.name(),
        name: name.to_owned(),
        change: match change.stored {
            None => "create",
            Some(stored)
                if equality::spec_changes(change.kind, &stored["spec"], &change.applied["spec"])
                    .is_empty() =>
            {
                "unchanged"
            }
            Some(_) => "update",
        },
        held: hold(change, &spec),
        cluster_nodes: nodes.len(),
        nodes: planned,
        compartments,
        at_once,
        cliques,
        notes: remarks,
    })
}

/// An absent spec is an empty one.
pub fn spec_of(object: &Value) -> serde_json::Result<Spec<'_>> {
    Option::deserialize(&object["spec"]).map(Option::unwrap_or_default)
}

fn hold(change: &Change<'_>, spec: &Spec<'_>) -> Option<&'static str> {
    let is_set =
        |switch| change.applied["metadata"]["annotations"][change.kind.group().key(switch)] == "true";
    let lacks_policy = !spec.deployment_policy.is_empty() && change.policy.is_none();
    let holds =
        [(is_set("disable"), "disabled"), (is_set("pause"), "paused"), (lacks_policy, "without its policy")];
    holds.into_iter().find_map(|(applies, why)| applies.then_some(why))
}

/// Where a node keeps what the operator knows of one object.
struct StateKeys {
    state: String,
    ignore: String,
    inherited: Option<Inherited>,
}

/// The legacy keys, which count on a node until the migration has been there.
struct Inherited {
    state: String,
    ignore: String,
    signs_of_migration: [String; 3],
}

impl StateKeys {
    fn new(change: &Change<'_>, name: &str) -> Self {
        let (group, state) = (change.kind.group(), format!("nodeState_{name}"));
        let inherited = change.counterpart.map(|_| Inherited {
            state: Group::Legacy.key(&state),
            ignore: Group::Legacy.key("ignore"),
            signs_of_migration: [
                group.key(&state),
                group.key(&format!("version_{name}")),
                [ADOPTED_PREFIX, name].concat(),
            ],
        });
        Self { state: group.key(&state), ignore: group.key("ignore"), inherited }
    }

    fn inherited_on(&self, node: &Node) -> Option<&Inherited> {
        self.inherited
            .as_ref()
            .filter(|keys| keys.signs_of_migration.iter().all(|key| node.annotation(key).is_none()))
    }

    /// `None` if the annotation cannot be decoded.
    fn state(&self, node: &Node) -> Option<NodeState> {
        let key = self.inherited_on(node).map_or(&self.state, |inherited| &inherited.state);
        serde_json::from_str(node.annotation(key).unwrap_or("null")).map(Option::unwrap_or_default).ok()
    }

    fn block(&self, node: &Node, spec: &Spec<'_>, has_sound_state: bool) -> Option<String> {
        let mut ignore_keys =
            [&self.ignore].into_iter().chain(self.inherited_on(node).map(|keys| &keys.ignore));
        if let Some(key) = ignore_keys.find(|key| node.label(key) == Some("true")) {
            Some(format!("has the label {key}"))
        } else if let Some(key) = node.untolerated(spec) {
            Some(format!("has the taint {}, which is not tolerated", quoted(key)))
        } else {
            (!has_sound_state).then(|| "has a nodeState annotation that cannot be read".into())
        }
    }
}
