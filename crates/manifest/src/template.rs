//! Telling an unrendered Helm template from a manifest with a mistake in it.

use std::sync::LazyLock;

use gatewright_api::Group;
use gatewright_k8s::Path;
use gatewright_policy::codes::files::HELM_TEMPLATE;
use regex::Regex;

use crate::{Diagnostic, Input};

/// A Helm action. Braces alone are not enough: scripts have them, as in `docker inspect -f '{{.Id}}'`.
static ACTION: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"\{\{[^}\n]*(\.(Values|Release|Chart|Files|Capabilities)(?-u:\b)|(include|template|define|tpl|toYaml) )|(?m:^)\{\{";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Whether template actions explain why `document` cannot be read at `offset`.
pub(crate) fn causes_error(document: &str, offset: usize) -> bool {
    let before = document.as_bytes()[..offset].iter().rposition(|byte| matches!(byte, b'\n' | b'\r'));
    let line = document[before.map_or(0, |end| end + 1)..].split(['\n', '\r']).next().unwrap_or_default();
    document.contains("{{") && (line.contains("{{") && line.contains("}}") || ACTION.is_match(document))
}

pub(crate) fn has_action(text: &str) -> bool {
    text.contains("{{") && ACTION.is_match(text)
}

/// Points at the first action after `from`. It is only a warning unless the file may hold our kinds.
pub(crate) fn diagnostic(input: &Input, from: usize) -> Diagnostic {
    let text = input.text();
    let start = from + text[from..].find("{{").unwrap_or_default();
    let end = text[start..].find("}}").map_or(start, |length| start + length + 2);
    let mut finding = HELM_TEMPLATE.at(Path::root(), "this is an unrendered Helm template");
    if ![Group::Current, Group::Legacy].iter().any(|group| text.contains(group.api_version())) {
        finding.downgrade();
    }
    Diagnostic::new(start..end, finding)
}
