//! The effect of applying a NodeWright or Skyhook: what would run on which nodes, and on how many at once.

mod at_once;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use gatewright_api::keys::ADOPTED_PREFIX;
use gatewright_api::status::NodeState;
use gatewright_api::{Group, Kind, PolicySpec, Spec, equality, node_keys};
use gatewright_gpu::NodeGpus;
use gatewright_k8s::{Node, Taint, counted, listed, quoted};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::at_once::{AtOnce, CliqueForecast, CompartmentForecast};
use crate::work::{is_older, versions};
use crate::{Interrupt, NodeIndex, PackageChange, Work, budget, taints};

/// A manifest, and the objects in the cluster that it depends on.
pub struct Change<'a> {
    /// NodeWright or Skyhook, never a policy.
    pub kind: Kind,
    /// The object as it would be stored.
    pub applied: &'a Value,
    /// The object in the cluster. `None` if it would be created.
    pub stored: Option<&'a Value>,
    /// For a NodeWright, the Skyhook of its name, whose state the migration carries over.
    pub counterpart: Option<&'a Value>,
    /// The spec of the policy that `applied` names, as JSON.
    pub policy: Option<&'a str>,
}

/// What applying one object would do. `plan --output json` prints it.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Forecast {
    /// `NodeWright` or `Skyhook`.
    pub kind: &'static str,
    /// The object's name.
    pub name: String,
    /// `create`, `update` or `unchanged`.
    pub change: &'static str,
    /// Why nothing would start yet. The other fields describe what follows once that is resolved.
    pub held: Option<&'static str>,
    /// How many nodes the cluster has, selected or not.
    pub cluster_nodes: usize,
    /// The nodes that the object selects.
    pub nodes: Vec<NodeForecast>,
    /// Only those that have a selected node.
    pub compartments: Vec<CompartmentForecast>,
    /// The peak of a rollout in which nothing fails.
    pub at_once: AtOnce,
    /// Sorted by name.
    pub cliques: Vec<CliqueForecast>,
    /// Caveats for the user, as sentences.
    pub notes: Vec<String>,
}

/// What would happen on one selected node.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeForecast {
    /// The node's name.
    pub name: String,
    compartment: String,
    /// Why the operator would skip this node. It completes "a node that ...".
    pub blocked: Option<String>,
    /// By package name. Empty if the node is blocked or up to date.
    pub work: Vec<Work>,
    /// The most disruptive interrupt of its work.
    pub interrupt: Option<Interrupt>,
    /// Its number of whole GPUs, if that is known.
    pub gpus: Option<u32>,
    clique: Option<String>,
}

/// `index` must be built from `nodes`. Fails only if the manifest's own spec cannot be decoded.
pub fn forecast(
    change: &Change<'_>,
    nodes: &[(Node, NodeGpus)],
    index: &NodeIndex,
) -> serde_json::Result<Forecast> {
    let spec = spec_of(change.applied)?;
    let earlier = change.stored.or(change.counterpart);
    let earlier_spec = earlier.and_then(|earlier| spec_of(earlier).ok()).unwrap_or_default();
    let policy = change.policy.map(serde_json::from_str::<PolicySpec<'_>>).and_then(Result::ok);
    let compartments = budget::compartments(&spec, policy.as_ref(), index);
    let name = change.applied["metadata"]["name"].as_str().unwrap_or_default();

    let keys = StateKeys::new(change, name);
    let selected: Vec<_> = (nodes.iter())
        .filter_map(|(node, gpus)| {
            let compartment =
                compartments.iter().find(|it| index.contains(&it.nodes, &node.metadata.name))?;
            Some((node, gpus, compartment, keys.state(node)))
        })
        .collect();
    let recorded: BTreeMap<String, Vec<String>> = earlier
        .and_then(|earlier| BTreeMap::deserialize(&earlier["status"]["configUpdates"]).ok())
        .unwrap_or_default();
    let packages: Vec<_> = (spec.packages.iter())
        .map(|(name, new)| {
            // An upgrade on any one node clears the package's `configUpdates` for all of them.
            let states = selected.iter().filter_map(|(.., state)| state.as_ref());
            let mut installed = states.flat_map(|state| versions(state, name));
            let updates = recorded.get(name).filter(|_| !installed.any(|it| is_older(it, &new.version)));
            PackageChange::new(name, new, earlier_spec.packages.get(name), updates.map_or(&[], Vec::as_slice))
        })
        .collect();

    let forecasts: Vec<NodeForecast> = (selected.iter())
        .map(|(node, gpus, compartment, state)| {
            let blocked = keys.why_blocked(node, &spec, state.is_some());
            let state = state.as_ref().filter(|_| blocked.is_none());
            let work: Vec<Work> = packages.iter().filter_map(|package| package.on(state?)).collect();
            NodeForecast {
                name: node.metadata.name.clone(),
                compartment: compartment.name.clone(),
                interrupt: work.iter().filter_map(|work| work.interrupt).max(),
                gpus: gpus.count,
                clique: gpus.clique.clone(),
                blocked,
                work,
            }
        })
        .collect();
    let at_once::Peak { compartments, at_once, cliques } =
        at_once::Peak::of(&compartments, &forecasts, nodes);
    let mut caveats = ineffective_edits(&packages, &spec, &earlier_spec);
    caveats.extend(at_once::notes(&forecasts, &at_once));
    let interrupted = selected.iter().zip(&forecasts).filter(|(_, node)| node.interrupt.is_some());
    let uncounted = interrupted.filter(|((_, gpus, ..), _)| gpus.are_uncounted()).count();
    if uncounted > 0 {
        let nodes = counted(uncounted, "interrupted node");
        caveats.push(format!("The GPU figures leave out {nodes} whose number of whole GPUs is not known."));
    }
    if change.stored.is_none() && change.counterpart.is_some() {
        caveats.push(format!(
            "This assumes that the migration has carried over the state of the Skyhook {}.",
            quoted(name)
        ));
    }
    let has_same_spec = |stored: &Value| {
        equality::spec_changes(change.kind, &stored["spec"], &change.applied["spec"]).is_empty()
    };
    Ok(Forecast {
        kind: change.kind.name(),
        name: name.to_owned(),
        change: match change.stored {
            None => "create",
            Some(stored) if has_same_spec(stored) => "unchanged",
            Some(_) => "update",
        },
        held: why_held(change, &spec),
        cluster_nodes: nodes.len(),
        nodes: forecasts,
        compartments,
        at_once,
        cliques,
        notes: caveats,
    })
}

/// Notes on edits that do less than their author may expect.
fn ineffective_edits(packages: &[PackageChange<'_>], spec: &Spec<'_>, earlier: &Spec<'_>) -> Vec<String> {
    let is_not_rerun = |PackageChange { new, old, reconfigures, .. }: &&PackageChange<'_>| {
        !reconfigures
            && old.is_some_and(|old| {
                (&old.image, &old.container_sha, old.config_map.is_empty())
                    != (&new.image, &new.container_sha, new.config_map.is_empty())
            })
    };
    let not_rerun: Vec<_> = packages.iter().filter(is_not_rerun).map(|package| package.name).collect();
    let removed = earlier.packages.keys().filter(|name| spec.packages.get(name).is_none()).collect();
    let notes = [
        (not_rerun, "Changed without a new version, so nodes that are done do not run it again"),
        (removed, "Removed without an uninstall, so whatever it installed stays on the nodes"),
    ];
    let notes = notes.into_iter().filter(|(names, _)| !names.is_empty());
    notes.map(|(names, what)| format!("{what}: {}.", listed(names, 10))).collect()
}

/// Decodes an object's spec. An absent spec is an empty one.
pub fn spec_of(object: &Value) -> serde_json::Result<Spec<'_>> {
    Option::deserialize(&object["spec"]).map(Option::unwrap_or_default)
}

