//! What the chart's service accounts can and cannot do.

use std::sync::LazyLock;

use gatewright_testkit::chart::NAMESPACE;
use gatewright_testkit::{Cluster, Installation, Resource};
use serde_json::{Value, json};

const NODE: &str = "gpu-01";

static INSTALLATION: LazyLock<Installation> = LazyLock::new(|| {
    let cluster = Cluster::start();
    let ready = json!({"type": "Ready", "status": "True", "lastHeartbeatTime": "2026-01-01T00:00:00Z"});
    let node = json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {
            "name": NODE,
            "labels": {"zone": "a", "skyhook.nvidia.com/status_tuning": "complete", "skyhook.nvidia.com/ignore": "true"},
            "annotations": {"owner": "ops", "skyhook.nvidia.com/nodeState_tuning": "{}"},
        },
        "status": {
            "capacity": {"nvidia.com/gpu": "8"},
            "conditions": [ready, {"type": "skyhook.nvidia.com/tuning/NotReady", "status": "False"}],
        },
    });
    cluster.create(&node).ok();
    cluster.create(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "bare"}})).ok();
    Installation::new(&cluster, &json!({"inventory": {"enabled": true}}))
});

fn nodes() -> Resource {
    INSTALLATION.reconciler_api().nodes().dry_run()
}

fn metadata(field: &str, key: &str, value: Option<&str>) -> Value {
    json!({"metadata": {field: {key: value}}})
}

fn condition(kind: &str, status: Option<&str>) -> Value {
    let entry = match status {
        Some(status) => json!({"type": kind, "status": status}),
        None => json!({"type": kind, "$patch": "delete"}),
    };
    json!({"status": {"conditions": [entry]}})
}

#[test]
fn the_reconciler_may_write_its_own_keys_on_a_node() {
    for node in [NODE, "bare"] {
        for (field, key, value) in [
            ("labels", "nodewright.nvidia.com/status_tuning", Some("complete")),
            ("labels", "nodewright.nvidia.com/ignore", Some("true")),
            ("labels", "gpu.gatewright.dev/approved", Some("true")),
            ("labels", "skyhook.nvidia.com/status_tuning", None),
            ("annotations", "nodewright.nvidia.com/nodeState_tuning", Some("{}")),
            ("annotations", "nodewright.nvidia.com/autoTaint_example.com", Some("true")),
            ("annotations", "gatewright.dev/adopted", Some("true")),
            ("annotations", "gatewright.dev/adopted_tuning", Some("0a")),
            ("annotations", "gpu.gatewright.dev/clique", Some("a.1")),
            ("annotations", "skyhook.nvidia.com/nodeState_tuning", None),
        ] {
            nodes().merge(node, &metadata(field, key, value)).ok();
        }
        let status = nodes().subresource("status");
        status.strategic(node, &condition("nodewright.nvidia.com/tuning/Erroring", Some("False"))).ok();
    }
    nodes()
        .subresource("status")
        .strategic(NODE, &condition("skyhook.nvidia.com/tuning/NotReady", None))
        .ok();
}

#[test]
fn the_fence_names_a_foreign_key_on_either_subresource() {
    for (field, key, value) in [
        ("labels", "zone", Some("b")),
        ("labels", "zone", None),
        ("labels", "node-role.kubernetes.io/control-plane", Some("")),
        ("labels", "gpu.gatewright.dev/enabled", Some("true")),
        ("labels", "evil.nodewright.nvidia.com/ignore", Some("true")),
        ("labels", "skyhook.nvidia.com/status_tuning", Some("waiting")),
        ("labels", "skyhook.nvidia.com/ignore", None),
        ("annotations", "owner", None),
        ("annotations", "skyhook.nvidia.com/nodeState_tuning", Some("")),
    ] {
        for target in [nodes(), nodes().subresource("status")] {
            let message = target.merge(NODE, &metadata(field, key, value)).refused();
            assert!(message.ends_with(&format!("these {field} of a node: {key}")), "{message}");
        }
    }
}

#[test]
fn the_fence_keeps_the_reconciler_from_cordoning_or_holding_a_node() {
    for patch in [
        json!({"spec": {"unschedulable": true}}),
        json!({"spec": {"taints": null}}),
        json!({"metadata": {"finalizers": ["example.com/hold"]}}),
    ] {
        let message = nodes().merge(NODE, &patch).refused();
        assert!(message.ends_with("the spec, finalizers or owners of a node"), "{patch}: {message}");
    }
}

