//! Whether a package that was done on a node would run there again.

use std::collections::{BTreeMap, BTreeSet};

use gatewright_api::status::{NodeState, PackageStatus};
use gatewright_api::{Kind, Spec};
use gatewright_k8s::{listed, printable};
use gatewright_rollout::PackageChange;
use gatewright_rollout::progress::{is_done, state_key};
use serde::{Deserialize, Serialize};

use crate::copy_state::{CopyState, NodeKeys};
use crate::snapshot::{Object, Snapshot};
use crate::status::SHOWN;

/// An object's packages, with the parts of its status that decide whether they are done.
pub(crate) struct Packages<'a> {
    pub spec: Spec<'a>,
    config_updates: BTreeMap<String, Vec<String>>,
    has_status: bool,
}

impl<'a> Packages<'a> {
    /// A spec that cannot be read has no packages for the operator either.
    pub fn of(object: &'a Object) -> Self {
        Self {
            spec: Spec::deserialize(&object.spec).unwrap_or_default(),
            config_updates: object.config_updates(),
            has_status: !object.status.is_empty(),
        }
    }

    pub fn updates(&self, name: &str) -> &[String] {
        self.config_updates.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn is_done(&self, name: &str, state: &NodeState) -> bool {
        self.spec.packages.get(name).is_some_and(|package| is_done(name, package, state, self.updates(name)))
    }

    /// Like [`Self::is_done`], but allows for a source that lost its status, as when restored from Git.
    fn may_be_done(&self, name: &str, state: &NodeState) -> bool {
        if self.has_status {
            return self.is_done(name, state);
        }
        let entry =
            self.spec.packages.get(name).and_then(|package| state.get(&state_key(name, &package.version)));
        entry.is_some_and(looks_done)
    }
}

/// Without the Skyhook's status, a package at `config` may well have been done.
fn looks_done(entry: &PackageStatus) -> bool {
    entry.state == "complete" && matches!(&*entry.stage, "config" | "post-interrupt")
}

/// State that cannot be read shows nothing as done.
pub(crate) fn parse_state(text: Option<&str>) -> NodeState {
    text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
}

/// The nodes on which each package would run again.
#[derive(Debug, Default)]
pub(crate) struct Reruns<'a>(BTreeMap<String, Vec<&'a str>>);

impl Reruns<'_> {
    pub fn describe(&self) -> Option<String> {
        let each = self
            .0
            .iter()
            .map(|(package, nodes)| format!("{} on {}", printable(package), listed(nodes, SHOWN)));
        (!self.0.is_empty()).then(|| each.take(SHOWN).collect::<Vec<_>>().join("; "))
    }
}

pub(crate) struct Verifier<'a> {
    source: Option<Packages<'a>>,
    target: Packages<'a>,
    reruns: Reruns<'a>,
}

impl<'a> Verifier<'a> {
    pub fn new(source: Option<&'a Object>, target: &'a Object) -> Self {
        Self { source: source.map(Packages::of), target: Packages::of(target), reruns: Reruns::default() }
    }