fn why_held(change: &Change<'_>, spec: &Spec<'_>) -> Option<&'static str> {
    let is_set =
        |annotation| change.applied["metadata"]["annotations"][change.kind.group().key(annotation)] == "true";
    let lacks_policy = !spec.deployment_policy.is_empty() && change.policy.is_none();
    let reasons =
        [(is_set("disable"), "disabled"), (is_set("pause"), "paused"), (lacks_policy, "without its policy")];
    reasons.into_iter().find_map(|(applies, why)| applies.then_some(why))
}

/// The node annotation and label that the operator reads for one object.
struct StateKeys {
    state: String,
    ignore: String,
    legacy: Option<LegacyKeys>,
}

/// The Skyhook's keys, which apply on a node until it has been migrated.
struct LegacyKeys {
    state: String,
    ignore: String,
    /// Any of these annotations shows that the node has been migrated.
    migrated: [String; 3],
}

impl StateKeys {
    fn new(change: &Change<'_>, name: &str) -> Self {
        let (group, state) = (change.kind.group(), [node_keys::STATE, name].concat());
        let legacy = change.counterpart.map(|_| LegacyKeys {
            state: Group::Legacy.key(&state),
            ignore: Group::Legacy.key(node_keys::IGNORE),
            migrated: [
                group.key(&state),
                group.key(&[node_keys::VERSION, name].concat()),
                [ADOPTED_PREFIX, name].concat(),
            ],
        });
        Self { state: group.key(&state), ignore: group.key(node_keys::IGNORE), legacy }
    }

    fn legacy_keys_on(&self, node: &Node) -> Option<&LegacyKeys> {
        self.legacy
            .as_ref()
            .filter(|keys| keys.migrated.iter().all(|key| node.metadata.annotation(key).is_none()))
    }

    /// `None` if the annotation cannot be decoded.
    fn state(&self, node: &Node) -> Option<NodeState> {
        let key = self.legacy_keys_on(node).map_or(&self.state, |legacy| &legacy.state);
        serde_json::from_str(node.metadata.annotation(key).unwrap_or("null"))
            .map(Option::unwrap_or_default)
            .ok()
    }

    fn why_blocked(&self, node: &Node, spec: &Spec<'_>, is_state_readable: bool) -> Option<String> {
        let mut ignore_keys =
            [&self.ignore].into_iter().chain(self.legacy_keys_on(node).map(|keys| &keys.ignore));
        if let Some(key) = ignore_keys.find(|key| node.metadata.label(key) == Some("true")) {
            Some(format!("has the label {key}"))
        } else if let Some(Taint { key, .. }) = taints::untolerated(node, spec) {
            Some(format!("has the taint {}, which is not tolerated", quoted(key)))
        } else {
            (!is_state_readable).then(|| "has a nodeState annotation that cannot be read".into())
        }
    }
}
