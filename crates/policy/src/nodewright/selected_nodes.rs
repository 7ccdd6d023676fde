//! Warnings that compare a spec with the cluster's nodes.

use gatewright_api::{Group, PolicySpec, Requirement, Spec};
use gatewright_k8s::{Path, quoted};
use gatewright_rollout::budget::compartments;
use gatewright_rollout::{Interrupt, NodeIndex, PackageChange};

use crate::codes::nodewright::{REBOOTS_ALL_AT_ONCE, SELECTOR_MATCHES_NO_NODE};
use crate::findings::Findings;
use crate::{Facts, PolicyFact};

pub fn check_selector(spec: &Spec<'_>, nodes: &NodeIndex, findings: &mut Findings) {
    let selector = spec.node_selector();
    if selector.is_empty() || !nodes.select(selector).is_empty() {
        return;
    }
    let message = format!("matches none of the cluster's {}", gatewright_k8s::counted(nodes.len(), "node"));
    let mut finding = SELECTOR_MATCHES_NO_NODE.at(Path::of("spec.nodeSelectors"), message);
    let counterpart =
        selector.requirements().filter(|requirement| !requirement.negated).find_map(|requirement| {
            let counterpart = [Group::Current, Group::Legacy].into_iter().find_map(|group| {
                Some(group.counterpart().key(requirement.key.strip_prefix(group.prefix())?))
            })?;
            let is_met = |key| !nodes.satisfying([Requirement { key, ..requirement }]).is_empty();
            (!is_met(requirement.key) && is_met(&counterpart)).then_some(counterpart)
        });
    if let Some(counterpart) = counterpart {
        finding = finding.remedy(format!(
            "Nodes have this label under the other prefix: did you mean {}?",
            quoted(&counterpart)
        ));
    }
    findings.add(finding);
}

pub fn check_reboots(spec: &Spec<'_>, old: Option<&Spec<'_>>, facts: &Facts, findings: &mut Findings) {
    // A denied change reboots nothing, and its globs may be past the limit on work.
    let Some(nodes) = facts.nodes.as_deref().filter(|_| !findings.has_errors()) else { return };
    let before = |name| old.and_then(|old| old.packages.get(name));
    // If the selector now matches only other nodes, every package is new to them.
    let has_moved = old.filter(|old| old.node_selector() != spec.node_selector()).is_some_and(|old| {
        let mut kept = nodes.select(old.node_selector());
        kept.intersect(&nodes.select(spec.node_selector()));
        kept.is_empty()
    });
    let rebooting = spec.packages.iter().find(|(name, package)| {
        let change = PackageChange::new(name, package, before(name).filter(|_| !has_moved), &[]);
        change.interrupt_on_finished_node() == Some(Interrupt::Reboot)
    });
    let Some((name, _)) = rebooting else { return };
    let policy = match &facts.policy {
        _ if spec.deployment_policy.is_empty() => None,
        PolicyFact::Found(json) => serde_json::from_str::<PolicySpec<'_>>(json).ok(),
        _ => None,
    };
    if policy.is_none() && !spec.deployment_policy.is_empty() {
        return;
    }
    let parts = compartments(spec, policy.as_ref(), nodes);
    let selected: usize = parts.iter().map(|part| part.nodes.len()).sum();
    // With a single node, no budget could avoid this.
    if selected > 1 && parts.iter().map(|part| part.first_batch).sum::<usize>() == selected {
        let path =
            Path::of(if policy.is_some() { "spec.deploymentPolicy" } else { "spec.interruptionBudget" });
        let message = format!("package {} would reboot all {selected} selected nodes at once", quoted(name));
        findings.add(REBOOTS_ALL_AT_ONCE.at(path, message));
    }
}
