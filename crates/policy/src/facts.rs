//! What the rules are told about the cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use gatewright_api::{Group, Operator};
use gatewright_k8s::near_miss;
use gatewright_rollout::NodeIndex;

use crate::Object;

/// The cluster state that one review needs. The default knows nothing, as without a cluster.
#[derive(Clone, Default)]
pub struct Facts {
    /// About the policy that [`Object::policy_name`] names.
    pub policy: PolicyFact,
    /// Which operator runs.
    pub operator: Option<Operator>,
    /// The labels of the cluster's nodes.
    pub nodes: Option<Arc<NodeIndex>>,
    /// On CREATE of a NodeWright: a Skyhook of that name has a status, and no NodeWright exists yet.
    pub awaits_migration: bool,
}

/// Whether the DeploymentPolicy that an object names exists.
#[derive(Clone, Debug, Default)]
pub enum PolicyFact {
    /// It was not looked up.
    #[default]
    Unchecked,
    /// With the JSON of its spec, which is empty if it has none that can be read.
    Found(Arc<str>),
    /// With the name of a policy that may have been meant.
    Missing(Option<String>),
}

/// The DeploymentPolicies that are known, of both groups.
#[derive(Default)]
pub struct Policies(BTreeMap<Group, BTreeMap<String, Arc<str>>>);

impl Policies {
    /// Adds or replaces a policy, given the JSON of the whole object.
    pub fn insert(&mut self, group: Group, name: &str, json: &str) {
        self.0.entry(group).or_default().insert(name.to_owned(), Self::spec_of(json));
    }

    /// What [`PolicyFact::Found`] holds for the policy with this JSON.
    pub fn spec_of(json: &str) -> Arc<str> {
        Object::parse(json).map(|policy| policy.spec).unwrap_or_default().into()
    }

    /// Does nothing for an unknown policy.
    pub fn remove(&mut self, group: Group, name: &str) {
        self.0.entry(group).or_default().remove(name);
    }

    /// The fact for an object of `group` whose spec names this policy.
    pub fn find(&self, group: Group, name: &str) -> PolicyFact {
        let Some(specs) = self.0.get(&group) else { return PolicyFact::Missing(None) };
        let missing =
            || PolicyFact::Missing(near_miss(name, specs.keys().map(String::as_str)).map(Into::into));
        specs.get(name).cloned().map_or_else(missing, PolicyFact::Found)
    }
}
