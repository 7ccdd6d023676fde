//! The clique source Exec, through the API server to a stand-in kubelet.

use std::fmt::Write;
use std::sync::LazyLock;

use gatewright_gpu::keys;
use gatewright_testkit::{Process, Resource, eventually, gpus};
use serde_json::{Value, json};

use super::kubelet::Kubelet;
use super::site::Site;

const NAMESPACE: &str = "plugins";
const PLUGIN: &str = "nvidia-device-plugin";
const UUID: &str = "7b3e91c4-52d8-4f06-a1c7-3e9d40b8f215";
const ZERO: &str = "00000000-0000-0000-0000-000000000000";
/// Every node starts with this clique, so that keeping and removing can be told apart.
const OLD: &str = "11111111-2222-3333-4444-555555555555.1";
const UNAVAILABLE: &str = "GPUCliqueUnavailable";

/// State, Status, clique id, cluster UUID and the health summary.
type Fabric = [&'static str; 5];
const ATTACHED: Fabric = ["Completed", "Success", "32766", UUID, "Healthy"];
const NO_FABRIC: Fabric = ["N/A"; 5];
const STARTING: Fabric = ["In Progress", "N/A", "N/A", "N/A", "N/A"];

fn smi(gpus: &[Fabric]) -> String {
    let mut output =
        format!("\n=====NVSMI LOG=====\n\nDriver Version : 580.1\nAttached GPUs  : {}\n", gpus.len());
    for (bus, [state, status, id, uuid, health]) in gpus.iter().enumerate() {
        let keys = [("State", state), ("Status", status), ("CliqueId", id), ("ClusterUUID", uuid)];
        writeln!(output, "GPU 00000008:0{bus}:00.0\n    GPU Fabric GUID : 0x1f\n    Fabric").unwrap();
        for (key, value) in keys {
            writeln!(output, "        {key:34}: {value}").unwrap();
        }
        writeln!(output, "        Health\n            Summary : {health}\n    Processes : None\n").unwrap();
    }
    output
}

fn clique(id: u32) -> String {
    format!("{UUID}.{id}")
}

/// One cluster, kubelet and reconciler for all tests, each with nodes of its own. Nothing is read
/// periodically, so every second run is a retry or follows a change.
struct Rig {
    site: Site,
    kubelet: Kubelet,
    daemon_set: Value,
    _reconciler: Process,
}

static RIG: LazyLock<Rig> = LazyLock::new(|| Rig::start("0s"));

impl Rig {
    fn start(resync_period: &str) -> Self {
        let site = Site::without_nfd(&json!({
            "inventory": {"cliqueSource": "Exec", "resyncPeriod": resync_period},
            "reconciler": {"extraArgs": [format!("gpu-operator-namespace={NAMESPACE}"), "device-plugin-daemonset=mine"]},
        }));
        let reconciler = site.chart.start_reconciler();
        Self {
            daemon_set: create_daemon_set(&site),
            site,
            kubelet: Kubelet::start(),
            _reconciler: reconciler,
        }
    }

    fn pods(&self) -> Resource {
        self.site.pods(NAMESPACE)
    }

    fn add_node(&self, name: &str) {
        let mut node = gpus::node(name, 2);
        node["metadata"]["annotations"][keys::CLIQUE] = OLD.into();
        node["status"] = json!({
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self.kubelet.port}},
        });
        self.site.create(&node).ok();
    }

    /// A pod of the DaemonSet that is not ready yet, with a merge patch applied.
    fn add_pod(&self, name: &str, node: &str, patch: &Value) {
        let mut pod = self.daemon_set["spec"]["template"].clone();
        let owner = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "mine", "uid": self.daemon_set["metadata"]["uid"]});
        json_patch::merge(
            &mut pod,
            &json!({"metadata": {"name": name, "ownerReferences": [owner]}, "spec": {"nodeName": node}}),
        );
        json_patch::merge(&mut pod, patch);
        self.pods().create(&pod).ok();
    }

    fn set_ready(&self, pod: &str) {
        let status =
            json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
        self.pods().subresource("status").merge(pod, &status).ok();
    }

    /// A node and its ready pod, of one name.
    fn add(&self, name: &str, output: &str, exit_code: u8) {
        self.kubelet.answer(name, output, exit_code);
        self.add_node(name);
        self.add_pod(name, name, &json!({}));
        self.set_ready(name);
    }

    #[track_caller]
    fn assert_kept(&self, node: &str, why: &str) {
        assert_eq!(self.site.wait_for_event(node, UNAVAILABLE, why)["type"], "Warning");
        assert_eq!(self.site.clique(node).as_deref(), Some(OLD));
    }
}

