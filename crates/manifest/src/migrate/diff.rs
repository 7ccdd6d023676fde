//! A unified diff of a rewrite. Rewrites keep every line in its place, so no search for moved lines is needed.

use std::fmt::Write;

use gatewright_k8s::printable;

use crate::Input;

const CONTEXT: usize = 3;

/// In the form that `git apply` and `patch -p1` take.
pub fn unified_diff(old: &Input, new: &Input) -> String {
    let text = |input: &Input| [if input.has_bom() { "\u{feff}" } else { "" }, input.text()].concat();
    let (old_text, new_text) = (text(old), text(new));
    let lines: Vec<(&str, &str)> =
        old_text.split_inclusive('\n').zip(new_text.split_inclusive('\n')).collect();
    let changed: Vec<usize> = (0..lines.len()).filter(|line| lines[*line].0 != lines[*line].1).collect();

    let name = printable(old.name().trim_start_matches("./").trim_start_matches('/'));
    // A tab tells `patch` where a name with spaces ends.
    let end = if name.contains(' ') { "\t" } else { "" };
    let mut diff = format!("--- a/{name}{end}\n+++ b/{name}{end}\n");
    for hunk in changed.chunk_by(|earlier, later| later - earlier <= 2 * CONTEXT + 1) {
        let (first, after) =
            (hunk[0].saturating_sub(CONTEXT), (hunk[hunk.len() - 1] + CONTEXT + 1).min(lines.len()));
        _ = writeln!(diff, "@@ -{0},{1} +{0},{1} @@", first + 1, after - first);
        for run in lines[first..after].chunk_by(|a, b| (a.0 == a.1) == (b.0 == b.1)) {
            let is_changed = run[0].0 != run[0].1;
            let old = run.iter().map(|(old, _)| (if is_changed { '-' } else { ' ' }, old));
            let new = run.iter().filter(|_| is_changed).map(|(_, new)| ('+', new));
            for (sign, line) in old.chain(new) {
                let ending = if line.ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" };
                _ = write!(diff, "{sign}{line}{ending}");
            }
        }
    }
    diff
}
