//! Collects findings, and bounds the work that one object can cause.

use std::collections::HashSet;

use gatewright_k8s::{Path, near_miss};

use crate::Finding;
use crate::codes::request::{SPEC_TOO_LARGE, WRONG_TYPE};
use crate::finding::Offender;

/// For errors and for warnings, separately.
const MAX_FINDINGS: usize = 2000;
/// Looking for a near miss costs far more than any rule, and few findings are ever shown.
const MAX_SUGGESTIONS: usize = 32;
/// In characters of pattern times characters of key.
const MAX_GLOB_WORK: usize = 50_000_000;

#[derive(Default)]
pub(crate) struct Findings {
    all: Vec<Finding>,
    errors: usize,
    wrong_types: Vec<Path>,
    suggestions: usize,
    glob_work: usize,
    is_incomplete: bool,
}

impl Findings {
    pub fn add(&mut self, finding: Finding) {
        // A value of the wrong type reads as absent, so further findings on it would mislead.
        if self.wrong_types.iter().any(|path| finding.path.starts_with(path)) {
            return;
        }
        if finding.rule == &WRONG_TYPE {
            self.wrong_types.push(finding.path.clone());
        }
        if !finding.is_error() {
            if self.all.len() - self.errors < MAX_FINDINGS {
                self.all.push(finding);
            }
        } else if self.errors < MAX_FINDINGS {
            self.errors += 1;
            self.all.push(finding);
        } else if !self.is_incomplete {
            self.too_large(format!("the spec has more than {MAX_FINDINGS} faults"));
        }
    }

    /// Reports, at most once, that the spec could not be checked completely.
    pub fn too_large(&mut self, message: String) {
        if !std::mem::replace(&mut self.is_incomplete, true) {
            self.errors += 1;
            self.all.push(SPEC_TOO_LARGE.at(Path::of("spec"), message));
        }
    }

    pub fn near_miss<'c>(
        &mut self,
        word: &str,
        candidates: impl IntoIterator<Item = &'c str>,
    ) -> Option<&'c str> {
        self.suggestions += 1;
        if self.suggestions > MAX_SUGGESTIONS { None } else { near_miss(word, candidates) }
    }

    /// Counts matching a glob of this length against keys of this total length. False once past the limit.
    pub fn may_match(&mut self, pattern: usize, keys: usize) -> bool {
        self.glob_work = self.glob_work.saturating_add(pattern.saturating_mul(keys));
        if self.glob_work > MAX_GLOB_WORK && !self.is_incomplete {
            self.too_large(
                "the configInterrupts globs and configMap keys are too many or too long to match".into(),
            );
        }
        self.glob_work <= MAX_GLOB_WORK
    }

    pub fn has_errors(&self) -> bool {
        self.errors > 0
    }

    /// Turns errors that the stored object also has into warnings, so that it can still be updated.
    /// `spec-too-large` stays an error if the spec has changed, since it could hide a new fault.
    pub fn downgrade_stored(&mut self, stored: &Self, is_spec_unchanged: bool) {
        let cycles = stored.all.iter().map(|old| match &old.offender {
            Offender::Edges(edges) => &edges[..],
            Offender::Value(_) => &[],
        });
        let stored_edges: HashSet<_> = cycles.flatten().collect();
        let stored: HashSet<_> =
            stored.all.iter().map(|old| (old.rule.code, &old.path, &old.offender)).collect();
        for finding in self.all.iter_mut().filter(|finding| finding.is_error()) {
            let is_stored = if let Offender::Edges(edges) = &finding.offender {
                // After an edit, the rest of a stored cycle may be reported at another path.
                edges.iter().all(|edge| stored_edges.contains(edge))
            } else {
                stored.contains(&(finding.rule.code, &finding.path, &finding.offender))
            };
            if is_stored && (is_spec_unchanged || finding.rule != &SPEC_TOO_LARGE) {
                finding.downgrade();
                finding.message.insert_str(0, "as already stored, ");
                self.errors -= 1;
            }
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&Finding) -> bool) {
        self.all.retain(keep);
        self.errors = self.all.iter().filter(|finding| finding.is_error()).count();
    }

    pub fn finish(mut self) -> Vec<Finding> {
        self.all.sort_by(Finding::report_order);
        self.all
    }
}
