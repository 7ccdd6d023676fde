//! One diagnostic for a terminal. The first line has the form that editors jump to.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use gatewright_k8s::printable;

use super::Entry;

/// Bytes shown on each side of a position, since a file can be one long line.
const CONTEXT: usize = 100;

pub(super) fn write(out: &mut impl Write, entry: &Entry<'_>, in_colour: bool) -> io::Result<()> {
    let (finding, (line, column)) = (entry.finding(), entry.start);
    let colour = if finding.is_error() { AnsiColor::Red } else { AnsiColor::Yellow }.on_default().bold();
    let (bold, colour) = if in_colour { (Style::new().bold(), colour) } else { Default::default() };
    let (file, level, code) = (printable(entry.input.name()), finding.level(), finding.rule.code);
    writeln!(
        out,
        "{bold}{file}:{line}:{column}:{bold:#} {colour}{level}[{code}]{colour:#}: {}",
        finding.headline()
    )?;

    let [before, marked, after] = excerpt(entry);
    let gutter = line.to_string().len().max(4);
    let (indent, carets) = (before.chars().count(), "^".repeat(marked.chars().count().max(1)));
    writeln!(out, "{line:gutter$} | {before}{marked}{after}")?;
    writeln!(out, "{:gutter$} | {:indent$}{colour}{carets}{colour:#}", "", "")?;
    writeln!(out, "{:gutter$} = {}\n", "", finding.remedy)
}

/// The source line before, in and after the diagnostic's span.
fn excerpt(entry: &Entry<'_>) -> [String; 3] {
    let (text, span) = (entry.input.text(), &entry.diagnostic.span);
    let start = text.floor_char_boundary(span.start);
    let from = text.floor_char_boundary(start.saturating_sub(CONTEXT));
    let to = text.floor_char_boundary(start + CONTEXT);
    let (opening, before) = match text[from..start].rsplit_once('\n') {
        Some((_, before)) => ("", before),
        None => (if from == 0 { "" } else { "..." }, &text[from..start]),
    };
    let (rest, closing) = match text[start..to].split_once(['\r', '\n']) {
        Some((rest, _)) => (rest, ""),
        None => (&text[start..to], if to == text.len() { "" } else { "..." }),
    };
    let (marked, after) = rest.split_at(rest.floor_char_boundary(span.len()));
    [opening.to_owned() + &printable(before), printable(marked), printable(after) + closing]
}
