//! A finding with its position in a file.

use std::ops::Range;

use gatewright_api::Kind;
use gatewright_k8s::Path;
use gatewright_policy::Finding;
use gatewright_policy::codes::files::{FILE_LIMIT, FILE_SYNTAX};

use crate::{Input, Unreadable, template};

/// It does not name its file, so it is reported together with an [`Input`].
#[derive(Clone, Debug)]
pub struct Diagnostic {
    /// Bytes of [`Input::text`].
    pub span: Range<usize>,
    /// The kind and name of the object. `None` if the finding is about the text, or about an unknown kind.
    pub object: Option<(Kind, String)>,
    /// Its path starts at the root of the object or document.
    pub finding: Finding,
}

impl Diagnostic {
    pub(crate) fn new(span: Range<usize>, finding: Finding) -> Self {
        Self { span, object: None, finding }
    }

    /// Why each unreadable document of a file cannot be read. A template is reported once.
    pub(crate) fn unreadable(input: &Input, faults: Vec<Unreadable>) -> Vec<Self> {
        let (templates, others): (Vec<_>, Vec<_>) = faults.into_iter().partition(|fault| {
            let document = &input.text()[fault.document.clone()];
            !fault.over_limit && template::causes_error(document, fault.offset - fault.document.start)
        });
        let template = templates.first().map(|fault| template::diagnostic(input, fault.document.start));
        let others = others.into_iter().map(|Unreadable { offset, reason, over_limit, .. }| {
            let rule = if over_limit { &FILE_LIMIT } else { &FILE_SYNTAX };
            Self::new(offset..offset, rule.at(Path::root(), reason))
        });
        template.into_iter().chain(others).collect()
    }

    /// By position, which is the order in which a person works through a file.
    pub(crate) fn sort(diagnostics: &mut [Self]) {
        diagnostics
            .sort_by(|a, b| a.span.start.cmp(&b.span.start).then_with(|| a.finding.report_order(&b.finding)));
    }
}
