//! Injection through a real API server and the chart's webhook registration.

use std::sync::LazyLock;

use gatewright_testkit::{Cluster, Installation, Process, Resource, eventually};
use serde_json::{Value, json};

use super::{PIN_A, PIN_B, ROOT_A, hardened_pod, installer_of, named, nvca_pod, plain_pod};

/// The chart with root A, and both programs running. Each test keeps to a namespace of its own.
pub struct Running {
    pub cluster: Cluster,
    pub installation: Installation,
    _programs: [Process; 2],
}

pub static RUNNING: LazyLock<Running> = LazyLock::new(|| {
    let cluster = Cluster::start_with(&["--disable-admission-plugins="]);
    let installation = Installation::new(&cluster, &json!({"trust": {"bundle": ROOT_A}}));
    let programs = [installation.start_webhook(), installation.start_reconciler()];
    Running { cluster, installation, _programs: programs }
});

pub fn pods_in(namespace: &str) -> Resource {
    RUNNING.cluster.create_namespace(namespace);
    RUNNING.cluster.pods(namespace)
}

fn create_in(namespace: &str, kind: &str, spec: &Value) {
    let metadata = json!({"name": "rules", "namespace": namespace});
    RUNNING
        .cluster
        .create(&json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": spec}))
        .ok();
}

pub fn opted_out(mut pod: Value) -> Value {
    pod["metadata"]["annotations"] = json!({"gatewright.dev/inject-trust": "false"});
    pod
}

#[test]
fn the_hardened_pod_passes_restricted_after_injection() {
    let pods = pods_in("llm-restricted");
    let enforce = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    RUNNING.cluster.resource("v1", "Namespace").merge("llm-restricted", &enforce).ok();
    eventually("Pod Security refuses a lax pod", || {
        pods.dry_run().create(&plain_pod()).message().contains("PodSecurity")
    });

    let reply = pods.create(&hardened_pod());
    assert!(
        matches!(&reply.warnings[..], [only] if only.contains("[trust-variable-overridden]")),
        "{reply:?}"
    );
    let stored = reply.ok();
    assert_eq!(installer_of(&stored)["args"][7], PIN_A);
    assert_eq!(stored["status"]["qosClass"], "Guaranteed");
    assert_eq!(
        pods.labels("gatewright.dev/trust=injected").names(),
        [stored["metadata"]["name"].as_str().unwrap()]
    );
}

#[test]
fn a_pod_that_just_fills_its_quota_is_admitted() {
    let pods = pods_in("quota");
    let hard = json!({"requests.cpu": "500m", "requests.memory": "512Mi", "limits.cpu": "1", "limits.memory": "1Gi"});
    create_in("quota", "ResourceQuota", &json!({"hard": hard}));
    // The quota controller's part: admission waits for a status.
    let unused =
        json!({"requests.cpu": "0", "requests.memory": "0", "limits.cpu": "0", "limits.memory": "0"});
    let status = RUNNING.cluster.resource("v1", "ResourceQuota").namespace("quota").subresource("status");
    status.merge("rules", &json!({"status": {"hard": hard, "used": unused}})).ok();
    let mut larger = opted_out(plain_pod());
    larger["spec"]["containers"][0]["resources"]["requests"]["cpu"] = json!("501m");
    eventually("the quota is enforced", || {
        pods.dry_run().create(&larger).message().contains("exceeded quota")
    });

    let without = pods.dry_run().create(&opted_out(plain_pod())).ok();
    let with = pods.create(&plain_pod()).ok();
    assert_eq!(installer_of(&with)["resources"], with["spec"]["containers"][0]["resources"]);
    assert_eq!(with["status"]["qosClass"], without["status"]["qosClass"]);
}

#[test]
fn a_pod_at_the_edges_of_a_limit_range_is_admitted() {
    let pods = pods_in("limits");
    let (least, most) = (json!({"cpu": "500m", "memory": "512Mi"}), json!({"cpu": "1", "memory": "1Gi"}));
    let container =
        json!({"type": "Container", "min": least, "max": most, "defaultRequest": least, "default": most});
    create_in(
        "limits",
        "LimitRange",
        &json!({"limits": [container, {"type": "Pod", "min": least, "max": most}]}),
    );
    let mut smaller = opted_out(plain_pod());
    smaller["spec"]["containers"][0]["resources"]["requests"]["cpu"] = json!("499m");
    eventually("the range is enforced", || pods.dry_run().create(&smaller).message().contains("minimum cpu"));

    let mut defaulted = plain_pod();
    defaulted["spec"]["containers"][0]["resources"] = json!({});
    for pod in [plain_pod(), defaulted] {
        assert!(pods.dry_run().create(&opted_out(pod.clone())).ok()["spec"]["initContainers"].is_null());
        let injected = pods.dry_run().create(&pod).ok();
        assert_eq!(installer_of(&injected)["resources"], json!({"requests": least, "limits": most}));
    }
}

#[test]
fn a_reinvocation_keeps_the_token_that_the_api_server_mounted() {
    // Mounting the token into the installer changes the pod, so the API server calls the webhook again.
    let stored = pods_in("reinvoked").create(&plain_pod()).ok();
    assert_eq!(stored["spec"]["initContainers"].as_array().unwrap().len(), 1);
    let token = &installer_of(&stored)["volumeMounts"][2];
    assert_eq!(token["mountPath"], "/var/run/secrets/kubernetes.io/serviceaccount");
    let second_round = eventually("the audit log has the creation", || {
        let audit = RUNNING.cluster.audit();
        let event = audit.iter().find(|event| {
            event.namespace == "reinvoked" && event.resource == "pods" && event.verb == "create"
        })?;
        let calls = event.annotations.iter().filter(|(key, _)| key.contains("/round_1_"));
        Some(
            calls
                .map(|(_, call)| serde_json::from_str::<Value>(call).unwrap()["mutated"].clone())
                .collect::<Vec<_>>(),
        )
    });
    assert_eq!(second_round, [false]);
}

#[test]
fn a_dry_run_is_injected_and_leaves_nothing_behind() {
    let pods = pods_in("dry");
    assert_eq!(installer_of(&pods.dry_run().create(&plain_pod()).ok())["args"][7], PIN_A);
    // Once the reconciler has served a later pod, it would have served this one.
    pods_in("dry-witness").create(&plain_pod()).ok();
    eventually("the later pod has its bundle", || {
        RUNNING.cluster.config_maps("dry-witness").names().len() == 1
    });
    assert!(pods.names().is_empty() && RUNNING.cluster.config_maps("dry").names().is_empty());
}

#[test]
fn a_pod_that_nvca_injected_is_stored_as_it_came() {
    let pods = pods_in("nvca").dry_run();
    for (pin, warnings) in [(PIN_A, 0), (PIN_B, 1)] {
        let mut pod = nvca_pod(pin);
        pod["spec"]["automountServiceAccountToken"] = json!(false);
        let reply = pods.create(&pod);
        assert_eq!(reply.warnings.len(), warnings, "{reply:?}");
        assert!(reply.warnings.iter().all(|warning| warning.contains("[trust-pin-differs]")));
        let (stored, untouched) = (reply.ok(), pods.create(&opted_out(pod)).ok());
        assert_eq!(stored["spec"], untouched["spec"]);
        assert!(stored["metadata"]["labels"].is_null());
    }
}

#[test]
fn a_conflict_is_forbidden_so_that_nvca_stops_retrying() {
    let mut pod = plain_pod();
    pod["spec"]["volumes"] = json!([{"name": "ca", "emptyDir": {}}]);
    pod["spec"]["containers"][0]["volumeMounts"] = json!([{"name": "ca", "mountPath": "/etc/ssl"}]);
    let reply = pods_in("conflict").create(&pod);
    assert_eq!((reply.code, &reply.body["reason"]), (403, &json!("Forbidden")));
    let message = reply.refused();
    assert!(message.contains("spec.containers[0].volumeMounts[0].mountPath"), "{message}");
    assert!(message.contains("[trust-mount-conflict]"), "{message}");
}

#[test]
fn a_windows_pod_stays_valid() {
    let mut pod = plain_pod();
    pod["spec"]["os"] = json!({"name": "windows"});
    let reply = pods_in("windows").create(&pod);
    assert!(reply.warnings.iter().any(|warning| warning.contains("[trust-skipped]")), "{reply:?}");
    assert!(reply.ok()["spec"]["initContainers"].is_null());
}

#[test]
fn a_live_pod_is_never_injected_so_its_finalizers_can_go() {
    let pods = pods_in("updated");
    let mut pod = opted_out(plain_pod());
    pod["metadata"]["finalizers"] = json!(["example.com/hold"]);
    pods.create(&pod).ok();
    let opted_in = pods.merge("worker", &json!({"metadata": {"annotations": null}})).ok();
    assert!(opted_in["spec"]["initContainers"].is_null());
    pods.delete("worker").ok();
    pods.merge("worker", &json!({"metadata": {"finalizers": null}})).ok();
    assert_eq!(pods.find("worker"), None);
}

#[test]
fn an_injected_pod_can_be_applied_again() {
    let pods = pods_in("applied");
    let first = pods.apply(&plain_pod()).ok();
    assert_eq!(named(&first["spec"]["volumes"], "nvcf-trust-merged-certs")["emptyDir"]["medium"], "Memory");
    assert_eq!(pods.apply(&plain_pod()).ok()["spec"], first["spec"]);
}

#[test]
fn exempt_namespaces_are_not_injected() {
    for namespace in ["kube-system", gatewright_testkit::chart::NAMESPACE] {
        let pod = pods_in(namespace).dry_run().create(&plain_pod()).ok();
        assert!(pod["spec"]["initContainers"].is_null(), "{namespace}");
    }
}