fn create_daemon_set(site: &Site) -> Value {
    let selector = json!({
        "matchLabels": {"app": "plugin"},
        "matchExpressions": [{"key": "debug", "operator": "DoesNotExist"}],
    });
    let containers = ["config-manager", PLUGIN].map(|name| json!({"name": name, "image": "plugin"}));
    let template = json!({"metadata": {"labels": {"app": "plugin"}}, "spec": {"containers": containers}});
    let daemon_set =
        json!({"metadata": {"name": "mine"}, "spec": {"selector": selector, "template": template}});
    site.resource("apps/v1", "DaemonSet").namespace(NAMESPACE).create(&daemon_set).ok()
}

#[test]
fn each_kind_of_hardware_gives_its_clique_or_none() {
    let rows: [(&str, Fabric, Option<u32>); 6] = [
        ("gb200", ATTACHED, Some(32766)),
        ("clique-zero", ["Completed", "Success", "0", UUID, "Healthy"], Some(0)),
        ("h100", ["Completed", "Success", "0", ZERO, "Healthy"], None),
        ("a100", NO_FABRIC, None),
        ("unregistered", ["Completed", "Insufficient Resources", "0", ZERO, "N/A"], None),
        ("unhealthy", ["Completed", "Success", "2", UUID, "Unhealthy"], Some(2)),
    ];
    for (node, fabric, _) in rows {
        RIG.add(node, &smi(&[fabric; 4]), 0);
    }
    for (node, _, id) in rows {
        RIG.site.wait_for_clique(node, id.map(clique).as_deref());
    }
    let requests = RIG.kubelet.requests_for("gb200");
    assert_eq!(
        requests,
        [format!("/exec/{NAMESPACE}/gb200/{PLUGIN}?command=nvidia-smi&command=-q&output=1")]
    );
    RIG.site.chart.assert_nothing_forbidden();
}

#[test]
fn gpus_that_disagree_give_none_and_some_attached_give_theirs() {
    RIG.add("split", &smi(&[ATTACHED, ["Completed", "Success", "2", UUID, "Healthy"]]), 0);
    RIG.add("partial", &smi(&[NO_FABRIC, ATTACHED, STARTING]), 0);
    RIG.site.wait_for_event("split", "GPUCliqueConflict", &clique(2));
    RIG.site.wait_for_clique("split", None);
    RIG.site.wait_for_event("partial", "GPUCliquePartial", "1 of 3");
    RIG.site.wait_for_clique("partial", Some(&clique(32766)));
    for pod in ["split", "partial"] {
        RIG.pods().delete_now(pod).ok();
    }
}

