//! Pods that are refused or left alone.

use serde_json::{Value, json};

use super::{NOTHING, PIN_A, inject, injector, nvca_pod, plain_pod, push, unpatched};

/// The plain pod with a JSON merge patch applied to it, and one to its worker.
fn pod_with(changes: &Value, worker: &Value) -> Value {
    let mut pod = plain_pod();
    json_patch::merge(&mut pod["spec"]["containers"][0], worker);
    json_patch::merge(&mut pod, changes);
    pod
}

fn verdict(changes: &Value, worker: &Value) -> Vec<String> {
    unpatched(&injector(json!({})), &pod_with(changes, worker))
}

fn assert_injected(injector: &gatewright_trust::Injector, pod: &Value) {
    let (injected, findings) = inject(injector, pod);
    assert_eq!(injected["metadata"]["labels"]["gatewright.dev/trust"], "injected", "{findings:?}");
}

#[test]
fn pods_without_a_worker_or_that_opt_out_get_nothing() {
    for changes in [
        json!({"spec": null}),
        json!({"spec": {"containers": null}}),
        json!({"spec": {"containers": [{"name": "llm-worker-2"}], "initContainers": [{"name": "llm-worker"}]}}),
        json!({"metadata": {"annotations": {"gatewright.dev/inject-trust": "false"}}}),
    ] {
        assert_eq!(verdict(&changes, &json!({"args": ["--quic-insecure"]})), NOTHING, "{changes}");
    }
}

#[test]
fn pods_that_cannot_run_the_installer_are_skipped_with_a_warning() {
    let sidecar = json!({"containers": [{"name": "app"}], "initContainers": [{"name": "llm-worker", "restartPolicy": "Always"}]});
    for (changes, path) in [
        (json!({"spec": {"os": {"name": "windows"}}}), "spec.os.name"),
        (
            json!({"spec": {"nodeSelector": {"kubernetes.io/os": "windows"}}}),
            r#"spec.nodeSelector["kubernetes.io/os"]"#,
        ),
        (json!({"spec": sidecar}), "spec.initContainers[0]"),
        (
            json!({"metadata": {"annotations": {"kubernetes.io/config.mirror": "1"}}}),
            r#"metadata.annotations["kubernetes.io/config.mirror"]"#,
        ),
    ] {
        assert_eq!(verdict(&changes, &json!({})), [format!("trust-skipped at {path}")]);
    }
}

#[test]
fn a_mount_at_above_or_below_ours_is_refused() {
    let mounting = |path: &str| json!({"volumeMounts": [{"name": "data", "mountPath": "/data"}, {"name": "ca", "mountPath": path}]});
    for path in [
        "/",
        "/etc",
        "/etc/ssl/certs",
        "/etc//ssl/./certs/",
        "/x/../etc/ssl",
        "etc/ssl",
        "/etc/ssl/certs/ca.crt",
    ] {
        let findings = verdict(&json!({}), &mounting(path));
        assert_eq!(
            findings,
            ["trust-mount-conflict at spec.containers[0].volumeMounts[1].mountPath"],
            "{path}"
        );
    }
    for path in ["/etc/ssl/certs2", "/etc/ssl/private", "/etc/ssl/certs/../other"] {
        assert_injected(&injector(json!({})), &pod_with(&json!({}), &mounting(path)));
    }
    let elsewhere = injector(json!({"mountPath": "/nvcf/transport-tls"}));
    assert_injected(&elsewhere, &pod_with(&json!({}), &mounting("/etc/ssl/certs")));
}

#[test]
fn a_mount_that_a_later_injector_added_is_named_on_reinvocation() {
    let injector = injector(json!({}));
    let (mut pod, _) = inject(&injector, &plain_pod());
    push(
        &mut pod["spec"]["containers"][0]["volumeMounts"],
        json!({"name": "ca", "mountPath": "/etc/ssl/certs"}),
    );
    assert_eq!(
        unpatched(&injector, &pod),
        ["trust-mount-conflict at spec.containers[0].volumeMounts[1].mountPath"]
    );
}

