//! Turning findings and a patch into the AdmissionReview that goes back.

use std::fmt::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use gatewright_k8s::{PatchText, counted};
use gatewright_policy::codes::request::{LOOKUP_FAILED, OVERLOADED, REQUEST_TOO_LARGE};
use gatewright_policy::{Effect, Finding};
use serde::Serialize;
use serde_json::{Value, json};
use strum::{IntoStaticStr, VariantArray};

use super::Hook;

const MAX_ERRORS_SHOWN: usize = 100;
/// The API server cuts longer warnings.
const LONGEST_WARNING: usize = 256;
/// Of the 4,096 characters that all of a request's warnings share.
const WARNING_ALLOWANCE: usize = 3500;

/// How a call ended. Its name labels a metric.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Outcome {
    Allowed,
    Patched,
    /// Admitted only because the webhook runs in `warn` mode.
    WouldDeny,
    Denied,
    /// Denied because the request could not be understood.
    Undecodable,
    /// Denied with a code that makes the client try again.
    Retry,
}

pub(crate) struct Answer {
    pub body: Vec<u8>,
    pub outcome: Outcome,
    pub findings: Vec<Finding>,
}

#[derive(Default)]
pub struct Verdict {
    pub findings: Vec<Finding>,
    pub patch: PatchText,
}

impl From<Vec<Finding>> for Verdict {
    fn from(findings: Vec<Finding>) -> Self {
        Self { findings, patch: PatchText::default() }
    }
}

impl From<Finding> for Verdict {
    fn from(finding: Finding) -> Self {
        vec![finding].into()
    }
}

impl From<PatchText> for Verdict {
    fn from(patch: PatchText) -> Self {
        Self { findings: Vec::new(), patch }
    }
}

#[derive(Serialize)]
struct Status {
    code: u16,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'static str>,
    message: String,
    details: Value,
}

/// Rule codes, joined by commas.
#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct AuditAnnotations {
    #[serde(skip_serializing_if = "String::is_empty")]
    denied: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    would_deny: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    warned: String,
}

/// Written by hand, since most answers are constant but for the uid, and base64 needs no escaping.
struct Response(Vec<u8>);

impl Response {
    fn new(uid: &str, patch_size: usize) -> Self {
        let mut response = Self(Vec::with_capacity(256 + patch_size));
        response.field(
            r#"{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":"#,
            &uid,
        );
        response
    }

    fn raw(&mut self, json: &str) {
        self.0.extend_from_slice(json.as_bytes());
    }

    fn field(&mut self, opening: &str, value: &impl Serialize) {
        self.raw(opening);
        // Writing strings and numbers to memory cannot fail.
        let _ = serde_json::to_writer(&mut self.0, value);
    }

    fn patch(&mut self, patch: &PatchText) {
        if !patch.is_empty() {
            self.raw(r#","patchType":"JSONPatch","patch":""#);
            self.raw(&BASE64_STANDARD.encode(patch.as_json()));
            self.raw("\"");
        }
    }

    fn finish(mut self) -> Vec<u8> {
        self.raw("}}");
        self.0
    }
}

fn codes<'a>(findings: impl Iterator<Item = &'a Finding>) -> String {
    let mut codes: Vec<&str> = findings.map(|finding| finding.rule.code).collect();
    codes.sort_unstable();
    codes.dedup();
    codes.join(",")
}

