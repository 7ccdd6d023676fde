//! The preflight for input of the new group.

use gatewright_api::Group;
use gatewright_testkit::{Api, Cluster, eventually};
use serde_json::json;

use super::{IN_FLIGHT, SETTLED};
use crate::files::nodewright;

#[track_caller]
fn assert_stopped(user: &Api, cause: &str, advises_upgrade: bool) {
    for args in [&["plan", "-"][..], &["check", "-", "--against", "cluster"]] {
        let finished = user.gatewright(args).stdin(nodewright("tuning", "{}")).run();
        assert!(finished.code == Some(2) && finished.stderr.contains(cause), "{finished:?}");
        assert_eq!(finished.stderr.contains("Upgrade the operator"), advises_upgrade, "{finished:?}");
    }
}

#[test]
fn a_legacy_cluster_is_advised_to_upgrade() {
    for site in [&*SETTLED, &*IN_FLIGHT] {
        assert_stopped(&site.user, "serves skyhook.nvidia.com but not nodewright.nvidia.com", true);
    }
}

#[test]
fn missing_crds_and_failed_discovery_are_not_taken_for_an_old_operator() {
    let cluster = Cluster::start();
    assert_stopped(&cluster, "does not serve nodewright.nvidia.com/v1alpha1", false);

    cluster.install_crds(Group::Legacy);
    let unavailable = json!({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService",
        "metadata": {"name": "v1alpha1.nodewright.nvidia.com"},
        "spec": {"group": Group::Current.name(), "version": Group::VERSION, "groupPriorityMinimum": 1,
            "versionPriority": 1, "service": {"namespace": "default", "name": "absent"}}});
    cluster.create(&unavailable).ok();
    eventually("the group is listed but down", || {
        cluster.read("/apis/nodewright.nvidia.com/v1alpha1").code == 503
            && cluster.read("/apis").body.to_string().contains(Group::Current.name())
    });
    assert_stopped(&cluster, "cannot discover", false);

    cluster.stop_api_server();
    assert_stopped(&cluster, "cannot reach the API server", false);
}
