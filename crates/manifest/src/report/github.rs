//! One diagnostic as a workflow command, which GitHub Actions shows on the pull request's line.

use std::io::{self, Write};

use super::Entry;

pub(super) fn write(out: &mut impl Write, entry: &Entry<'_>) -> io::Result<()> {
    let (finding, (line, column), (end_line, end_column)) = (entry.finding(), entry.start, entry.end);
    let file = escaped(entry.input.name()).replace(':', "%3A").replace(',', "%2C");
    write!(out, "::{} file={file},line={line},col={column}", finding.level())?;
    if end_line == line {
        write!(out, ",endColumn={end_column}")?;
    }
    let message = escaped(&format!("{}\n{}", finding.headline(), finding.remedy));
    writeln!(out, ",title={}::{message}", finding.rule.code)
}

/// The runner decodes these three escapes. Other control characters would reach the log as they are.
fn escaped(text: &str) -> String {
    let text = text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    text.replace(char::is_control, "\u{fffd}")
}
