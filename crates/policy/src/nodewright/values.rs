//! Durations and quantities, which the CRD accepts even when the operator cannot decode them.

use gatewright_api::{Kind, Quantity, QuantityText, Spec, Text, parse_nanos};
use gatewright_k8s::{Path, quoted};

use super::package::Named;
use super::resources;
use crate::Rule;
use crate::codes::nodewright::{
    DRAIN_GRACE_NEGATIVE, DRAIN_TIMEOUT_NEGATIVE, DURATION_INVALID, GRACEFUL_SHUTDOWN_NEGATIVE,
    QUANTITY_INVALID, STAGE_TIMEOUT_NEGATIVE,
};
use crate::findings::Findings;

/// Every rule on a duration or a quantity.
pub fn check(kind: Kind, spec: &Spec<'_>, findings: &mut Findings) {
    if let Some(drain) = &*spec.drain_config {
        let at = |field| move || Path::of("spec.drainConfig").field(field);
        check_duration(drain.timeout.as_ref(), &DRAIN_TIMEOUT_NEGATIVE, at("timeout"), findings);
        check_duration(drain.grace_period.as_ref(), &DRAIN_GRACE_NEGATIVE, at("gracePeriod"), findings);
    }
    for (name, package) in spec.packages.iter() {
        let named = &Named { name, package };
        let at = |field| move || named.at(field);
        let shutdown = package.graceful_shutdown.as_ref();
        check_duration(shutdown, &GRACEFUL_SHUTDOWN_NEGATIVE, at("gracefulShutdown"), findings);
        let stage_timeout = package.stage_timeout.as_ref().filter(|_| kind == Kind::NodeWright);
        check_duration(stage_timeout, &STAGE_TIMEOUT_NEGATIVE, at("stageTimeout"), findings);
        if let Some(amounts) = &*package.resources {
            resources::check(named, amounts, findings);
        }
        for (index, variable) in package.env.iter().enumerate() {
            let divisor = variable.value_from.as_ref().and_then(|it| it.resource.as_ref()?.divisor.as_ref());
            let at = || named.at("env").index(index).field("valueFrom.resourceFieldRef.divisor");
            quantity(divisor, at, findings);
        }
    }
}

fn check_duration(
    text: Option<&Text<'_>>,
    negative: &'static Rule,
    at: impl Fn() -> Path,
    findings: &mut Findings,
) {
    let Some(text) = text else { return };
    let finding = match parse_nanos(text) {
        Ok(0..) => return,
        Ok(_) => negative.at(at(), format!("{} is negative", quoted(text))),
        Err(error) => DURATION_INVALID.at(at(), format!("{} is not valid: {error}", quoted(text))),
    };
    findings.add(finding.offender(&**text));
}

/// An absent quantity is zero. `None` means that it is invalid, which has been reported.
pub fn quantity(
    text: Option<&QuantityText<'_>>,
    at: impl Fn() -> Path,
    findings: &mut Findings,
) -> Option<Quantity> {
    let Some(text) = text else { return Some(Quantity::ZERO) };
    let report_fault = |error| {
        let message = format!("{} is not valid: {error}", quoted(&text.0));
        findings.add(QUANTITY_INVALID.at(at(), message).offender(&*text.0));
    };
    text.value().map_err(report_fault).ok()
}
