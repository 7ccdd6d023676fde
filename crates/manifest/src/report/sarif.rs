//! The report as SARIF 2.1.0, for code scanning.

use std::collections::BTreeMap;

use gatewright_policy::Rule;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Entry, Report};

const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');

pub(super) fn document(report: &Report<'_>) -> Value {
    let rules: BTreeMap<_, _> =
        report.entries.iter().map(|entry| (entry.finding().rule.code, entry.finding().rule)).collect();
    let rules: Vec<Value> = rules.into_values().map(rule).collect();
    let mut document = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "gatewright", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "columnKind": "unicodeCodePoints",
        }],
    });
    document["runs"][0]["results"] = report.entries.iter().map(result).collect();
    document
}

fn rule(rule: &Rule) -> Value {
    json!({
        "id": rule.code,
        "shortDescription": {"text": rule.code},
        "fullDescription": {"text": rule.reason},
        "help": {"text": rule.remedy},
    })
}

fn result(entry: &Entry<'_>) -> Value {
    let (finding, name) = (entry.finding(), entry.input.name());
    let path = utf8_percent_encode(name.strip_prefix("./").unwrap_or(name), ESCAPED_IN_PATHS);
    let uri = format!("{}{path}", if name.starts_with('/') { "file://" } else { "" });
    // In SARIF, square brackets followed by round ones make a link.
    let text = format!("{}. {}", finding.headline(), finding.remedy).replace("](", "] (");
    json!({
        "ruleId": finding.rule.code,
        "level": finding.level(),
        "message": {"text": text},
        "locations": [{"physicalLocation": {
            "artifactLocation": {"uri": uri},
            "region": {"startLine": entry.start.0, "startColumn": entry.start.1, "endLine": entry.end.0, "endColumn": entry.end.1},
        }}],
    })
}
