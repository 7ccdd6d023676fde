//! What the checks found, for people and for programs.

use std::fmt;

use clap::builder::styling::{AnsiColor, Style};
use gatewright_k8s::{counted, printable};
use serde::Serialize;

use super::Outcome;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    /// It works, but not as well as it should.
    Warning,
    Fault,
    /// The check could not run, so nothing is known.
    Unchecked,
}

impl Status {
    fn label(self) -> (&'static str, Style) {
        match self {
            Self::Ok => ("ok", AnsiColor::Green.on_default()),
            Self::Warning => ("warning", AnsiColor::Yellow.on_default()),
            Self::Fault => ("fault", AnsiColor::Red.on_default().bold()),
            Self::Unchecked => ("unchecked", AnsiColor::Yellow.on_default()),
        }
    }
}

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Diagnosis {
    status: Status,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    remedy: Option<String>,
}

impl Diagnosis {
    pub fn ok(message: impl Into<String>) -> Self {
        Self { status: Status::Ok, message: message.into(), remedy: None }
    }

    pub fn warning(message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { status: Status::Warning, message: message.into(), remedy: Some(remedy.into()) }
    }

    pub fn fault(message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { status: Status::Fault, message: message.into(), remedy: Some(remedy.into()) }
    }

    pub fn unchecked(why: impl Into<String>) -> Self {
        let message = why.into();
        let remedy =
            message.contains("is forbidden: User").then(|| "Run this as a user who may do that.".to_owned());
        Self { status: Status::Unchecked, message, remedy }
    }
}

/// The problems, or if there are none, an `ok` with this message.
pub fn or_ok(problems: Vec<Diagnosis>, message: impl Into<String>) -> Vec<Diagnosis> {
    if problems.is_empty() { vec![Diagnosis::ok(message)] } else { problems }
}

#[derive(Serialize)]
struct Entry {
    check: &'static str,
    #[serde(flatten)]
    diagnosis: Diagnosis,
}

#[derive(Serialize)]
pub struct Diagnoses {
    results: Vec<Entry>,
}

impl Diagnoses {
    pub(super) fn of(checks: impl IntoIterator<Item = (&'static str, Outcome)>) -> Self {
        let entries = checks.into_iter().flat_map(|(check, outcome)| {
            let diagnoses = outcome.unwrap_or_else(|error| vec![Diagnosis::unchecked(error.to_string())]);
            diagnoses.into_iter().map(move |diagnosis| Entry { check, diagnosis })
        });
        Self { results: entries.collect() }
    }

    pub fn count(&self, status: Status) -> usize {
        self.results.iter().filter(|entry| entry.diagnosis.status == status).count()
    }
}

impl fmt::Display for Diagnoses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Entry { check, diagnosis } in &self.results {
            let (label, style) = diagnosis.status.label();
            writeln!(f, "{style}{label:<10}{style:#}{check:<16}{}", printable(&diagnosis.message))?;
            if let Some(remedy) = &diagnosis.remedy {
                writeln!(f, "{:<26}{}", "", printable(remedy))?;
            }
        }
        let (faults, warnings) = (self.count(Status::Fault), self.count(Status::Warning));
        writeln!(f, "\n{}, {}", counted(faults, "fault"), counted(warnings, "warning"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_from_the_cluster_cannot_forge_a_line_or_drive_the_terminal() {
        let fault = Diagnosis::fault("a\nok        rights\u{1b}[2J", "b\rc");
        let text = Diagnoses::of([("dry-run", Ok(vec![fault]))]).to_string();
        assert_eq!(text.lines().count(), 4, "{text}");
        assert!(!text.contains("\u{1b}[2J") && !text.contains('\r'), "{text}");
    }
}
