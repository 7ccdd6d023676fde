//! The commands that read a cluster: `audit`, `plan` and `check --against cluster`.

mod audit;
mod discovery;
mod plan;

use std::sync::LazyLock;

use gatewright_api::Group;
use gatewright_testkit::{Api, Cluster, eventually, fixture, read_yaml};
use serde_json::{Value, json};

/// A cluster, and a user who may do anything in it, so that the audit log shows any attempt to write.
struct Site {
    cluster: Cluster,
    user: Api,
    snapshot: Vec<Value>,
}

/// Left by the Skyhook operator. Both serve only the legacy group, and no test changes them.
static SETTLED: LazyLock<Site> = LazyLock::new(|| Site::load("legacy/settled.yaml"));
static IN_FLIGHT: LazyLock<Site> = LazyLock::new(|| Site::load("legacy/in-flight.yaml"));

impl Site {
    fn load(name: &str) -> Self {
        let (cluster, snapshot) = (Cluster::start(), read_yaml(fixture(name)));
        cluster.install_crds(Group::Legacy);
        cluster.load_snapshot(&snapshot);
        let user = user_with(
            &cluster,
            "engineer",
            &json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]),
        );
        Self { cluster, user, snapshot }
    }

    /// The manifest that a stored Skyhook came from.
    fn manifest(&self, name: &str) -> Value {
        let stored = self
            .snapshot
            .iter()
            .find(|it| it["kind"] == "Skyhook" && it["metadata"]["name"] == name)
            .unwrap();
        let applied = &stored["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"];
        serde_json::from_str(applied.as_str().unwrap()).unwrap()
    }

    #[track_caller]
    fn assert_only_read(&self) {
        let requests = || self.cluster.audit().into_iter().filter(|event| event.user == self.user.user());
        eventually("the log has the command's requests", || {
            requests().any(|event| event.resource == "nodes")
        });
        let others: Vec<_> =
            requests().filter(|event| !["get", "list"].contains(&event.verb.as_str())).collect();
        assert!(others.is_empty(), "{others:?}");
    }
}

/// `rules` must allow listing Skyhooks.
fn user_with(cluster: &Cluster, name: &str, rules: &Value) -> Api {
    let (user, group) = (cluster.service_account("default", name), "rbac.authorization.k8s.io");
    let (api_version, metadata) = (format!("{group}/v1"), json!({"name": name}));
    cluster
        .create(
            &json!({"apiVersion": api_version, "kind": "ClusterRole", "metadata": metadata, "rules": rules}),
        )
        .ok();
    let binding = json!({"apiVersion": api_version, "kind": "ClusterRoleBinding", "metadata": metadata,
        "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "ServiceAccount", "namespace": "default", "name": name}]});
    cluster.create(&binding).ok();
    eventually("the role applies", || user.read("/apis/skyhook.nvidia.com/v1alpha1/skyhooks").is_ok());
    user
}