#[test]
fn a_fabric_in_progress_or_a_failed_run_keeps_the_clique_and_is_retried() {
    let rows = [
        ("starting", smi(&[STARTING; 2]), 0, "In Progress"),
        ("failed", smi(&[NO_FABRIC]), 9, "exit code 9"),
        ("empty", String::new(), 0, "lists no GPU"),
        ("garbage", "NVIDIA-SMI has failed\n".to_owned(), 0, "lists no GPU"),
        ("malformed", smi(&[["Completed", "Success", "2", "7b3e", "Healthy"]]), 0, "malformed"),
        ("endless", smi(&[NO_FABRIC]) + &"\n".repeat(2 << 20), 0, "more than 2 MiB"),
    ];
    for (node, output, exit_code, _) in &rows {
        RIG.add(node, output, *exit_code);
    }
    for (node, _, _, why) in &rows {
        RIG.assert_kept(node, why);
        RIG.kubelet.answer(node, &smi(&[ATTACHED]), 0);
    }
    for (node, ..) in &rows {
        RIG.site.wait_for_clique(node, Some(&clique(32766)));
    }
}

#[test]
fn without_a_ready_pod_the_clique_stays_until_there_is_one() {
    RIG.add_node("waiting");
    RIG.assert_kept("waiting", "no ready pod");
    RIG.kubelet.answer("late", &smi(&[ATTACHED]), 0);
    RIG.add_pod("late", "waiting", &json!({"spec": {"containers": [{"name": "only", "image": "plugin"}]}}));
    RIG.set_ready("late");
    RIG.site.wait_for_clique("waiting", Some(&clique(32766)));
    assert!(RIG.kubelet.requests_for("late")[0].contains("/late/only?"));

    RIG.kubelet.answer("late", &smi(&[NO_FABRIC]), 0);
    let restarted =
        json!({"name": "only", "image": "plugin", "imageID": "", "ready": true, "restartCount": 1});
    RIG.pods()
        .subresource("status")
        .merge("late", &json!({"status": {"containerStatuses": [restarted]}}))
        .ok();
    RIG.site.wait_for_clique("waiting", None);
}

#[test]
fn of_several_pods_only_the_one_that_is_ready_owned_and_staying_is_used() {
    let others = [
        ("leaving", json!({})),
        ("unowned", json!({"metadata": {"ownerReferences": null}})),
        ("unselected", json!({"metadata": {"labels": {"debug": "true"}}})),
    ];
    RIG.add_pod("unready", "crowded", &json!({}));
    for (pod, patch) in others.iter().chain([&("staying", json!({}))]) {
        RIG.add_pod(pod, "crowded", patch);
        RIG.set_ready(pod);
    }
    // Pods arrive in order, so once a later one has been used the cache holds all of these.
    RIG.add("later", &smi(&[NO_FABRIC]), 0);
    RIG.site.wait_for_clique("later", None);
    RIG.kubelet.answer("staying", &smi(&[ATTACHED]), 0);
    RIG.add_node("crowded");
    RIG.assert_kept("crowded", "several ready pods");

    RIG.pods().delete("leaving").ok();
    RIG.site.wait_for_clique("crowded", Some(&clique(32766)));
    assert!(RIG.pods().find("leaving").is_some());
    for pod in ["leaving", "unowned", "unselected", "unready"] {
        assert_eq!(RIG.kubelet.requests_for(pod), [""; 0]);
    }
}

#[test]
fn a_missing_daemon_set_keeps_the_clique_and_a_repartition_is_read_at_the_next_resync() {
    let mut rig = Rig::start("1s");
    rig.site.resource("apps/v1", "DaemonSet").namespace(NAMESPACE).delete("mine").ok();
    rig.add_node("n");
    rig.assert_kept("n", &format!("no DaemonSet \"{NAMESPACE}/mine\""));

    rig.daemon_set = create_daemon_set(&rig.site);
    rig.kubelet.answer("n", &smi(&[ATTACHED]), 0);
    rig.add_pod("n", "n", &json!({}));
    rig.set_ready("n");
    rig.site.wait_for_clique("n", Some(&clique(32766)));
    rig.kubelet.answer("n", &smi(&[["Completed", "Success", "4026", UUID, "Healthy"]]), 0);
    eventually("the state follows", || {
        rig.site.states().find("n").is_some_and(|state| state["status"]["clique"] == clique(4026))
    });
    rig.site.wait_for_clique("n", Some(&clique(4026)));
}
