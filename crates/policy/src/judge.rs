//! Which rules apply to which request.

use gatewright_api::{Group, Kind, Mode, Operator, PolicySpec, Spec};

use crate::codes::request::SPEC_TOO_LARGE;
use crate::decode::SpecText;
use crate::findings::Findings;
use crate::{Effect, Facts, Finding, Object, deployment_policy, legacy, migration_guards, nodewright};

/// The findings on a CREATE, or with `old` on an UPDATE, in the order in which to show them.
pub fn judge(kind: Kind, new: &Object<'_>, old: Option<&Object<'_>>, facts: &Facts<'_>) -> Vec<Finding> {
    let is_live =
        kind.group() == Group::Current || facts.operator.map(Operator::best_guess) == Some(Mode::Old);
    let mut findings = match old {
        Some(old) if !is_live => {
            let mut findings = undecodable(kind, new, Some(old));
            legacy::read_only(kind, new, old, facts, &mut findings);
            findings
        }
        _ => validate(kind, new, old, facts, true),
    };
    if kind == Kind::NodeWright {
        migration_guards::check(new, old, facts, &mut findings);
    }
    if kind.group() == Group::Legacy {
        findings.add(legacy::deprecation(kind, is_live));
    }
    findings.finish()
}

/// The faults of an object that is already stored.
pub fn audit(kind: Kind, stored: &Object<'_>, facts: &Facts<'_>) -> Vec<Finding> {
    let mut findings = validate(kind, stored, None, facts, false);
    if kind.group() == Group::Legacy {
        findings.add(legacy::deprecation(kind, false));
    }
    findings.finish()
}

/// Only what keeps the operator from decoding the object: all that a mutating hook may refuse.
pub fn judge_decoding(kind: Kind, new: &Object<'_>, old: Option<&Object<'_>>) -> Vec<Finding> {
    undecodable(kind, new, old).finish()
}

fn undecodable(kind: Kind, new: &Object<'_>, old: Option<&Object<'_>>) -> Findings {
    if old.is_some_and(|old| old.spec == new.spec) {
        return Findings::default();
    }
    let mut findings = validate(kind, new, old, &Facts::default(), false);
    findings.retain(|finding| {
        finding.is_error() && (finding.rule.effect == Effect::Undecodable || finding.rule == &SPEC_TOO_LARGE)
    });
    findings
}

/// `is_change` adds the rules about what a write would do, as opposed to what the object is.
fn validate(
    kind: Kind,
    new: &Object<'_>,
    old: Option<&Object<'_>>,
    facts: &Facts<'_>,
    is_change: bool,
) -> Findings {
    let (mut findings, mut stored) = (Findings::default(), Findings::default());
    let is_unchanged = old.is_some_and(|old| old.spec == new.spec);
    let new_text = SpecText::of(new);
    if kind.is_policy() {
        let check = |text: &SpecText<'_>, findings: &mut Findings| {
            if let Some(spec) = text.decode::<PolicySpec<'_>>(findings) {
                deployment_policy::check(&spec, findings);
            }
        };
        check(&new_text, &mut findings);
        if let Some(old) = old.filter(|_| findings.has_errors()) {
            check(&SpecText::of(old), &mut stored);
            findings.forgive(&stored, is_unchanged);
        }
        return findings;
    }

    let spec = new_text.decode::<Spec<'_>>(&mut findings);
    if let Some(spec) = &spec {
        nodewright::check(kind, new, spec, facts, &mut findings);
    }
    // A sound object with the spec that it had needs no look at the stored one.
    let old_text = old.filter(|_| !is_unchanged || findings.has_errors()).map(SpecText::of);
    let old_spec = old_text.as_ref().and_then(|text| text.decode::<Spec<'_>>(&mut stored));
    if let Some(old) = old.filter(|_| findings.has_errors()) {
        if let Some(old_spec) = &old_spec {
            nodewright::check(kind, old, old_spec, facts, &mut stored);
        }
        findings.forgive(&stored, is_unchanged);
    }
    if let Some(spec) = spec.as_ref().filter(|_| is_change && !is_unchanged) {
        nodewright::check_change((new, spec), old.zip(old_spec.as_ref()), facts, &mut findings);
    }
    findings
}