impl Verdict {
    /// `warn_only` turns the denials that are not guards into warnings.
    pub fn answer(self, hook: Hook, uid: &str, warn_only: bool) -> Answer {
        let would_deny = self.findings.iter().any(Finding::is_error);
        let Self { mut findings, patch } = if hook.fails_open && would_deny { Self::default() } else { self };
        let is_relaxed =
            |finding: &Finding| warn_only && finding.is_error() && finding.rule.effect == Effect::Deny;
        let audit_annotations = AuditAnnotations {
            denied: codes(findings.iter().filter(|finding| finding.is_error() && !is_relaxed(finding))),
            would_deny: codes(findings.iter().filter(|finding| is_relaxed(finding))),
            warned: codes(findings.iter().filter(|finding| !finding.is_error())),
        };
        for finding in findings.iter_mut().filter(|finding| is_relaxed(finding)) {
            finding.downgrade();
            finding.message.insert_str(0, "would be denied: ");
        }
        let errors: Vec<&Finding> = findings.iter().filter(|finding| finding.is_error()).collect();
        let mut response = Response::new(uid, patch.as_json().len() * 4 / 3);
        let outcome = if errors.is_empty() {
            response.raw(r#","allowed":true,"status":{"code":200}"#);
            response.patch(&patch);
            match (audit_annotations.would_deny.is_empty(), patch.is_empty()) {
                (false, _) => Outcome::WouldDeny,
                (true, false) => Outcome::Patched,
                (true, true) => Outcome::Allowed,
            }
        } else {
            let (outcome, status) = denial(&errors);
            response.field(r#","allowed":false,"status":"#, &status);
            outcome
        };
        if errors.len() < findings.len() {
            response.field(r#","warnings":"#, &warnings(&findings));
        }
        if !findings.is_empty() {
            response.field(r#","auditAnnotations":"#, &audit_annotations);
        }
        let body = response.finish();
        Answer { body, outcome, findings }
    }
}

/// kubectl prints the message, and programs can read the same findings from the causes.
fn denial(errors: &[&Finding]) -> (Outcome, Status) {
    let shown = &errors[..errors.len().min(MAX_ERRORS_SHOWN)];
    let causes = shown.iter().map(|error| {
        let message = format!("{}. {}", error.message, error.remedy);
        json!({"reason": error.rule.code, "field": error.path.to_string(), "message": message})
    });
    let mut details = json!({"causes": causes.collect::<Value>()});
    let any = |test: fn(&Finding) -> bool| errors.iter().any(|error| test(error));
    let (outcome, code, reason) = if any(|error| error.rule == &OVERLOADED || error.rule == &LOOKUP_FAILED) {
        details["retryAfterSeconds"] = 1.into();
        (Outcome::Retry, 429, Some("TooManyRequests"))
    } else if any(|error| error.rule == &REQUEST_TOO_LARGE) {
        (Outcome::Undecodable, 413, None)
    } else if any(|error| error.rule.effect == Effect::Undecodable) {
        (Outcome::Undecodable, 400, None)
    } else {
        (Outcome::Denied, 403, Some("Forbidden"))
    };
    let mut message =
        if let [only] = errors { only.to_string() } else { format!("{}:", counted(errors.len(), "fault")) };
    for error in shown.iter().filter(|_| errors.len() > 1) {
        let _ = write!(message, "\n  - {error}");
    }
    if errors.len() > shown.len() {
        let _ =
            write!(message, "\n  and {} more; gatewright check lists them all", errors.len() - shown.len());
    }
    (outcome, Status { code, reason, message, details })
}

/// Warnings about the object as a whole sort first, so the deprecation is never the one left out.
fn warnings(findings: &[Finding]) -> Vec<String> {
    let mut pending: Vec<&Finding> = findings.iter().filter(|finding| !finding.is_error()).collect();
    pending.sort_by_key(|finding| (!finding.path.is_root(), finding.rule.effect == Effect::Warn));
    let (mut lines, mut used) = (Vec::new(), 0);
    for (position, finding) in pending.iter().enumerate() {
        let line = warning(finding);
        used += line.len();
        if used > WARNING_ALLOWANCE {
            let left_out = counted(pending.len() - position, "more warning");
            lines.push(format!("{left_out} did not fit; gatewright check lists them all"));
            break;
        }
        lines.push(line);
    }
    lines
}

/// Shortens a long warning: the remedy goes first, then the end of the message, but never the code.
fn warning(finding: &Finding) -> String {
    let mut line = finding.to_string();
    if line.len() > LONGEST_WARNING {
        line.truncate(line.len() - finding.remedy.len() - 1);
    }
    if line.len() > LONGEST_WARNING {
        let ending = format!("... [{}].", finding.rule.code);
        line.truncate(line.floor_char_boundary(LONGEST_WARNING - ending.len()));
        line.push_str(&ending);
    }
    line
}
