//! The admission rules applied to what is already stored.

mod policy_report;

use std::collections::BTreeMap;
use std::fmt;

use gatewright_api::Kind;
use gatewright_k8s::{counted, printable};
use gatewright_policy::{Facts, Finding, Nodes, Object, PolicyFact};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::table::table;

/// Takes objects one at a time, so that a cluster's worth is never held at once.
#[derive(Default)]
pub struct Audit {
    /// Of each policy kind: the specs by name, and the names.
    policies: BTreeMap<Kind, (BTreeMap<String, String>, Vec<String>)>,
    /// Every object of the four kinds, and those pods that have a finding.
    results: Vec<(Subject, Vec<Finding>)>,
    objects: usize,
    pods: usize,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Subject {
    #[serde(skip_deserializing)]
    api_version: &'static str,
    #[serde(skip_deserializing)]
    kind: &'static str,
    #[serde(skip_serializing_if = "String::is_empty")]
    namespace: String,
    name: String,
    uid: String,
}

impl Subject {
    fn of(api_version: &'static str, kind: &'static str, json: &str) -> Self {
        #[derive(Deserialize)]
        struct Named {
            metadata: Subject,
        }
        let metadata = serde_json::from_str(json).map(|named: Named| named.metadata).unwrap_or_default();
        Self { api_version, kind, ..metadata }
    }
}

impl Audit {
    /// The order in which to add kinds: an object is judged by the policies that came before it.
    pub const ORDER: [Kind; 4] = [Kind::Policy, Kind::LegacyPolicy, Kind::NodeWright, Kind::Skyhook];

    pub fn add_object(&mut self, kind: Kind, json: &str, nodes: Option<&Nodes>) {
        let (specs, names) = self.policies.entry(kind.policy()).or_default();
        let subject = Subject::of(kind.group().api_version(), kind.name(), json);
        let object = Object::parse(json);
        if kind.is_policy() {
            specs.insert(
                subject.name.clone(),
                object.as_ref().map(|policy| policy.spec).unwrap_or_default().to_owned(),
            );
            names.push(subject.name.clone());
        }
        let findings = object.map_or_else(
            |undecodable| vec![undecodable],
            |object| {
                let found = object.policy_name().and_then(|name| specs.get(name));
                let policy = found.map_or(PolicyFact::Missing(names), |spec| PolicyFact::Found(Some(spec)));
                gatewright_policy::audit(kind, &object, &Facts { policy, nodes, ..Facts::default() })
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
            self.results.push((Subject::of("v1", "Pod", json), vec![finding]));
        }
    }

    fn findings(&self) -> impl Iterator<Item = (&Subject, &Finding)> {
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
                ("severity", level(finding)),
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

fn level(finding: &Finding) -> &'static str {
    if finding.is_error() { "error" } else { "warning" }
}

fn headline(Finding { path, message, .. }: &Finding) -> String {
    if path.is_root() { message.clone() } else { format!("{path}: {message}") }
}

impl fmt::Display for Audit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut findings: Vec<_> = self.findings().collect();
        findings.sort_by_key(|(_, finding)| finding.severity);
        if !findings.is_empty() {
            let rows =
                findings.iter().map(|(Subject { api_version, kind, namespace, name, .. }, finding)| {
                    // The two policy kinds share their name.
                    let is_legacy_policy = Kind::of(api_version, kind) == Some(Kind::LegacyPolicy);
                    let kind = format!("{kind}{}", if is_legacy_policy { " (legacy)" } else { "" });
                    let name =
                        if namespace.is_empty() { name.clone() } else { format!("{namespace}/{name}") };
                    [
                        level(finding).into(),
                        kind,
                        printable(&name),
                        finding.rule.code.into(),
                        headline(finding),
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
