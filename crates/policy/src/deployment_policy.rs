//! The rules and defaults of a DeploymentPolicy.

use std::collections::BTreeMap;

use gatewright_api::{Budget, DEFAULT_COMPARTMENT, Kind, PolicySpec, Strategy};
use gatewright_k8s::{PatchText, Path, counted, listed, quoted};

use crate::codes::deployment_policy::{
    COMPARTMENT_NAME_DUPLICATE, COMPARTMENT_NAME_RESERVED, COMPARTMENT_SELECTOR,
    COMPARTMENT_SELECTOR_DUPLICATE, POLICY_BUDGET, POLICY_IN_USE, POLICY_STRATEGY,
};
use crate::codes::request::NOT_CHECKED;
use crate::decode;
use crate::findings::Findings;
use crate::{Finding, Object, judge_decoding, selector};

pub(crate) fn check(spec: &PolicySpec<'_>, findings: &mut Findings) {
    let default = spec.default_compartment();
    check_pace(*default.budget, default.strategy.as_deref(), || Path::of("spec.default"), findings);

    let (mut names, mut selectors) = (BTreeMap::new(), BTreeMap::new());
    for (index, compartment) in spec.compartments.iter().enumerate() {
        let at = || Path::of("spec.compartments").index(index);
        let name = &*compartment.name;
        if name == DEFAULT_COMPARTMENT {
            let message = format!("{DEFAULT_COMPARTMENT} is the operator's name for all other nodes");
            findings.add(COMPARTMENT_NAME_RESERVED.at(at().field("name"), message));
        }
        if let Some(first) = first_seen(&mut names, name, index) {
            let message = format!("compartments[{first}] is also named {}", quoted(name));
            findings.add(COMPARTMENT_NAME_DUPLICATE.at(at().field("name"), message).offender(name));
        }
        check_pace(*compartment.budget, compartment.strategy.as_deref(), at, findings);
        selector::check(compartment.selector(), &COMPARTMENT_SELECTOR, || at().field("selector"), findings);
        if let Some(first) = first_seen(&mut selectors, compartment.selector(), index) {
            let message =
                format!("compartment {} has the same selector", quoted(&spec.compartments[first].name));
            let offender = format!("{:?}", compartment.selector());
            findings
                .add(COMPARTMENT_SELECTOR_DUPLICATE.at(at().field("selector"), message).offender(offender));
        }
    }
}

/// Where `key` was first seen, if that was before `index`.
fn first_seen<K: Ord>(seen: &mut BTreeMap<K, usize>, key: K, index: usize) -> Option<usize> {
    let first = *seen.entry(key).or_insert(index);
    (first < index).then_some(first)
}

fn check_pace(
    budget: Option<Budget>,
    strategy: Option<&Strategy>,
    at: impl Fn() -> Path,
    findings: &mut Findings,
) {
    let Budget { percent, count } = budget.unwrap_or_default();
    if percent.is_some() == count.is_some() {
        let message =
            if count.is_some() { "sets both percent and count" } else { "sets neither percent nor count" };
        findings
            .add(POLICY_BUDGET.at(at().field("budget"), message).offender(format!("{percent:?}{count:?}")));
    }
    let has_one_type = |strategy: &Strategy| match strategy.types().count() {
        0 => !strategy.unknown.is_empty(),
        known => known == 1,
    };
    if let Some(strategy) = strategy.filter(|strategy| !has_one_type(strategy)) {
        let types = listed(strategy.types().map(|(name, _)| name), 3);
        let message =
            if types.is_empty() { "has no type".into() } else { format!("has several types: {types}") };
        findings.add(POLICY_STRATEGY.at(at().field("strategy"), message).offender(types));
    }
}

/// The patch that fills in the parameters that a policy's strategies lack, or why it does not decode.
pub fn strategy_defaults(
    kind: Kind,
    new: &Object<'_>,
    old: Option<&Object<'_>>,
) -> Result<PatchText, Vec<Finding>> {
    let mut faults = Findings::default();
    let spec: PolicySpec<'_> = decode::spec(new, &mut faults).unwrap_or_default();
    if faults.has_errors() {
        let findings = judge_decoding(kind, new, old);
        if !findings.is_empty() {
            return Err(findings);
        }
    }
    let mut patch = PatchText::default();
    let mut add_defaults = |owner: &str, strategy: Option<&Strategy>| {
        let Some((name, parameters)) = strategy.and_then(|strategy| strategy.types().next()) else { return };
        let mut pointer = ["/spec/", owner, "/strategy/", name, "/"].concat();
        let parent = pointer.len();
        for (parameter, default) in parameters.missing(name) {
            pointer.truncate(parent);
            pointer.push_str(parameter);
            patch.add(&pointer, &default);
        }
    };
    add_defaults("default", spec.default_compartment().strategy.as_deref());
    for (index, compartment) in spec.compartments.iter().enumerate() {
        add_defaults(&format!("compartments/{index}"), compartment.strategy.as_deref());
    }
    Ok(patch)
}

/// The finding on deleting a policy, given the objects of its group that name it, if they are known.
pub fn judge_policy_deletion(kind: Kind, name: &str, users: Option<&[String]>) -> Option<Finding> {
    let user = kind.group().kinds()[0].name();
    let path = Path::of("metadata.name");
    match users {
        Some([]) => None,
        Some(users) => {
            let (count, names) = (counted(users.len(), user), listed(users, 20));
            Some(POLICY_IN_USE.at(path, format!("policy {} is in use by {count}: {names}", quoted(name))))
        }
        None => {
            Some(NOT_CHECKED.at(path, format!("whether a {user} still uses this policy was not checked")))
        }
    }
}
