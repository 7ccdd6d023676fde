//! What an admitted pod gets.

use gatewright_trust::audit;
use serde_json::{Value, json};

use super::{
    NOTHING, PIN_A, PIN_B, ROOT_A, ROOT_B, code_at_path, hardened_pod, inject, injector, installer_of, key,
    named, nvca_pod, plain_pod, push, unpatched,
};

fn with_defaults(pod: &Value) -> (Value, Vec<String>) {
    inject(&injector(json!({})), pod)
}

fn names(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|item| item["name"].as_str().unwrap()).collect()
}

#[test]
fn a_worker_gets_volumes_an_installer_a_mount_a_variable_and_marks() {
    let mut expected = plain_pod();
    expected["metadata"]["labels"] = json!({"gatewright.dev/trust": "injected"});
    expected["metadata"]["annotations"] = json!({"gatewright.dev/trust-fingerprint": PIN_A});
    expected["spec"]["volumes"] = json!([
        {"name": "nvcf-transport-trust-bundle", "configMap": {
            "name": "nvcf-transport-trust-bundle",
            "items": [{"key": format!("sha256-{}.pem", &PIN_A[7..]), "path": "nvcf-ca-bundle.pem"}],
            "optional": false,
        }},
        {"name": "nvcf-trust-merged-certs", "emptyDir": {"medium": "Memory"}},
    ]);
    expected["spec"]["initContainers"] = json!([{
        "name": "nvcf-trust-bundle-install",
        "image": concat!("localhost/gatewright:", env!("CARGO_PKG_VERSION")),
        "imagePullPolicy": "IfNotPresent",
        "command": ["/usr/local/bin/gatewright", "install-trust"],
        "args": [
            "--system-bundle", "/etc/ssl/certs/ca-certificates.crt",
            "--trust-bundle", "/nvcf/trust/nvcf-ca-bundle.pem",
            "--output-bundle", "/merged-certs/ca-certificates.crt",
            "--expected-fingerprint", PIN_A,
        ],
        "resources": {"requests": {"cpu": "500m", "memory": "512Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}},
        "securityContext": {
            "runAsUser": 65532,
            "runAsNonRoot": true,
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "volumeMounts": [
            {"name": "nvcf-transport-trust-bundle", "mountPath": "/nvcf/trust", "readOnly": true},
            {"name": "nvcf-trust-merged-certs", "mountPath": "/merged-certs"},
        ],
    }]);
    let worker = &mut expected["spec"]["containers"][0];
    worker["volumeMounts"] =
        json!([{"name": "nvcf-trust-merged-certs", "mountPath": "/etc/ssl/certs", "readOnly": true}]);
    worker["env"] =
        json!([{"name": "STARGATE_TLS_CERT_PATH", "value": "/etc/ssl/certs/ca-certificates.crt"}]);
    assert_eq!(with_defaults(&plain_pod()), (expected, vec![]));
}

#[test]
fn settings_choose_the_path_the_config_map_and_the_image() {
    let installer = json!({"image": "registry.example.com/gatewright:2", "imagePullPolicy": "Always"});
    let settings =
        json!({"mountPath": "/nvcf/transport-tls", "configMapName": "roots", "installer": installer});
    let (pod, _) = inject(&injector(settings), &plain_pod());
    let worker = &pod["spec"]["containers"][0];
    assert_eq!(worker["volumeMounts"][0]["mountPath"], "/nvcf/transport-tls");
    assert_eq!(worker["env"][0]["value"], "/nvcf/transport-tls/ca-certificates.crt");
    assert_eq!(pod["spec"]["volumes"][0]["configMap"]["name"], "roots");
    assert_eq!(installer_of(&pod)["image"], installer["image"]);
    assert_eq!(installer_of(&pod)["imagePullPolicy"], "Always");
}

#[test]
fn nothing_is_reordered_and_other_containers_are_untouched() {
    let before = hardened_pod();
    let (after, _) = with_defaults(&before);
    assert_eq!(names(&after["spec"]["initContainers"]), ["init", "log-shipper", "nvcf-trust-bundle-install"]);
    assert_eq!(names(&after["spec"]["containers"]), ["llm-credential-manager", "llm-worker"]);
    for path in ["/spec/initContainers/0", "/spec/initContainers/1", "/spec/containers/0", "/spec/resources"]
    {
        assert_eq!(after.pointer(path).unwrap(), before.pointer(path).unwrap(), "{path}");
    }
}

#[test]
fn unknown_fields_survive() {
    let mut pod = plain_pod();
    pod["spec"]["future"] = json!({"a": [1]});
    pod["spec"]["containers"][0]["future"] = json!(true);
    let (after, _) = with_defaults(&pod);
    assert_eq!(after["spec"]["future"], json!({"a": [1]}));
    assert_eq!(after["spec"]["containers"][0]["future"], true);
}

#[test]
fn the_installer_gets_the_workers_resources_but_no_device() {
    let amounts = json!({"cpu": "1", "memory": "1Gi", "ephemeral-storage": "1Gi"});
    let (pod, _) = with_defaults(&hardened_pod());
    assert_eq!(installer_of(&pod)["resources"], json!({"requests": amounts, "limits": amounts}));

    let mut best_effort = plain_pod();
    best_effort["spec"]["containers"][0]["resources"] = json!({"limits": {"nvidia.com/gpu": 1}});
    assert_eq!(installer_of(&with_defaults(&best_effort).0)["resources"], json!({"limits": {}}));
}

#[test]
fn the_installer_never_runs_as_root() {
    for (installer, pod_user, expected) in [
        (json!({}), json!(1000), Value::Null),
        (json!({}), json!(0), json!(65532)),
        (json!({"runAsUser": 7}), Value::Null, json!(7)),
        (json!({"platformAssignsUser": true}), Value::Null, Value::Null),
        (json!({"platformAssignsUser": true}), json!(0), json!(65532)),
    ] {
        let mut pod = plain_pod();
        pod["spec"]["securityContext"] = json!({"runAsUser": pod_user});
        let (pod, _) = inject(&injector(json!({"installer": installer})), &pod);
        assert_eq!(installer_of(&pod)["securityContext"]["runAsUser"], expected, "{installer} {pod_user}");
        assert_eq!(installer_of(&pod)["securityContext"]["runAsNonRoot"], true);
    }
}

#[test]
fn every_duplicate_of_the_variable_is_rewritten_with_a_warning() {
    let mut pod = plain_pod();
    pod["spec"]["containers"][0]["env"] = json!([
        {"name": "STARGATE_TLS_CERT_PATH", "valueFrom": {"secretKeyRef": {"name": "a", "key": "b"}}},
        {"name": "OTHER", "value": "1"},
        {"name": "STARGATE_TLS_CERT_PATH", "value": "/mine.pem"},
    ]);
    let (pod, findings) = with_defaults(&pod);
    let ours = json!({"name": "STARGATE_TLS_CERT_PATH", "value": "/etc/ssl/certs/ca-certificates.crt"});
    assert_eq!(pod["spec"]["containers"][0]["env"], json!([ours, {"name": "OTHER", "value": "1"}, ours]));
    assert_eq!(findings, ["trust-variable-overridden at spec.containers[0].env[2]"]);
}

#[test]
fn an_argument_that_outranks_the_variable_draws_a_warning() {
    let findings = |args: Value| {
        let mut pod = plain_pod();
        pod["spec"]["containers"][0]["args"] = args;
        with_defaults(&pod).1
    };
    for args in [json!(["--tls-cert-path=/mine.pem"]), json!(["--tls-cert-path", "/mine.pem"])] {
        assert_eq!(findings(args), ["trust-argument-wins at spec.containers[0].args"]);
    }
    assert_eq!(findings(json!(["--tls-cert-path=/etc/ssl/certs/ca-certificates.crt"])), NOTHING);
}

#[test]
fn reinvocation_keeps_server_defaults_and_the_work_of_later_webhooks() {
    let (mut pod, _) = with_defaults(&plain_pod());
    pod["spec"]["volumes"][0]["configMap"]["defaultMode"] = json!(420);
    pod["spec"]["volumes"][1]["emptyDir"]["sizeLimit"] = json!("8Mi");
    let installer = &mut pod["spec"]["initContainers"][0];
    installer["terminationMessagePath"] = json!("/dev/termination-log");
    installer["image"] = json!("mirror.example.com/gatewright:1");
    installer["env"] = json!([{"name": "HTTP_PROXY", "value": "proxy"}]);
    push(&mut installer["volumeMounts"], json!({"name": "token", "mountPath": "/var/run/secrets/token"}));
    push(&mut pod["spec"]["initContainers"], json!({"name": "mesh", "image": "mesh"}));
    assert_eq!(unpatched(&injector(json!({})), &pod), NOTHING);
}

#[test]
fn marks_alone_do_not_pass_for_an_injection() {
    let (injected, _) = with_defaults(&plain_pod());
    let mut marked = plain_pod();
    marked["metadata"] = injected["metadata"].clone();
    assert_eq!(with_defaults(&marked).0, injected);
}

#[test]
fn a_copy_of_an_old_pod_is_pinned_to_the_configured_bundle() {
    let (old, _) = with_defaults(&plain_pod());
    let rotated = injector(json!({"bundle": ROOT_B}));
    let (copy, findings) = inject(&rotated, &old);
    assert_eq!(findings, NOTHING);
    assert_eq!(copy, inject(&rotated, &plain_pod()).0);
    assert_eq!(installer_of(&copy)["args"][7], PIN_B);
    assert_eq!(copy["spec"]["volumes"][0]["configMap"]["items"][0]["key"], key(ROOT_B));
    assert_ne!(key(ROOT_A), key(ROOT_B));
}

#[test]
fn a_pod_that_nvca_injected_is_left_alone() {
    let elsewhere = injector(json!({"mountPath": "/nvcf/transport-tls"}));
    assert_eq!(unpatched(&elsewhere, &nvca_pod(PIN_A)), NOTHING);
    assert_eq!(unpatched(&elsewhere, &nvca_pod(PIN_B)), ["trust-pin-differs at spec.initContainers[0].args"]);
}

#[test]
fn the_init_image_is_borrowed_with_nvcas_command() {
    let borrowing = injector(json!({"installer": {"source": "init"}}));
    let mut pod = hardened_pod();
    let (injected, findings) = inject(&borrowing, &pod);
    let (installer, source) = (installer_of(&injected), named(&pod["spec"]["initContainers"], "init"));
    assert_eq!((&installer["image"], &installer["imagePullPolicy"]), (&source["image"], &json!("Always")));
    assert_eq!(installer["command"], json!(["/usr/bin/nvcf-trust-bundle-install"]));
    assert_eq!(findings, ["trust-variable-overridden at spec.containers[1].env[0]"]);

    pod["spec"]["initContainers"][0]["image"] = json!("registry.example.com:5000/nvcf/worker-init:0.24.10");
    assert_eq!(inject(&borrowing, &pod).1[1], "trust-installer-image-old at spec.initContainers[0].image");
}

#[test]
fn an_audit_finds_live_workers_that_nobody_injected() {
    let finding = |pod: &Value| audit(&pod.to_string()).as_ref().map(code_at_path);
    assert_eq!(finding(&plain_pod()).unwrap(), "trust-not-injected at spec");
    let (mut finished, mut opted_out, mut other) = (plain_pod(), plain_pod(), plain_pod());
    finished["status"] = json!({"phase": "Succeeded"});
    opted_out["metadata"]["annotations"] = json!({"gatewright.dev/inject-trust": "false"});
    other["spec"]["containers"][0]["name"] = json!("web");
    for pod in [with_defaults(&plain_pod()).0, nvca_pod(PIN_B), finished, opted_out, other] {
        assert_eq!(finding(&pod), None, "{pod}");
    }
}
