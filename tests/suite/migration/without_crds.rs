//! A cluster that has only the legacy group at first, and only the new one in the end.

use gatewright_api::keys::{LEGACY_MIGRATED_AT, PARKED};
use gatewright_api::{Group, Kind};
use gatewright_testkit::{Api, Cluster, eventually};
use serde_json::json;

use super::scene::clear;
use super::snapshot::{after_a_config_edit, annotation, current, done, in_flight, legacy, settled};
use super::status::{object, status};

/// An identity with just the rights that the reference names for `gatewright status`.
fn reader(cluster: &Cluster) -> Api {
    let api_version = "rbac.authorization.k8s.io/v1";
    let rule = json!({"apiGroups": ["", "apps", Group::Legacy.name(), Group::Current.name()], "verbs": ["list"],
        "resources": ["nodes", "pods", "configmaps", "deployments", "skyhooks", "nodewrights", "deploymentpolicies"]});
    let metadata = json!({"name": "reader"});
    cluster
        .create(
            &json!({"apiVersion": api_version, "kind": "ClusterRole", "metadata": metadata, "rules": [rule]}),
        )
        .ok();
    let binding = json!({"apiVersion": api_version, "kind": "ClusterRoleBinding", "metadata": metadata,
        "roleRef": {"kind": "ClusterRole", "name": "reader"}, "subjects": [{"kind": "ServiceAccount", "namespace": "default", "name": "reader"}]});
    cluster.create(&binding).ok();
    let reader = cluster.service_account("default", "reader");
    eventually("the binding is in force", || reader.read("/api/v1/nodes").is_ok());
    reader
}

fn status_reads_both_snapshots(cluster: &Cluster) {
    let reader = reader(cluster);
    cluster.load_snapshot(&in_flight());
    let held = status(&reader);
    assert_eq!(held["holds"].as_object().unwrap().keys().collect::<Vec<_>>(), ["kernel-update", "log-agent"]);
    assert_eq!(held["pendingWrites"], json!([]));
    let text = reader.gatewright(&["status"]).run().ok();
    assert!(text.contains("kubectl annotate skyhook log-agent gatewright.dev/migrate-paused=true"), "{text}");

    clear(cluster, &Group::Legacy.kinds());
    cluster.load_snapshot(&settled());
    let ready = status(&reader);
    assert_eq!((&ready["mode"], &ready["holds"]), (&json!("Ours"), &json!({})));
    assert_eq!(object(&ready, "tuning")["step"], "MissingCrd");
    assert_eq!(ready["pendingOn"], json!(["the NodeWright CRDs are applied"]));
    let text = reader.gatewright(&["status"]).run().ok();
    assert!(text.contains("38 pending writes") && text.contains("nodeState_tuning-gpu"), "{text}");
    for output in [text, ready.to_string()] {
        assert!(
            !output.contains("hugepages") && !output.contains("registry.example.com"),
            "a value is shown:\n{output}"
        );
    }
    let requests = cluster.audit().into_iter().filter(|request| request.user == reader.user());
    assert_eq!(
        requests.map(|request| request.verb).collect::<std::collections::BTreeSet<_>>(),
        ["list".to_owned()].into()
    );

    let without_deployments = json!([{"op": "remove", "path": "/rules/0/apiGroups/1"}]);
    cluster
        .resource("rbac.authorization.k8s.io/v1", "ClusterRole")
        .json_patch("reader", &without_deployments)
        .ok();
    eventually("a failed look-up is not taken for an absent operator", || {
        status(&reader)["mode"] == "Unknown"
    });
}

#[test]
fn status_needs_only_the_legacy_group_and_the_migration_outlives_it() {
    let cluster = Cluster::start();
    cluster.install_crds(Group::Legacy);
    status_reads_both_snapshots(&cluster);

    clear(&cluster, &Group::Legacy.kinds());
    cluster.load_snapshot(&after_a_config_edit());
    let source = cluster.kind(Kind::Skyhook).get("gpu-stack");
    let reconciler =
        cluster.reconciler(&["--admin-listen", "127.0.0.1:0"]).env("LEGACY_CLEANUP_DELAY", "0s").spawn();
    assert!(reconciler.wait_for_log("MissingCrd").contains("Apply NVIDIA's CRDs"));
    let was_done = done(Group::Legacy, &source, &cluster.nodes().list());

    // An operator's chart that no longer has the legacy CRD deletes it, and every Skyhook with it.
    let definitions = cluster.resource("apiextensions.k8s.io/v1", "CustomResourceDefinition");
    definitions.delete(&Kind::Skyhook.crd_name()).ok();
    cluster.install_crds(Group::Current);
    eventually("the legacy state is pruned", || {
        annotation(&cluster.nodes().get("gpu-01"), &legacy("nodeState_gpu-stack")).is_none()
    });
    let target = cluster.kind(Kind::NodeWright).get("gpu-stack");
    assert!(annotation(&target, PARKED).is_none() && annotation(&target, LEGACY_MIGRATED_AT).is_some());
    assert_eq!(done(Group::Current, &target, &cluster.nodes().list()), was_done);
    assert_eq!(annotation(&cluster.nodes().get("gpu-03"), &current("status_burn-in")), Some("disabled"));
}
