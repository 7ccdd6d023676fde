//! The commands that need no cluster.

use gatewright_testkit::{Finished, gatewright, yaml};
use serde_json::{Value, json};

use super::{
    BUNDLE_AB, PIN_A, PIN_AB, ROOT_A, file, hardened_pod, inject, injector, installer_of, plain_pod,
};

fn run_inject(manifest: &str, more: &[&str]) -> Finished {
    gatewright(&["inject", "-", "--trust-bundle"]).arg(file("root-a.pem")).args(more).stdin(manifest).run()
}

#[test]
fn fingerprint_reads_a_file_or_standard_input() {
    assert_eq!(
        gatewright(&["trust", "fingerprint"]).arg(file("root-a.pem")).run().ok(),
        format!("{PIN_A}\n")
    );
    assert_eq!(gatewright(&["trust", "fingerprint", "-"]).stdin(BUNDLE_AB).run().ok(), format!("{PIN_AB}\n"));
}

#[test]
fn fingerprint_refuses_a_key_without_showing_it() {
    let key = ROOT_A.replace("CERTIFICATE", "PRIVATE KEY");
    let complaint = gatewright(&["trust", "fingerprint", "-"]).stdin(key.as_str()).run().failed();
    assert!(complaint.contains(r#"line 1 opens a "PRIVATE KEY" block"#), "{complaint}");
    assert!(!complaint.contains(key.lines().nth(1).unwrap()));
}

#[test]
fn inject_shows_what_the_webhook_would_store() {
    let manifest = std::fs::read_to_string(file("hardened-llm-worker.yaml")).unwrap();
    let (expected, _) = inject(&injector(json!({})), &hardened_pod());

    let as_yaml = run_inject(&manifest, &[]);
    let line = manifest.lines().position(|line| line.contains("STARGATE_TLS_CERT_PATH")).unwrap() + 1;
    assert!(as_yaml.stderr.starts_with(&format!("<stdin>:{line}:7: warning: ")), "{}", as_yaml.stderr);
    assert_eq!(yaml(&as_yaml.ok()), std::slice::from_ref(&expected));

    let as_json = run_inject(&manifest, &["-o", "json"]).ok();
    assert_eq!(serde_json::from_str::<Value>(&as_json).unwrap(), expected);
    assert_eq!(run_inject(&as_json, &["-o", "patch"]).ok(), "[]\n");
}

#[test]
fn inject_shows_a_workloads_pod_and_skips_other_kinds() {
    let deployment = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "chat"},
        "spec": {"template": {"spec": plain_pod()["spec"]}},
    });
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "chat"}});
    let pods = yaml(&run_inject(&format!("{service}\n{deployment}\n{}", plain_pod()), &[]).ok());
    assert_eq!(pods.len(), 2);
    assert_eq!(pods[0]["metadata"]["generateName"], "chat-");
    assert_eq!(installer_of(&pods[0])["args"][7], PIN_A);

    let nothing = run_inject(&service.to_string(), &[]);
    assert_eq!(nothing.code, Some(2));
    assert!(
        nothing.stderr.contains(r#"holds no Pod and no workload with a pod template, only "Service""#),
        "{}",
        nothing.stderr
    );
}

#[test]
fn inject_exits_1_for_a_refused_pod_and_2_without_a_bundle() {
    let mut pod = plain_pod();
    pod["spec"]["containers"][0]["args"] = json!(["--quic-insecure"]);
    let refused = run_inject(&pod.to_string(), &[]);
    assert_eq!((refused.code, &*refused.stdout), (Some(1), ""));
    assert!(refused.stderr.contains("error: spec.containers[0].args[0]: "), "{}", refused.stderr);
    assert!(refused.stderr.contains("[trust-insecure-transport]"), "{}", refused.stderr);

    let unconfigured = gatewright(&["inject"]).arg(file("hardened-llm-worker.yaml")).run();
    assert_eq!(unconfigured.code, Some(2));
    assert!(unconfigured.stderr.contains("--trust-bundle"), "{}", unconfigured.stderr);
}

#[test]
fn inject_follows_the_webhooks_settings_file() {
    let folder = gatewright_testkit::scratch();
    let settings = json!({"trust": {"mountPath": "/nvcf/transport-tls"}, "placement": {"enabled": true}});
    let path = folder.path().join("settings.yaml");
    std::fs::write(&path, settings.to_string()).unwrap();
    let pod =
        yaml(&run_inject(&hardened_pod().to_string(), &["--config", path.to_str().unwrap()]).ok()).remove(0);
    assert_eq!(pod["spec"]["containers"][1]["env"][0]["value"], "/nvcf/transport-tls/ca-certificates.crt");
    assert_eq!(pod["spec"]["topologySpreadConstraints"][0]["topologyKey"], "topology.kubernetes.io/zone");
}
