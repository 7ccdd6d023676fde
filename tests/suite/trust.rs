//! Transport trust, from the bundle reader to a rotation in a real cluster.

mod admission;
mod bundle;
mod commands;
mod conflicts;
mod injection;
mod installer;
mod plan;
mod properties;
mod reference;
mod settings;
mod upkeep;

use std::path::PathBuf;

use gatewright_policy::Finding;
use gatewright_testkit::{fixture, read_yaml};
use gatewright_trust::{Bundle, Injector, Mutation, TrustSettings};
use serde_json::{Value, json};

// What NVCA's own code computes for the fixtures.
const PIN_A: &str = "sha256:249f759f01163427b206f52abc17c6cb30f9eb1f2833fff09c99c76092686b44";
const PIN_B: &str = "sha256:f548dde2da5cc4523654607d30eb7b2e1be5f761704a29afcd6d41087b82ae66";
const PIN_AB: &str = "sha256:7198d8bc74fd6ececa9ad699c8f8b7ce1d35280f774353e359dfc17c2e483023";

const ROOT_A: &str = include_str!("../fixtures/trust/root-a.pem");
const ROOT_B: &str = include_str!("../fixtures/trust/root-b.pem");
const BUNDLE_AB: &str = include_str!("../fixtures/trust/bundle-ab.pem");

fn file(name: &str) -> PathBuf {
    fixture(&format!("trust/{name}"))
}

fn bundle(pem: &str) -> Bundle {
    Bundle::parse(pem.as_bytes()).unwrap()
}

fn key(pem: &str) -> String {
    bundle(pem).fingerprint().key()
}

/// With root A, unless the settings name a bundle.
fn injector(mut settings: Value) -> Injector {
    if settings["bundle"].is_null() {
        settings["bundle"] = json!(ROOT_A);
    }
    serde_json::from_value::<TrustSettings>(settings).unwrap().injector().unwrap().unwrap()
}

fn plain_pod() -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "worker"},
        "spec": {"containers": [{
            "name": "llm-worker",
            "image": "registry.example.com/worker:1",
            "resources": {"requests": {"cpu": "500m", "memory": "512Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}},
        }]},
    })
}

fn hardened_pod() -> Value {
    read_yaml(file("hardened-llm-worker.yaml")).remove(0)
}

/// The plain pod as NVCA injects it: its own installer, running as root, and its own ConfigMap key.
fn nvca_pod(pin: &str) -> Value {
    let mut pod = inject(&injector(json!({})), &plain_pod()).0;
    pod["metadata"] = json!({"name": "worker"});
    pod["spec"]["volumes"][0]["configMap"]["items"][0]["key"] = json!("nvcf-ca-bundle.pem");
    let installer = &mut pod["spec"]["initContainers"][0];
    installer["image"] = json!("registry.example.com/worker-init:1.2.0");
    installer["command"] = json!(["/usr/bin/nvcf-trust-bundle-install"]);
    installer["args"][7] = json!(pin);
    installer["securityContext"] = json!({"runAsUser": 0, "runAsNonRoot": false});
    pod
}

/// The patched pod, and each finding as `code at path`.
fn inject(injector: &Injector, pod: &Value) -> (Value, Vec<String>) {
    let Mutation { patch, findings } = injector.review(&pod.to_string());
    let mut patched = pod.clone();
    json_patch::patch(&mut patched, &patch.operations()).unwrap();
    (patched, findings.iter().map(code_at_path).collect())
}

/// Asserts that no patch is sent, and returns the findings.
fn unpatched(injector: &Injector, pod: &Value) -> Vec<String> {
    let Mutation { patch, findings } = injector.review(&pod.to_string());
    assert!(patch.is_empty(), "{patch:?}");
    findings.iter().map(code_at_path).collect()
}

fn code_at_path(finding: &Finding) -> String {
    format!("{} at {}", finding.rule.code, finding.path)
}

fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    let found = list.as_array().into_iter().flatten().find(|item| item["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {list}"))
}

fn installer_of(pod: &Value) -> &Value {
    named(&pod["spec"]["initContainers"], "nvcf-trust-bundle-install")
}

fn push(list: &mut Value, item: Value) {
    list.as_array_mut().unwrap().push(item);
}

const NOTHING: [&str; 0] = [];
