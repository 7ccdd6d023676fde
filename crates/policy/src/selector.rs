//! Whether a label selector is valid in Kubernetes.

use gatewright_api::Selector;
use gatewright_k8s::names::{is_label_key, is_label_value};
use gatewright_k8s::{Path, quoted};

use crate::Rule;
use crate::findings::Findings;

const KEY_SYNTAX: &str = "A key is an optional lower-case DNS prefix and a slash, then up to 63 letters, digits, \
    '-', '_' or '.', with a letter or digit at each end.";
const VALUE_SYNTAX: &str =
    "A value is empty, or up to 63 letters, digits, '-', '_' or '.', with a letter or digit at each end.";
const OPERATORS: [&str; 4] = ["In", "NotIn", "Exists", "DoesNotExist"];

pub(crate) fn check(
    selector: &Selector<'_>,
    rule: &'static Rule,
    at: impl Fn() -> Path,
    findings: &mut Findings,
) {
    let bad_key = |path, key: &str| {
        rule.at(path, format!("{} is not a label key", quoted(key))).remedy(KEY_SYNTAX).offender(key)
    };
    let bad_value = |path, value: &str| {
        rule.at(path, format!("{} is not a label value", quoted(value))).remedy(VALUE_SYNTAX).offender(value)
    };
    for (key, value) in selector.labels() {
        let path = || at().field("matchLabels").key(key);
        if !is_label_key(key) {
            findings.add(bad_key(path(), key));
        }
        if !is_label_value(value) {
            findings.add(bad_value(path(), value));
        }
    }
    for (index, expression) in selector.expressions().iter().enumerate() {
        let path = |field| at().field("matchExpressions").index(index).field(field);
        let (operator, values) = (&*expression.operator, expression.values());
        if !is_label_key(&expression.key) {
            findings.add(bad_key(path("key"), &expression.key));
        }
        for (index, value) in values.iter().enumerate().filter(|(_, value)| !is_label_value(value)) {
            findings.add(bad_value(path("values").index(index), value));
        }
        let fault = match expression.requirement().map(|requirement| requirement.values) {
            None => rule
                .at(path("operator"), format!("{} is not an operator", quoted(operator)))
                .remedy("Use In, NotIn, Exists or DoesNotExist.")
                .suggest(findings.near_miss(operator, OPERATORS)),
            Some(Some([])) => rule
                .at(path("values"), format!("{operator} needs at least one value"))
                .remedy("List the values, or use Exists or DoesNotExist."),
            Some(None) if !values.is_empty() => rule
                .at(path("values"), format!("{operator} takes no values"))
                .remedy("Remove the values, or use In or NotIn."),
            Some(_) => continue,
        };
        findings.add(fault.offender(format!("{operator}{values:?}")));
    }
}
