//! What the API server would say to a set of files: the CRD's defaults and schema, then the admission rules.

mod baseline;
mod file;
mod metadata;
mod schema;

use std::collections::BTreeMap;

use gatewright_api::Kind;
use gatewright_k8s::quoted;
use gatewright_policy::codes::nodewright::POLICY_NOT_FOUND;
use gatewright_policy::{Facts, Finding, Object, PolicyFact, Severity, judge};

pub use self::baseline::{Baseline, Live, Stored};
pub use self::file::{Candidate, File};
use crate::Diagnostic;

/// Judges each file with the others, and what is already stored, in view.
pub struct Checker<'a> {
    baseline: &'a Baseline,
    policies: BTreeMap<Kind, Policies<'a>>,
}

#[derive(Default)]
struct Policies<'a> {
    /// Each policy's spec as JSON, unless it has none that can be decoded.
    specs: BTreeMap<&'a str, Option<String>>,
    names: Vec<String>,
}

impl<'a> Checker<'a> {
    /// A policy in `files` takes the place of a stored one, as it would once applied.
    pub fn new(files: &'a [File], baseline: &'a Baseline) -> Self {
        let mut policies =
            BTreeMap::from([Kind::Policy, Kind::LegacyPolicy].map(|kind| (kind, Policies::default())));
        let stored = baseline.objects().map(|(kind, name, stored)| (kind, name, Some(&stored.value)));
        let given = files
            .iter()
            .flat_map(File::candidates)
            .map(|object| (object.kind, object.name.as_str(), object.value()));
        for (kind, name, value) in stored.chain(given) {
            if let Some(policies) = policies.get_mut(&kind) {
                policies
                    .specs
                    .insert(name, value.and_then(|value| value.get("spec")).map(ToString::to_string));
            }
        }
        for Policies { specs, names } in policies.values_mut() {
            names.extend(specs.keys().map(ToString::to_string));
        }
        Self { baseline, policies }
    }

    /// The spec, as JSON, of the policy that an object of this kind would get under this name.
    pub fn policy(&self, kind: Kind, name: &str) -> Option<&str> {
        self.policies[&kind.policy()].specs.get(name)?.as_deref()
    }

    /// Everything found in one file, in the order of its text.
    pub fn check(&self, file: &File) -> Vec<Diagnostic> {
        let mut diagnostics = file.diagnostics().to_vec();
        for candidate in file.candidates() {
            let findings = candidate.with_schema_findings(self.admit(candidate));
            diagnostics.extend(findings.map(|finding| candidate.place(finding)));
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
        let policy_name = value["spec"]["deploymentPolicy"].as_str().unwrap_or_default();
        let Policies { specs, names } = &self.policies[&kind.policy()];
        let facts = Facts {
            policy: specs
                .get(policy_name)
                .map_or(PolicyFact::Missing(names), |spec| PolicyFact::Found(spec.as_deref())),
            operator: live.map(|live| live.operator),
            nodes: live.and_then(|live| live.nodes.as_ref()),
            awaits_migration: live.is_some() && self.baseline.awaits_migration(kind, &candidate.name),
        };
        let mut findings = judge(kind, &new, old.as_ref(), &facts);
        for finding in
            findings.iter_mut().filter(|finding| live.is_none() && *finding.rule == POLICY_NOT_FOUND)
        {
            // Only a cluster can show that the policy does not exist.
            finding.severity = Severity::Warning;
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
