//! What the API server would say to a set of files: the CRD's defaults and schema, then the admission rules.

mod baseline;
mod file;
mod metadata;
mod schema;

use std::sync::Arc;

use gatewright_api::Kind;
use gatewright_k8s::quoted;
use gatewright_policy::codes::nodewright::POLICY_NOT_FOUND;
use gatewright_policy::{Facts, Finding, Object, Policies, PolicyFact, judge};
use serde_json::Value;

pub use self::baseline::{Baseline, Stored};
pub use self::file::{Candidate, File};
use crate::Diagnostic;

/// Checks files. Policies are looked up in all of them, and in the baseline.
pub struct Checker<'a> {
    baseline: &'a Baseline,
    policies: Policies,
}

impl<'a> Checker<'a> {
    /// A policy in `files` takes the place of a stored one, as it would once applied.
    pub fn new(files: &'a [File], baseline: &'a Baseline) -> Self {
        let mut policies = Policies::default();
        let stored = baseline.objects().map(|(kind, name, stored)| (kind, name, Some(&stored.value)));
        let given = files.iter().flat_map(File::candidates).map(|it| (it.kind, it.name.as_str(), it.value()));
        for (kind, name, value) in stored.chain(given).filter(|(kind, ..)| kind.is_policy()) {
            policies.insert(kind.group(), name, &value.map(Value::to_string).unwrap_or_default());
        }
        Self { baseline, policies }
    }

    /// The spec, as JSON, of the policy that an object of this kind would get under this name.
    pub fn policy(&self, kind: Kind, name: &str) -> Option<Arc<str>> {
        match self.policies.find(kind.group(), name) {
            PolicyFact::Found(spec) if !spec.is_empty() => Some(spec),
            _ => None,
        }
    }

    /// Everything found in one file, in the order of its text.
    pub fn check(&self, file: &File) -> Vec<Diagnostic> {
        let mut diagnostics = file.diagnostics().to_vec();
        for candidate in file.candidates() {
            let findings = candidate.with_schema_findings(self.admit(candidate));
            diagnostics.extend(findings.map(|finding| candidate.diagnostic(finding)));
        }
        Diagnostic::sort(&mut diagnostics);
        diagnostics
    }

    fn admit(&self, candidate: &Candidate) -> Vec<Finding> {
        let Some(value) = candidate.value() else { return Vec::new() };
        let (kind, live) = (candidate.kind, self.baseline.live.as_ref());
        let stored = self.baseline.get(kind, &candidate.name);
        let new_json =
            stored.map_or_else(|| value.to_string(), |stored| stored.updated_by(value).to_string());
        let parsed = Object::parse(&new_json)
            .and_then(|new| Ok((new, stored.map(|stored| Object::parse(&stored.json)).transpose()?)));
        let (new, old) = match parsed {
            Ok(objects) => objects,
            Err(undecodable) => return vec![undecodable],
        };
        let policy_name = new.policy_name().unwrap_or_default();
        let facts = Facts {
            policy: self.policies.find(kind.group(), policy_name),
            awaits_migration: live.is_some() && self.baseline.awaits_migration(kind, &candidate.name),
            ..live.cloned().unwrap_or_default()
        };
        let mut findings = judge(kind, &new, old.as_ref(), &facts);
        for finding in
            findings.iter_mut().filter(|finding| live.is_none() && *finding.rule == POLICY_NOT_FOUND)
        {
            // Only a cluster can show that the policy does not exist.
            finding.downgrade();
            finding.message = format!(
                "no DeploymentPolicy {} of {} is among the files",
                quoted(policy_name),
                kind.group().name()
            );
            finding
                .remedy
                .push_str(" If it exists elsewhere, pass its file too, or use `--against cluster`.");
        }
        findings
    }
}
