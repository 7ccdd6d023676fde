//! Which rules apply to which request.

use gatewright_api::{Group, Kind, Mode, Operator, PolicySpec, Spec};
use serde::Deserialize;

use crate::codes::request::SPEC_TOO_LARGE;
use crate::findings::Findings;
use crate::{
    Effect, Facts, Finding, Object, decode, deployment_policy, legacy, migration_guards, nodewright,
};

/// The findings on a CREATE, or with `old` on an UPDATE, in the order in which to show them.
pub fn judge(kind: Kind, new: &Object<'_>, old: Option<&Object<'_>>, facts: &Facts) -> Vec<Finding> {
    let is_live =
        kind.group() == Group::Current || facts.operator.map(Operator::best_guess) == Some(Mode::Old);
    let mut findings = Findings::default();
    match old {
        Some(old) if !is_live => {
            check_decoding(kind, new, Some(old), &mut findings);
            legacy::read_only(kind, new, old, facts, &mut findings);
        }
        _ => {
            let (spec, old_spec) = check_object(kind, new, old, facts, &mut findings);
            if let Some(spec) = spec.filter(|_| !has_same_spec(new, old)) {
                let old_spec = old_spec.or_else(|| decode::spec(old?, &mut Findings::default()));
                nodewright::check_change((new, &spec), old.zip(old_spec.as_ref()), facts, &mut findings);
            }
        }
    }
    if kind == Kind::NodeWright {
        migration_guards::check(new, old, facts, &mut findings);
    }
    if kind.group() == Group::Legacy {
        findings.add(legacy::deprecation(kind, is_live));
    }
    findings.finish()
}

/// The faults of an object that is already stored.
pub fn audit(kind: Kind, stored: &Object<'_>, facts: &Facts) -> Vec<Finding> {
    let mut findings = Findings::default();
    check_object(kind, stored, None, facts, &mut findings);
    if kind.group() == Group::Legacy {
        findings.add(legacy::deprecation(kind, false));
    }
    findings.finish()
}

/// Only what keeps the operator from decoding the object: all that a mutating hook may refuse.
pub fn judge_decoding(kind: Kind, new: &Object<'_>, old: Option<&Object<'_>>) -> Vec<Finding> {
    let mut findings = Findings::default();
    check_decoding(kind, new, old, &mut findings);
    findings.finish()
}

fn has_same_spec(new: &Object<'_>, old: Option<&Object<'_>>) -> bool {
    old.is_some_and(|old| old.spec == new.spec)
}

fn check_decoding(kind: Kind, new: &Object<'_>, old: Option<&Object<'_>>, findings: &mut Findings) {
    if has_same_spec(new, old) {
        return;
    }
    if kind.is_policy() {
        run(new, old, findings, |_, _: &PolicySpec<'_>, _| {});
    } else {
        run(new, old, findings, |_, spec, findings| nodewright::check_values(kind, spec, findings));
    }
    findings
        .retain(|it| it.is_error() && (it.rule.effect == Effect::Undecodable || it.rule == &SPEC_TOO_LARGE));
}

/// The rules that need no earlier version. Returns what [`run`] decoded of a NodeWright or Skyhook.
fn check_object<'a>(
    kind: Kind,
    new: &Object<'a>,
    old: Option<&Object<'a>>,
    facts: &Facts,
    findings: &mut Findings,
) -> (Option<Spec<'a>>, Option<Spec<'a>>) {
    if kind.is_policy() {
        run(new, old, findings, |_, spec, findings| deployment_policy::check(spec, findings));
        return (None, None);
    }
    run(new, old, findings, |object, spec, findings| nodewright::check(kind, object, spec, facts, findings))
}

/// Decodes the spec and runs `rules` on it. A fault that `old` has as well becomes a warning.
/// Returns the new spec, and the old one if it had to be decoded for that.
fn run<'a, S: Deserialize<'a> + Default>(
    new: &Object<'a>,
    old: Option<&Object<'a>>,
    findings: &mut Findings,
    rules: impl Fn(&Object<'a>, &S, &mut Findings),
) -> (Option<S>, Option<S>) {
    let check = |object, findings: &mut Findings| {
        decode::spec(object, findings).inspect(|spec| rules(object, spec, findings))
    };
    let spec = check(new, findings);
    let Some(stored) = old.filter(|_| findings.has_errors()) else { return (spec, None) };
    let mut stored_findings = Findings::default();
    let old_spec = check(stored, &mut stored_findings);
    findings.downgrade_stored(&stored_findings, has_same_spec(new, old));
    (spec, old_spec)
}
