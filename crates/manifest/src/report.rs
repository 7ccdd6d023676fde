//! Diagnostics as text for people, and as JSON, SARIF and GitHub annotations for programs.

mod github;
mod json;
mod sarif;
mod text;

use std::io::{self, Write};

use gatewright_k8s::counted;
use gatewright_policy::Finding;
use serde::Serialize;

use crate::{Diagnostic, Input};

/// The diagnostics of several files, in the order in which they were added.
#[derive(Default)]
pub struct Report<'a> {
    entries: Vec<Entry<'a>>,
    /// [`Report::add`] counts files, errors and warnings. The caller counts objects.
    pub summary: Summary,
}

/// Prints as the closing line of `gatewright check`, and is the `summary` of its JSON.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Summary {
    files: usize,
    /// Objects that were checked.
    pub objects: usize,
    /// Objects of other kinds.
    pub skipped: usize,
    /// Any makes the command exit with 1.
    pub errors: usize,
    /// Findings that would not stop an apply.
    pub warnings: usize,
}

struct Entry<'a> {
    input: &'a Input,
    diagnostic: Diagnostic,
    /// Line and column.
    start: (usize, usize),
    /// Line and column just past the span.
    end: (usize, usize),
}

impl<'a> Report<'a> {
    /// Call it once for each file, even one without diagnostics, so that the file is counted.
    pub fn add(&mut self, input: &'a Input, diagnostics: impl IntoIterator<Item = Diagnostic>) {
        self.summary.files += 1;
        for diagnostic in diagnostics {
            *if diagnostic.finding.is_error() {
                &mut self.summary.errors
            } else {
                &mut self.summary.warnings
            } += 1;
            let (start, end) = (input.position(diagnostic.span.start), input.position(diagnostic.span.end));
            self.entries.push(Entry { input, diagnostic, start, end });
        }
    }

    /// Each diagnostic with its source line and remedy, without the summary.
    pub fn write_text(&self, out: &mut impl Write, in_colour: bool) -> io::Result<()> {
        self.entries.iter().try_for_each(|entry| text::write(out, entry, in_colour))
    }

    /// One GitHub Actions workflow command for each diagnostic.
    pub fn write_github(&self, out: &mut impl Write) -> io::Result<()> {
        self.entries.iter().try_for_each(|entry| github::write(out, entry))
    }

    /// One document, with `findings` and `summary`.
    pub fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        write_document(out, &json::document(self))
    }

    /// One SARIF 2.1.0 log, which describes only the rules that were broken.
    pub fn write_sarif(&self, out: &mut impl Write) -> io::Result<()> {
        write_document(out, &sarif::document(self))
    }
}

fn write_document(out: &mut impl Write, document: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, document)?;
    writeln!(out)
}

impl std::fmt::Display for Summary {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Checked {} in {}", counted(self.objects, "object"), counted(self.files, "file"))?;
        if self.skipped > 0 {
            write!(f, " and skipped {} of other kinds", self.skipped)?;
        }
        write!(f, ": {}, {}.", counted(self.errors, "error"), counted(self.warnings, "warning"))
    }
}

impl Entry<'_> {
    fn finding(&self) -> &Finding {
        &self.diagnostic.finding
    }
}