#[test]
fn the_fence_keeps_the_reconciler_from_the_kubelets_status() {
    let status = nodes().subresource("status");
    for (kind, value) in [
        ("Ready", Some("False")),
        ("Ready", None),
        ("DiskPressure", Some("True")),
        ("skyhook.nvidia.com/tuning/NotReady", Some("True")),
    ] {
        let message = status.strategic(NODE, &condition(kind, value)).refused();
        assert!(message.ends_with(&format!("these conditions of a node: {kind}")), "{message}");
    }
    for change in [json!({"capacity": {"nvidia.com/gpu": "0"}}), json!({"capacity": null})] {
        let message = status.merge(NODE, &json!({"status": change})).refused();
        assert!(message.contains("nothing but conditions"), "{message}");
    }
}

#[test]
fn the_fence_binds_nobody_else() {
    let nodes = INSTALLATION.cluster().nodes().dry_run();
    nodes.merge(NODE, &json!({"metadata": {"labels": {"zone": "b"}}, "spec": {"unschedulable": true}})).ok();
}

#[test]
fn the_reconciler_may_delete_only_package_pods() {
    for (name, labels) in [("package", json!({"skyhook.nvidia.com/name": "tuning"})), ("job", Value::Null)] {
        let spec = json!({"containers": [{"name": "main", "image": "main"}]});
        let pod = json!({"metadata": {"name": name, "labels": labels}, "spec": spec});
        INSTALLATION.cluster().pods("default").create(&pod).ok();
    }
    let pods = INSTALLATION.reconciler_api().pods("default");
    pods.delete("package").ok();
    assert!(pods.delete("job").refused().contains("no pods but those of a Skyhook's packages"));
}

#[test]
fn the_reconciler_may_write_no_data_but_trust_bundles_into_a_config_map() {
    let scripts = json!({
        "metadata": {"name": "scripts"},
        "data": {"apply.sh": "#".repeat(1_000_000)},
        "binaryData": {"tool": "AA=="},
    });
    INSTALLATION.cluster().config_maps("default").create(&scripts).ok();
    let config_maps = INSTALLATION.reconciler_api().config_maps("default").dry_run();
    let bundle = json!({format!("sha256-{}.pem", "a".repeat(64)): "roots"});
    let create = |data: &Value| config_maps.create(&json!({"metadata": {"name": "new"}, "data": data}));

    create(&bundle).ok();
    config_maps.merge("scripts", &json!({"data": bundle})).ok();
    config_maps.merge("scripts", &metadata("labels", "nodewright.nvidia.com/name", Some("tuning"))).ok();
    for reply in [
        create(&json!({"apply.sh": "reboot"})),
        create(&json!({"fingerprint": "outside our namespace"})),
        config_maps.merge("scripts", &json!({"data": {"apply.sh": "reboot"}})),
        config_maps.merge("scripts", &json!({"data": null})),
        config_maps.merge("scripts", &json!({"binaryData": {"tool": "AQ=="}})),
    ] {
        assert!(reply.refused().ends_with("no data but trust bundles into a ConfigMap"));
    }
    assert!(config_maps.delete("scripts").refused().ends_with("may not delete a ConfigMap"));
}

#[test]
fn no_account_reads_foreign_secrets_or_creates_webhook_configurations() {
    let secret = json!({"metadata": {"name": "foreign"}});
    for namespace in ["default", NAMESPACE] {
        INSTALLATION.cluster().secrets(namespace).create(&secret).ok();
    }
    for account in [INSTALLATION.webhook_api(), INSTALLATION.reconciler_api()] {
        for path in
            ["secrets", "namespaces/default/secrets/foreign", "namespaces/gatewright-system/secrets/foreign"]
        {
            assert_eq!(account.read(&format!("/api/v1/{path}")).code, 403, "{} reads {path}", account.user());
        }
        for kind in ["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"] {
            let configurations = account.resource("admissionregistration.k8s.io/v1", kind);
            assert_eq!(configurations.create(&json!({"metadata": {"name": "gatewright"}})).code, 403);
        }
    }
}
