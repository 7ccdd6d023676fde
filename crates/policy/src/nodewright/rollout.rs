//! The fields that say where and how fast packages roll out.

use gatewright_api::{InterruptionBudget, Kind, Spec};
use gatewright_k8s::{Path, quoted};

use crate::codes::nodewright::{
    BUDGET_BOTH, BUDGET_ZERO, EVERY_NODE_AT_ONCE, NEEDS_RUNTIME_REQUIRED, NODE_SELECTOR, POD_SELECTOR,
    POLICY_AND_BUDGET, POLICY_NOT_FOUND,
};
use crate::codes::request::NOT_CHECKED;
use crate::findings::Findings;
use crate::{Facts, PolicyFact, selector};

pub fn check(kind: Kind, spec: &Spec<'_>, facts: &Facts, findings: &mut Findings) {
    check_budget(spec, findings);
    if !spec.deployment_policy.is_empty() {
        check_policy(kind, &spec.deployment_policy, &facts.policy, findings);
    }

    selector::check(spec.node_selector(), &NODE_SELECTOR, || Path::of("spec.nodeSelectors"), findings);
    if let Some(pods) = &*spec.pod_non_interrupt_labels {
        selector::check(pods, &POD_SELECTOR, || Path::of("spec.podNonInterruptLabels"), findings);
    }
    for (field, value) in [
        ("spec.autoTaintNewNodes", spec.auto_taint_new_nodes),
        ("spec.runtimeRequiredCordonAfter", spec.runtime_required_cordon_after),
    ] {
        if value == Some(true) && spec.runtime_required != Some(true) {
            findings.add(NEEDS_RUNTIME_REQUIRED.at(Path::of(field), "has no effect without runtimeRequired"));
        }
    }
}

fn check_budget(spec: &Spec<'_>, findings: &mut Findings) {
    let budget @ InterruptionBudget { percent, count } = spec.budget();
    let at = || Path::of("spec.interruptionBudget");
    let policy = &*spec.deployment_policy;
    if percent.is_some() && count.is_some() {
        findings.add(BUDGET_BOTH.at(at(), "sets both percent and count").offender(format!("{budget:?}")));
    } else if percent.or(count) == Some(0) {
        let field = if percent.is_some() { "percent" } else { "count" };
        findings.add(
            BUDGET_ZERO
                .at(at().field(field), "0 does not stop the rollout: it still takes one node at a time"),
        );
    }
    if budget.is_set() && !policy.is_empty() {
        let message = format!("cannot be combined with deploymentPolicy {}", quoted(policy));
        findings.add(POLICY_AND_BUDGET.at(at(), message).offender(format!("{budget:?}{policy}")));
    }
    if !budget.is_set() && policy.is_empty() && spec.node_selector().is_empty() && !spec.packages.is_empty() {
        let message = "with no selector and no budget, packages run on every node of the cluster at once";
        findings.add(EVERY_NODE_AT_ONCE.at(Path::of("spec.nodeSelectors"), message));
    }
}

fn check_policy(kind: Kind, name: &str, fact: &PolicyFact, findings: &mut Findings) {
    let at = || Path::of("spec.deploymentPolicy");
    let finding = match fact {
        PolicyFact::Found(_) => return,
        PolicyFact::Unchecked => {
            NOT_CHECKED.at(at(), format!("whether policy {} exists was not checked", quoted(name)))
        }
        PolicyFact::Missing(similar) => POLICY_NOT_FOUND
            .at(at(), format!("there is no DeploymentPolicy {} in {}", quoted(name), kind.group().name()))
            .suggest(similar.as_deref())
            .offender(name),
    };
    findings.add(finding);
}
