//! What the rules are told about the cluster.

use gatewright_api::Operator;

use crate::Nodes;

/// The default is to know nothing, as without a cluster.
#[derive(Clone, Copy, Default)]
pub struct Facts<'a> {
    /// About the policy that [`crate::Object::policy_name`] names.
    pub policy: PolicyFact<'a>,
    pub operator: Option<Operator>,
    pub nodes: Option<&'a Nodes>,
    /// On CREATE of a NodeWright: a Skyhook of that name has a status, and no NodeWright does yet.
    pub awaits_migration: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub enum PolicyFact<'a> {
    #[default]
    Unchecked,
    /// With the JSON of its spec, where that is at hand.
    Found(Option<&'a str>),
    /// With the names of the policies that do exist.
    Missing(&'a [String]),
}
