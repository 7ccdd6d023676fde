//! Installing, changing and removing Gatewright with the real tools.

use gatewright_api::{Group, Kind};
use gatewright_testkit::chart::{self, NAMESPACE, RELEASE, WEBHOOK};
use gatewright_testkit::{Cluster, Installation, Program, eventually, repository, yaml};
use serde_json::{Value, json};

use super::{MUTATING, VALIDATING, admission, assert_enforcing, items, policy, roots};

fn helm(cluster: &Cluster, verb: &str) -> Program {
    cluster.helm(&[verb, RELEASE, "--namespace", NAMESPACE])
}

fn helm_with(cluster: &Cluster, verb: &str, values: &Value) -> Program {
    helm(cluster, verb).arg(chart::path()).arg("--values=-").stdin(Installation::values(values).to_string())
}

/// Helm 4 has other names for some flags than Helm 3.
fn flag(cluster: &Cluster, in_helm_4: &'static str, in_helm_3: &'static str) -> &'static str {
    if cluster.helm(&["version", "--short"]).run().ok().starts_with("v3.") { in_helm_3 } else { in_helm_4 }
}

fn ca_bundles(cluster: &Cluster) -> Vec<Value> {
    let configurations = [VALIDATING, MUTATING].map(|kind| admission(cluster, kind).get(WEBHOOK));
    let hooks = configurations.iter().flat_map(|configuration| items(&configuration["webhooks"]));
    hooks.map(|hook| hook["clientConfig"]["caBundle"].clone()).collect()
}

#[track_caller]
fn assert_nothing_is_registered(cluster: &Cluster) {
    for kind in [VALIDATING, MUTATING, "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"] {
        assert_eq!(admission(cluster, kind).names(), [""; 0], "{kind}");
    }
    for kind in ["ClusterRole", "ClusterRoleBinding"] {
        let ours = cluster
            .resource("rbac.authorization.k8s.io/v1", kind)
            .labels("app.kubernetes.io/name=gatewright");
        assert_eq!(ours.names(), [""; 0], "{kind}");
    }
}

#[test]
fn helm_installs_upgrades_rolls_back_and_uninstalls() {
    let cluster = Cluster::start();
    cluster.install_crds(Group::Current);

    // With no kubelet no pod gets ready, just as when the image cannot be pulled.
    let failing = helm_with(&cluster, "install", &json!({})).args(["--create-namespace", "--timeout=2s"]);
    let error = failing.arg(flag(&cluster, "--rollback-on-failure", "--atomic")).run().failed();
    assert!(error.contains("uninstalled"), "{error}");
    assert_nothing_is_registered(&cluster);

    helm_with(&cluster, "install", &json!({})).run().ok();
    let installation = Installation::existing(&cluster);
    let _replica = installation.start_webhook();
    assert_enforcing(&cluster);
    cluster.create(&policy("kept", &json!({"count": 1}))).ok();
    let installed = ca_bundles(&cluster);
    let authority = &installed[0];
    assert!(authority.is_string());

    let features = json!({"trust": {"bundle": roots()}, "inventory": {"enabled": true}});
    helm_with(&cluster, "upgrade", &features).run().ok();
    assert_eq!(ca_bundles(&cluster)[..installed.len()], installed, "an upgrade leaves caBundle alone");
    let applied = yaml(&cluster.helm(&["get", "manifest", RELEASE, "--namespace", NAMESPACE]).run().ok());
    let offline = chart::render(&Installation::values(&features));
    assert!(applied == offline, "Argo CD, which renders with no cluster, would see drift");
    eventually("the new hook has the CA", || {
        ca_bundles(&cluster) == vec![authority.clone(); installed.len() + 1]
    });
    let devices =
        eventually("GPUs are served", || cluster.find_resource("gpu.gatewright.dev/v1alpha1", "GPUDevice"));
    let approval = json!({
        "apiVersion": "gpu.gatewright.dev/v1alpha1", "kind": "GPUDevice",
        "metadata": {"name": "kept"}, "spec": {"approved": true},
    });
    devices.create(&approval).ok();

    helm(&cluster, "rollback").arg("1").run().ok();
    assert_eq!(ca_bundles(&cluster), installed, "a rollback removes the new hook and nothing else");
    assert_enforcing(&cluster);

    // The escape in the runbook deletes the configurations, and an upgrade brings them back.
    for kind in [VALIDATING, MUTATING] {
        admission(&cluster, kind).delete(WEBHOOK).ok();
    }
    helm_with(&cluster, "upgrade", &features).run().ok();
    eventually("the new configurations have the CA", || {
        ca_bundles(&cluster).iter().all(|bundle| bundle == authority)
    });
    assert_enforcing(&cluster);
    installation.assert_nothing_forbidden();

    helm(&cluster, "uninstall").run().ok();
    assert_nothing_is_registered(&cluster);
    assert_eq!(cluster.kind(Kind::Policy).names(), ["kept"]);
    assert_eq!(devices.get("kept")["spec"]["approved"], true);

    // A later release adopts the CRDs that this one left.
    helm_with(&cluster, "install", &features).run().ok();
    helm(&cluster, "uninstall").run().ok();
    assert_eq!(devices.names(), ["kept"]);

    the_manifests_apply_and_delete(&cluster);
}

fn the_manifests_apply_and_delete(cluster: &Cluster) {
    let kubectl = |verb| cluster.kubectl(&[verb, "--filename"]).arg(repository().join("manifests"));
    let applied = kubectl("apply").arg("--server-side").run();
    assert_eq!(applied.stderr, "", "Pod Security has nothing to warn of");
    assert!(applied.ok().contains("validatingwebhookconfiguration"));
    kubectl("delete").arg("--wait=false").run().ok();
    assert_nothing_is_registered(cluster);
    assert_eq!(cluster.kind(Kind::Policy).names(), ["kept"]);
}
