//! The admission rules applied to what is already stored.

mod policy_report;

use std::collections::BTreeMap;
use std::fmt;

use gatewright_api::Kind;
use gatewright_k8s::{Metadata, PartialObjectMetadata, Resource, counted, printable};
use gatewright_policy::{Facts, Finding, Object, Policies};
use serde::Serialize;
use serde_json::{Value, json};

use crate::cli::output::table;

/// Takes objects one at a time, so that a cluster's worth is never held at once.
#[derive(Default)]
pub struct Audit {
    policies: Policies,
    /// Every object of the four kinds, and those pods that have a finding.
    results: Vec<(Audited, Vec<Finding>)>,
    objects: usize,
    pods: usize,
}

/// An audited object, in the form of Kubernetes' `ObjectReference`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Audited {
    api_version: &'static str,
    kind: &'static str,
    #[serde(skip_serializing_if = "String::is_empty")]
    namespace: String,
    name: String,
    uid: String,
}

impl Audited {
    fn of(Resource { api_version, kind, .. }: Resource, json: &str) -> Self {
        let object: PartialObjectMetadata = serde_json::from_str(json).unwrap_or_default();
        let Metadata { namespace, name, uid, .. } = object.metadata;
        Self { api_version, kind, namespace, name, uid }
    }
}

impl Audit {
    /// The order in which to add kinds: an object is judged by the policies that came before it.
    pub const ORDER: [Kind; 4] = [Kind::Policy, Kind::LegacyPolicy, Kind::NodeWright, Kind::Skyhook];

    pub fn add_object(&mut self, kind: Kind, json: &str, cluster: &Facts) {
        let subject = Audited::of(kind.resource(), json);
        if kind.is_policy() {
            self.policies.insert(kind.group(), &subject.name, json);
        }
        let findings = Object::parse(json).map_or_else(
            |undecodable| vec![undecodable],
            |object| {
                let policy = self.policies.find(kind.group(), object.policy_name().unwrap_or_default());
                gatewright_policy::audit(kind, &object, &Facts { policy, ..cluster.clone() })
            },
        );
        self.objects += 1;
        self.results.push((subject, findings));
    }

    pub fn add_pod(&mut self, json: &str) {
        self.pods += 1;
        if let Some(finding) =
            json.contains(gatewright_trust::WORKER).then(|| gatewright_trust::audit(json)).flatten()
        {
            self.results.push((Audited::of(Resource::POD, json), vec![finding]));
        }
    }

    fn findings(&self) -> impl Iterator<Item = (&Audited, &Finding)> {
        self.results
            .iter()
            .flat_map(|(subject, findings)| findings.iter().map(move |finding| (subject, finding)))
    }

    pub fn errors(&self) -> usize {
        self.findings().filter(|(_, finding)| finding.is_error()).count()
    }

    fn warnings(&self) -> usize {
        self.findings().count() - self.errors()
    }

    pub fn to_json(&self) -> Value {
        let findings = self.findings().map(|(subject, finding)| {
            let mut item = json!(subject);
            for (key, value) in [
                ("severity", finding.level()),
                ("code", finding.rule.code),
                ("path", &finding.path.to_string()),
                ("message", &finding.message),
                ("remedy", &finding.remedy),
            ] {
                item[key] = value.into();
            }
            item
        });
        let summary = json!({"objects": self.objects, "pods": self.pods, "errors": self.errors(), "warnings": self.warnings()});
        Value::from_iter([("findings", findings.collect()), ("summary", summary)])
    }
}

impl fmt::Display for Audit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut findings: Vec<_> = self.findings().collect();
        findings.sort_by_key(|(_, finding)| !finding.is_error());
        if !findings.is_empty() {
            let rows =
                findings.iter().map(|(Audited { api_version, kind, namespace, name, .. }, finding)| {
                    // The two policy kinds share their name.
                    let is_legacy_policy = Kind::of(api_version, kind) == Some(Kind::LegacyPolicy);
                    let kind = format!("{kind}{}", if is_legacy_policy { " (legacy)" } else { "" });
                    let name =
                        if namespace.is_empty() { name.clone() } else { format!("{namespace}/{name}") };
                    [
                        finding.level().into(),
                        kind,
                        printable(&name),
                        finding.rule.code.into(),
                        finding.headline(),
                    ]
                });
            writeln!(f, "{}\n", table(["SEVERITY", "KIND", "NAME", "CODE", "FINDING"], rows))?;
            let remedies: BTreeMap<_, _> =
                findings.iter().map(|(_, it)| (it.rule.code, it.rule.remedy)).collect();
            for (code, remedy) in remedies {
                writeln!(f, "{code}: {remedy}")?;
            }
            writeln!(f)?;
        }
        let [objects, pods, errors, warnings] = [
            (self.objects, "object"),
            (self.pods, "pod"),
            (self.errors(), "error"),
            (self.warnings(), "warning"),
        ]
        .map(|(count, noun)| counted(count, noun));
        writeln!(f, "Audited {objects} and {pods}: {errors}, {warnings}.")
    }
}