#[test]
fn a_reserved_name_that_holds_something_else_is_refused() {
    let impostor = json!({"name": "nvcf-trust-bundle-install", "image": "busybox"});
    for (spec, path) in [
        (json!({"initContainers": [impostor]}), "initContainers[0]"),
        (json!({"containers": [{"name": "llm-worker"}, impostor]}), "containers[1]"),
        (
            json!({"volumes": [{"name": "nvcf-transport-trust-bundle", "secret": {"secretName": "a"}}]}),
            "volumes[0]",
        ),
        (
            json!({"volumes": [{"name": "nvcf-transport-trust-bundle", "configMap": {"name": "a"}}]}),
            "volumes[0]",
        ),
        (json!({"volumes": [{"name": "nvcf-trust-merged-certs", "hostPath": {"path": "/a"}}]}), "volumes[0]"),
        (json!({"volumes": [{"name": "nvcf-trust-merged-certs", "emptyDir": {}}]}), "volumes[0]"),
    ] {
        assert_eq!(
            verdict(&json!({"spec": spec}), &json!({})),
            [format!("trust-reserved-name at spec.{path}.name")]
        );
    }
}

#[test]
fn a_worker_that_skips_verification_is_refused() {
    for (worker, path) in [
        (json!({"args": ["--model=a", "--quic-insecure"]}), "args[1]"),
        (json!({"args": ["--quic-insecure=true"]}), "args[0]"),
        (json!({"command": ["sh", "-c", "exec pylon '--quic-insecure'"]}), "command[2]"),
        (json!({"env": [{"name": "STARGATE_QUIC_INSECURE", "value": "true"}]}), "env[0]"),
    ] {
        assert_eq!(
            verdict(&json!({}), &worker),
            [format!("trust-insecure-transport at spec.containers[0].{path}")]
        );
    }
    let verifying = json!({
        "args": ["--quic-insecure=false", "--quic-insecure-log"],
        "env": [{"name": "STARGATE_QUIC_INSECURE", "value": "false"}],
    });
    assert_injected(&injector(json!({})), &pod_with(&json!({}), &verifying));

    let mut by_nvca = nvca_pod(PIN_A);
    by_nvca["spec"]["containers"][0]["args"] = json!(["--quic-insecure"]);
    assert_eq!(
        unpatched(&injector(json!({})), &by_nvca),
        ["trust-insecure-transport at spec.containers[0].args[0]"]
    );
}

#[test]
fn with_no_image_to_borrow_a_tenants_pod_is_skipped_and_nvcas_is_refused() {
    let borrowing = injector(json!({"installer": {"source": "init"}}));
    assert_eq!(unpatched(&borrowing, &plain_pod()), ["trust-skipped at spec.initContainers"]);
    let blank = json!({"spec": {"initContainers": [{"name": "init", "image": " "}]}});
    let nvcas = pod_with(&blank, &json!({"env": [{"name": "INSTANCE_ID", "value": "1"}]}));
    assert_eq!(unpatched(&borrowing, &nvcas), ["trust-installer-image-missing at spec.initContainers"]);
}

#[test]
fn all_conflicts_are_reported_together() {
    let worker = json!({"args": ["--quic-insecure"], "volumeMounts": [{"name": "a", "mountPath": "/etc"}]});
    assert_eq!(
        verdict(&json!({"spec": {"volumes": [{"name": "nvcf-trust-merged-certs"}]}}), &worker),
        [
            "trust-insecure-transport at spec.containers[0].args[0]",
            "trust-mount-conflict at spec.containers[0].volumeMounts[0].mountPath",
            "trust-reserved-name at spec.volumes[0].name",
        ]
    );
}

#[test]
fn a_wrong_type_is_refused_at_its_path() {
    assert_eq!(verdict(&json!({"metadata": []}), &json!({})), ["trust-pod-undecodable at metadata"]);
    assert_eq!(
        verdict(&json!({}), &json!({"env": [{"name": "A", "value": 1}]})),
        ["trust-pod-undecodable at spec.containers[0].env[0].value"]
    );
    let user = json!({"spec": {"securityContext": {"runAsUser": "1000"}}});
    assert_eq!(verdict(&user, &json!({})), ["trust-pod-undecodable at spec.securityContext.runAsUser"]);
    let endless = json!({"args": vec![""; 30_000]});
    assert_eq!(verdict(&json!({}), &endless), ["trust-pod-undecodable at spec.containers[0].args[20000]"]);
    let deep = format!(r#"{{"spec":{{"containers":[{{"resources":{{"limits":{{"cpu":{}"#, "[".repeat(9000));
    assert_eq!(injector(json!({})).review(&deep).findings[0].rule.code, "trust-pod-undecodable");
}
