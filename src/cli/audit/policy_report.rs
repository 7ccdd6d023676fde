//! An audit in the Kubernetes policy working group's format, which Policy Reporter and others read.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Audit;

const NAME: &str = "gatewright";

impl Audit {
    /// A `ClusterPolicyReport` for the four kinds, then a PolicyReport for each namespace with a finding.
    pub fn to_policy_reports(&self) -> Vec<Value> {
        let mut by_namespace = BTreeMap::from([("", Vec::new())]);
        for (subject, findings) in &self.results {
            let result = |outcome: &str, rule: &str, message: String| json!({"source": NAME, "policy": NAME, "rule": rule, "result": outcome, "message": message, "resources": [subject]});
            let results = by_namespace.entry(&subject.namespace).or_default();
            if findings.is_empty() {
                results.push(result("pass", "all", "No rule has a finding.".into()));
            }
            results.extend(findings.iter().map(|finding| {
                let outcome = if finding.is_error() { "fail" } else { "warn" };
                result(outcome, finding.rule.code, format!("{}. {}", finding.headline(), finding.remedy))
            }));
        }
        by_namespace.into_iter().map(|(namespace, results)| report(namespace, results)).collect()
    }
}

fn report(namespace: &str, results: Vec<Value>) -> Value {
    let count = |outcome| (outcome, results.iter().filter(|result| result["result"] == outcome).count());
    let mut report = json!({
        "apiVersion": "wgpolicyk8s.io/v1alpha2",
        "kind": if namespace.is_empty() { "ClusterPolicyReport" } else { "PolicyReport" },
        "metadata": {"name": NAME, "labels": {"app.kubernetes.io/managed-by": NAME}},
        "summary": BTreeMap::from(["pass", "fail", "warn", "error", "skip"].map(count)),
    });
    if !namespace.is_empty() {
        report["metadata"]["namespace"] = namespace.into();
    }
    report["results"] = results.into();
    report
}
