//! The rules of a NodeWright, which are also those of a live Skyhook.

mod config;
mod dependencies;
mod image;
mod metadata;
mod package;
mod pod_fields;
mod resources;
mod rollout;
mod selected_nodes;
mod transitions;
mod values;

use gatewright_api::{Kind, Spec};

pub(crate) use self::values::check as check_values;
use crate::findings::Findings;
use crate::{Facts, Object};

/// An object with its decoded spec.
type Decoded<'a> = (&'a Object<'a>, &'a Spec<'a>);

/// The rules that need no earlier version of the object.
pub(crate) fn check(
    kind: Kind,
    object: &Object<'_>,
    spec: &Spec<'_>,
    facts: &Facts,
    findings: &mut Findings,
) {
    metadata::check(kind, object, findings);
    rollout::check(kind, spec, facts, findings);
    pod_fields::check_tolerations(&spec.additional_tolerations, findings);
    for (name, package) in spec.packages.iter() {
        package::check(&package::Named { name, package }, findings);
    }
    values::check(kind, spec, findings);
    dependencies::check(&spec.packages, findings);
    if let Some(nodes) = facts.nodes.as_deref().filter(|_| !object.is_terminating) {
        selected_nodes::check_selector(spec, nodes, findings);
    }
}

/// The rules about what a new or changed spec would do.
pub(crate) fn check_change(
    new: Decoded<'_>,
    old: Option<Decoded<'_>>,
    facts: &Facts,
    findings: &mut Findings,
) {
    transitions::check(new, old, findings);
    selected_nodes::check_reboots(new.1, old.map(|(_, spec)| spec), facts, findings);
}
