//! The report as plain JSON.

use serde::Serialize;

use super::{Entry, Report, Summary};

#[derive(Serialize)]
pub(super) struct Document<'a> {
    findings: Vec<Item<'a>>,
    summary: Summary,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Item<'a> {
    file: &'a str,
    line: usize,
    column: usize,
    severity: &'static str,
    code: &'static str,
    api_version: Option<&'static str>,
    kind: Option<&'static str>,
    name: Option<&'a str>,
    path: String,
    message: &'a str,
    remedy: &'a str,
}

pub(super) fn document<'a>(report: &'a Report<'_>) -> Document<'a> {
    Document { findings: report.entries.iter().map(item).collect(), summary: report.summary }
}

fn item<'a>(entry: &'a Entry<'_>) -> Item<'a> {
    let (finding, object) = (entry.finding(), entry.diagnostic.object.as_ref());
    Item {
        file: entry.input.name(),
        line: entry.start.0,
        column: entry.start.1,
        severity: finding.level(),
        code: finding.rule.code,
        api_version: object.map(|(kind, _)| kind.group().api_version()),
        kind: object.map(|(kind, _)| kind.name()),
        name: object.map(|(_, name)| name.as_str()),
        path: finding.path.to_string(),
        message: &finding.message,
        remedy: &finding.remedy,
    }
}
