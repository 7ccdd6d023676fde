//! What a rule returns, and the catalogue entry behind it.

use std::cmp::Ordering;

use derive_more::Display;
use gatewright_k8s::Path;
use strum::IntoStaticStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Severity {
    Error,
    Warning,
}

/// What a rule's findings do to a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Denies, unless the webhook runs in `warn` mode.
    Deny,
    /// Denies in every mode.
    Guard,
    /// The request cannot be understood: denies in every mode, with code 400.
    Undecodable,
    /// Admits, with a warning.
    Warn,
}

/// One entry of the catalogue in [`crate::codes`].
#[derive(Debug, PartialEq, Eq)]
pub struct Rule {
    /// Users match on it, so it never changes.
    pub code: &'static str,
    /// Also sets the severity that its findings start with.
    pub effect: Effect,
    /// Markdown, for the rule reference and `gatewright explain`.
    pub reason: &'static str,
    /// Plain text. A finding may replace it with a more specific one.
    pub remedy: &'static str,
}

impl Rule {
    /// A finding with this rule's general remedy. Put users' text in `message` through [`gatewright_k8s::quoted`].
    pub fn at(&'static self, path: Path, message: impl Into<String>) -> Finding {
        Finding {
            rule: self,
            severity: if self.effect == Effect::Warn { Severity::Warning } else { Severity::Error },
            path,
            message: message.into(),
            remedy: self.remedy.to_owned(),
            offender: Offender::Value(String::new()),
        }
    }
}

/// One error or warning about an object. It displays as the line that users see.
#[derive(Clone, Debug, PartialEq, Eq, Display)]
#[display("{} [{}]. {remedy}", self.headline(), rule.code)]
pub struct Finding {
    /// Compare it with the statics in [`crate::codes`].
    pub rule: &'static Rule,
    pub(crate) severity: Severity,
    /// The root if the finding is about the whole object or request.
    pub path: Path,
    /// One clause without a final full stop.
    pub message: String,
    /// Whole sentences.
    pub remedy: String,
    pub(crate) offender: Offender,
}

/// The offending value, by which an update tells a stored fault from a new one. It is never shown.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Offender {
    Value(String),
    /// The `dependsOn` edges among packages that form cycles.
    Edges(Vec<(String, String)>),
}

impl Finding {
    /// Replaces the rule's general remedy.
    #[must_use]
    pub fn remedy(mut self, remedy: impl Into<String>) -> Self {
        self.remedy = remedy.into();
        self
    }

    #[must_use]
    pub(crate) fn offender(mut self, value: impl Into<String>) -> Self {
        self.offender = Offender::Value(value.into());
        self
    }

    /// Puts "Did you mean ...?" before the remedy, if there is a near miss.
    #[must_use]
    pub fn suggest(mut self, near_miss: Option<&str>) -> Self {
        if let Some(name) = near_miss {
            self.remedy = format!("Did you mean {}? {}", gatewright_k8s::quoted(name), self.remedy);
        }
        self
    }

    /// False for a warning, including a downgraded error.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Makes this a warning. Nothing else changes the severity that the rule gave it.
    pub fn downgrade(&mut self) {
        self.severity = Severity::Warning;
    }

    /// `error` or `warning`.
    pub fn level(&self) -> &'static str {
        self.severity.into()
    }

    /// The field, and what is wrong with it.
    pub fn headline(&self) -> String {
        if self.path.is_root() { self.message.clone() } else { format!("{}: {}", self.path, self.message) }
    }

    /// The order in which findings are shown: errors first, then by path and code.
    pub fn report_order(&self, other: &Self) -> Ordering {
        (self.severity, &self.path, self.rule.code).cmp(&(other.severity, &other.path, other.rule.code))
    }
}
