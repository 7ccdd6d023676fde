//! What a rule returns, and the catalogue entry behind it.

use std::cmp::Ordering;
use std::fmt;

use gatewright_k8s::Path;
use strum::IntoStaticStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Severity {
    Error,
    Warning,
}

/// How a rule's findings weigh on a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Denies, unless the webhook runs in `warn` mode.
    Deny,
    /// Denies in every mode.
    Guard,
    /// The request cannot be understood: denies in every mode, with code 400.
    Undecodable,
    Warn,
}

/// One entry of the catalogue. Users match on `code`, so it never changes.
#[derive(Debug, PartialEq, Eq)]
pub struct Rule {
    pub code: &'static str,
    pub effect: Effect,
    pub reason: &'static str,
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

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub rule: &'static Rule,
    pub(crate) severity: Severity,
    pub path: Path,
    /// One clause without a final full stop.
    pub message: String,
    /// Whole sentences.
    pub remedy: String,
    pub(crate) offender: Offender,
}

/// What is at fault, which tells a stored fault from a new one. It is never shown.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Offender {
    Value(String),
    /// Each dependency among packages that all wait for each other.
    Edges(Vec<(String, String)>),
}

impl Finding {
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

    /// Opens the remedy with the near miss for a misspelt name, if there is one.
    #[must_use]
    pub fn suggest(mut self, near_miss: Option<&str>) -> Self {
        if let Some(name) = near_miss {
            self.remedy = format!("Did you mean {}? {}", gatewright_k8s::quoted(name), self.remedy);
        }
        self
    }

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

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} [{}]. {}", self.headline(), self.rule.code, self.remedy)
    }
}