    /// For a target that has run before. Nodes where only its own state has changed since are skipped.
    pub fn check_existing_target<'t>(
        mut self,
        nodes: impl IntoIterator<Item = &'t NodeKeys<'a>>,
    ) -> Reruns<'a>
    where
        'a: 't,
    {
        for keys in nodes.into_iter().filter(|keys| keys.copy_state != CopyState::CurrentChanged) {
            self.check(keys, &parse_state(keys.legacy.state), false);
        }
        self.reruns
    }

    /// For a new target. A deleted target of the same name may have changed the node state, and the bridge
    /// may have pruned the legacy state, which is then only `recorded` in the source's status.
    pub fn check_new_target(
        mut self,
        snapshot: &'a Snapshot,
        mut recorded: BTreeMap<String, NodeState>,
        nodes: &[NodeKeys<'a>],
    ) -> Reruns<'a> {
        for keys in nodes {
            let in_status = recorded.remove(&keys.node.metadata.name).unwrap_or_default();
            let before = if keys.legacy.state.is_some() { parse_state(keys.legacy.state) } else { in_status };
            self.check(keys, &before, keys.current.state.is_some() && !keys.has_equal_state());
        }
        // If the recorded nodes were replaced and no other has state, nothing shows what has run.
        let has_no_node_state = nodes.iter().all(|keys| keys.legacy.state.or(keys.current.state).is_none());
        for (node, before) in &recorded {
            match snapshot.node(node) {
                Some(node) => self.check(&NodeKeys::blank(node), before, false),
                None if has_no_node_state => {
                    let done = self.target.spec.packages.keys().filter(|name| self.was_done(name, before));
                    for name in done.map(String::from).collect::<Vec<_>>() {
                        self.reruns
                            .0
                            .entry(name)
                            .or_insert_with(|| vec!["every node that has replaced an earlier one"]);
                    }
                }
                None => {}
            }
        }
        self.reruns
    }

    fn check(&mut self, keys: &NodeKeys<'a>, before: &NodeState, nothing_may_run: bool) {
        let now = parse_state(keys.current.state);
        for (name, package) in self.target.spec.packages.iter() {
            let is_installing = !package.is_uninstalling();
            if !(nothing_may_run || (is_installing && self.was_done(name, before))) {
                continue;
            }
            // The package's ConfigMap holds the source's files, so the target's count as an edit of those.
            let earlier = self.source.as_ref().and_then(|source| source.spec.packages.get(name));
            let change = PackageChange::new(name, package, earlier, self.target.updates(name));
            if change.on(&now).is_some() || (is_installing && change.adds_config_map()) {
                self.reruns.0.entry(name.to_owned()).or_default().push(&keys.node.metadata.name);
            }
        }
    }

    fn was_done(&self, name: &str, before: &NodeState) -> bool {
        match &self.source {
            Some(source) => source.may_be_done(name, before),
            None => before.values().any(|entry| entry.name == name && looks_done(entry)),
        }
    }
}

/// A package that is done, and would run again if some state were not carried over.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AtRisk {
    /// The Skyhook's name.
    pub skyhook: String,
    /// The key in `spec.packages`.
    pub package: String,
    /// The type of the interrupt that would come with it.
    pub interrupt: Option<String>,
    /// Where it would start from the beginning without the node's state.
    pub without_node_state: BTreeSet<String>,
    /// Where its interrupt would fire, with no drain, without the Skyhook's `status.configUpdates`.
    pub without_status: BTreeSet<String>,
}

pub(crate) fn at_risk_in(source: &Object, nodes: &[NodeKeys<'_>]) -> Vec<AtRisk> {
    let packages = Packages::of(source);
    let mut risks: Vec<AtRisk> = packages
        .spec
        .packages
        .iter()
        .map(|(name, package)| AtRisk {
            skyhook: source.name().to_owned(),
            package: name.to_owned(),
            interrupt: package.interrupt.as_ref().map(|interrupt| interrupt.kind.to_string()),
            without_node_state: BTreeSet::new(),
            without_status: BTreeSet::new(),
        })
        .collect();
    for keys in nodes {
        let state = parse_state(keys.legacy.state);
        for (risk, (name, package)) in risks.iter_mut().zip(packages.spec.packages.iter()) {
            if packages.may_be_done(name, &state) {
                risk.without_node_state.insert(keys.node.metadata.name.clone());
                if !is_done(name, package, &state, &[]) {
                    risk.without_status.insert(keys.node.metadata.name.clone());
                }
            }
        }
    }
    risks.retain(|risk| !risk.without_node_state.is_empty());
    risks
}

/// What a migration that lost state would run again, by Skyhook and package.
pub fn at_risk(snapshot: &Snapshot) -> Vec<AtRisk> {
    let nodes = NodeKeys::by_name(snapshot);
    snapshot
        .all(Kind::Skyhook)
        .filter_map(|source| Some(at_risk_in(source, nodes.get(source.name())?)))
        .flatten()
        .collect()
}
