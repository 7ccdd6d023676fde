//! The Helm chart, the manifests made from it, and `gatewright doctor`.

mod doctor;
mod documents;
mod fence;
mod lifecycle;
mod rendering;
mod running;
mod starting;
mod values;

use gatewright_testkit::{Cluster, Resource};
use serde_json::{Value, json};

const VALIDATING: &str = "ValidatingWebhookConfiguration";
const MUTATING: &str = "MutatingWebhookConfiguration";

fn admission(cluster: &Cluster, kind: &str) -> Resource {
    cluster.resource("admissionregistration.k8s.io/v1", kind)
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn words(list: &Value) -> impl Iterator<Item = &str> {
    items(list).iter().map(|word| word.as_str().unwrap())
}

fn roots() -> String {
    std::fs::read_to_string(gatewright_testkit::fixture("trust/root-a.pem")).unwrap()
}

/// Values that turn on every feature of the two programs.
fn all_features() -> Value {
    json!({
        "trust": {"bundle": roots()},
        "inventory": {"enabled": true, "cliqueSource": "Exec"},
        "placement": {"enabled": true},
    })
}

fn merged(mut base: Value, patch: &Value) -> Value {
    json_patch::merge(&mut base, patch);
    base
}

/// A CRD that accepts anything, in place of another project's.
fn stand_in_crd(api_version: &str, kind: &str, scope: &str) -> Value {
    let (group, version) = api_version.split_once('/').unwrap();
    let plural = kind.to_lowercase() + "s";
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
        },
    })
}

fn policy(name: &str, budget: &Value) -> Value {
    json!({
        "apiVersion": "nodewright.nvidia.com/v1alpha1",
        "kind": "DeploymentPolicy",
        "metadata": {"name": name},
        "spec": {"default": {"budget": budget, "strategy": {"fixed": {}}}},
    })
}

/// Waits until a faulty policy gets the webhook's own denial.
#[track_caller]
fn assert_enforcing(cluster: &Cluster) {
    let faulty = policy("faulty", &json!({}));
    gatewright_testkit::eventually("the webhook denies a faulty policy", || {
        let reply = cluster.resource_of(&faulty).dry_run().create(&faulty);
        let cause = &reply.body["details"]["causes"][0];
        if cause["reason"] == "policy-budget" && cause["field"] == "spec.default.budget" {
            Ok(())
        } else {
            Err(reply)
        }
    });
}
