//! Durations and quantities, which the CRD lets through although the operator cannot decode them.

use gatewright_api::{GoDuration, Quantity, QuantityText, Text};
use gatewright_k8s::{Path, quoted};

use crate::Rule;
use crate::codes::nodewright::{DURATION_INVALID, QUANTITY_INVALID};
use crate::findings::Findings;

pub fn check_duration(
    text: Option<&Text<'_>>,
    negative: &'static Rule,
    at: impl Fn() -> Path,
    findings: &mut Findings,
) {
    let Some(text) = text else { return };
    let finding = match GoDuration::parse(text) {
        Ok(duration) if duration.nanos() >= 0 => return,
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
