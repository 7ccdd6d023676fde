//! The Lease, the dry run and refused writes. The inventory stands in for every controller.

use gatewright_gpu::keys;
use gatewright_testkit::gpus::{self, H100};
use gatewright_testkit::{Process, chart, eventually};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::site::{CLIQUE, LEASE, Site, count, shared, wait_for_count, wait_for_plans};

const LEADING: &str = r#""message":"leading""#;
const WRITES: &str = "gatewright_writes_total";

fn leader_and_standby(site: &Site) -> (Process, Process) {
    let leader = site.chart.start_reconciler();
    leader.wait_for_log(LEADING);
    (leader, site.chart.start_reconciler())
}

/// Adds a node that calls for one patch.
fn add_clique_node(site: &Site, name: &str) {
    site.nodes()
        .create(&json!({"metadata": {"name": name, "labels": {"nvidia.com/gpu.clique": CLIQUE}}}))
        .ok();
}

/// Waits until a replica's cache holds that many nodes, and then for a round trip of its own.
fn wait_until_seen(site: &Site, replica: &Process, nodes: u64) {
    wait_for_count(replica, r#"gatewright_cache_objects{cache="gpu-nodes"}"#, Some(nodes));
    let lease_requests = || site.audit().iter().filter(|event| event.resource == "leases").count();
    let before = lease_requests();
    eventually("the Lease is asked for again", || lease_requests() >= before + 4);
}

#[test]
fn a_standby_writes_nothing_until_a_clean_shutdown_hands_over() {
    let site = shared();
    let (first, second) = leader_and_standby(&site);
    add_clique_node(&site, "a");
    site.wait_for_clique("a", Some(CLIQUE));
    assert_eq!([&first, &second].map(|replica| count(replica, "gatewright_leader")), [Some(1), Some(0)]);
    assert_eq!(count(&second, WRITES), None);

    assert!(first.terminate().success());
    add_clique_node(&site, "b");
    site.wait_for_clique("b", Some(CLIQUE));
    assert!(second.terminate().success());
    let lease = &site.leases().get(LEASE)["spec"];
    assert_eq!((lease.get("holderIdentity"), &lease["leaseTransitions"]), (None, &json!(1)));
}

#[test]
fn a_frozen_leader_is_replaced_after_its_lease_and_writes_nothing_when_it_thaws() {
    let site = Site::without_nfd(&json!({}));
    let (first, second) = leader_and_standby(&site);
    add_clique_node(&site, "a");
    site.wait_for_event("a", "GPUCliqueChanged", CLIQUE);
    let node_writes = || count(&first, &format!(r#"{WRITES}{{controller="inventory""#));
    let writes = node_writes();

    first.signal("STOP");
    let frozen = site.leases().get(LEASE)["spec"].take();
    second.wait_for_log(LEADING);
    let time = |value: &Value| value.as_str().unwrap().parse::<Timestamp>().unwrap();
    let silence =
        time(&site.leases().get(LEASE)["spec"]["acquireTime"]).duration_since(time(&frozen["renewTime"]));
    assert_eq!(frozen["leaseDurationSeconds"], 12);
    assert!(silence >= SignedDuration::from_secs(12), "{silence}");

    // With the new leader frozen in its turn, only the old one could annotate the node.
    second.signal("STOP");
    add_clique_node(&site, "b");
    first.signal("CONT");
    wait_until_seen(&site, &first, 2);
    assert_eq!((site.clique("b"), node_writes()), (None, writes));
    second.signal("CONT");
    site.wait_for_clique("b", Some(CLIQUE));
}

#[test]
fn a_leader_that_cannot_renew_stops_writing_and_resumes_when_it_can() {
    let site = Site::without_nfd(&json!({}));
    let reconciler = site.chart.start_reconciler();
    add_clique_node(&site, "a");
    site.wait_for_clique("a", Some(CLIQUE));

    let bindings = site.resource("rbac.authorization.k8s.io/v1", "RoleBinding").namespace(chart::NAMESPACE);
    let subjects = bindings.get(chart::RECONCILER)["subjects"].take();
    bindings.merge(chart::RECONCILER, &json!({"subjects": []})).ok();
    reconciler.wait_for_log("cannot read or write the Lease");
    wait_for_count(&reconciler, "gatewright_leader", Some(0));
    add_clique_node(&site, "b");
    wait_until_seen(&site, &reconciler, 2);
    assert_eq!(site.clique("b"), None);

    bindings.merge(chart::RECONCILER, &json!({"subjects": subjects})).ok();
    site.wait_for_clique("b", Some(CLIQUE));
}

#[test]
fn a_dry_run_logs_each_write_once_without_values_and_makes_none() {
    let site = shared();
    site.add_node("n", &[H100]);
    site.label("n", "nvidia.com/gpu.clique", Some(CLIQUE));
    let earlier = site.audit().len();
    let settings = json!({"inventory": {"resyncPeriod": "1s"}});
    let reconciler = site.chart.reconciler_with(&settings).arg("--dry-run").spawn();
    let line = reconciler.wait_for_log(r#""verb":"patch","object":"Node n""#);
    assert_eq!(
        serde_json::from_str::<Value>(&line).unwrap()["paths"],
        format!("metadata.annotations[{:?}]", keys::CLIQUE)
    );
    wait_for_plans(&reconciler, 2);
    assert!(reconciler.terminate().success());

    let log = reconciler.log();
    assert_eq!(log.matches(r#""verb":"create","object":"GPUDevice n-0-10de-2330""#).count(), 1);
    assert!(!log.contains(CLIQUE) && !log.contains("H100"), "{log}");
    let user = site.chart.reconciler_api().user();
    let writes: Vec<_> = site
        .audit()
        .split_off(earlier)
        .into_iter()
        .filter(|event| event.user == user && event.is_write())
        .collect();
    assert!(writes.is_empty(), "{writes:?}");
}

#[test]
fn a_standing_warning_is_one_event_however_often_it_is_planned() {
    let site = shared();
    site.create(&gpus::node("n", 1)).ok();
    let settings = json!({"inventory": {"resyncPeriod": "1s", "cliqueSource": "Exec"}});
    let set = ["--set", "gpu-operator-namespace=no such"];
    let reconciler = site.chart.reconciler_with(&settings).args(set).spawn();
    site.wait_for_event("n", "GPUCliqueUnavailable", "there is no DaemonSet");
    wait_for_plans(&reconciler, 2);
    assert_eq!(site.events_of("n", "GPUCliqueUnavailable").len(), 1);
    assert_eq!(reconciler.log().matches("GPUCliqueUnavailable").count(), 1);
}

#[test]
fn the_fence_refuses_other_node_writes_and_a_refusal_holds_up_nothing_else() {
    let site = Site::without_nfd(&json!({}));
    site.apply_crds(&gpus::nfd_crds());
    site.add_node("n", &[H100]);
    let nodes = site.chart.reconciler_api().nodes().dry_run();
    let own =
        json!({"metadata": {"labels": {keys::APPROVED: "true"}, "annotations": {keys::CLIQUE: CLIQUE}}});
    nodes.merge("n", &own).ok();
    for patch in [
        json!({"metadata": {"labels": {keys::ENABLED: "false"}}}),
        json!({"metadata": {"labels": {"nvidia.com/gpu.count": null}}}),
        json!({"metadata": {"annotations": {"gpu.gatewright.dev/other": "a"}}}),
        json!({"spec": {"unschedulable": true}}),
    ] {
        let refusal =
            eventually("the fence refuses", || Some(nodes.merge("n", &patch)).filter(|reply| !reply.is_ok()))
                .refused();
        assert!(refusal.contains("ValidatingAdmissionPolicy"), "{patch}: {refusal}");
    }

    // The fence of a release without the inventory has no room for the inventory's keys.
    let is_fence = |object: &&Value| object["kind"] == "ValidatingAdmissionPolicy";
    for policy in chart::render(&json!({})).iter().filter(is_fence) {
        site.apply(policy).ok();
    }
    eventually("the narrower fence is up", || !nodes.merge("n", &own).is_ok());
    site.label("n", "nvidia.com/gpu.clique", Some(CLIQUE));
    let reconciler = site.reconcile(&json!({}));
    assert_eq!(site.wait_for_event("n", "WriteRefused", "ValidatingAdmissionPolicy")["type"], "Warning");
    site.wait_for_devices("n", 1);
    let failing = r#"gatewright_failing_steps{controller="inventory"}"#;
    wait_for_count(&reconciler, failing, Some(1));

    site.chart.upgrade(&json!({"inventory": {"enabled": true}}));
    site.wait_for_clique("n", Some(CLIQUE));
    wait_for_count(&reconciler, failing, Some(0));
}
