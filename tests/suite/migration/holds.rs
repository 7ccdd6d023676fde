//! What stops a migration, and that each message's way out works.

use gatewright_api::keys::{ABANDON, MIGRATE_PAUSED, PARKED, PAUSE};
use gatewright_testkit::eventually;
use serde_json::json;

use super::scene::{Scene, annotate, assert_denied};
use super::snapshot::{
    SKYHOOKS, after_a_config_edit, annotation, as_nodewright, current, find, in_flight, legacy, settled,
};

const KERNEL_POD: &str = "kernel-update-kernel-6-8-1-apply-gpu-01-395c128a";
const LOG_AGENT_POD: &str = "log-agent-shipper-3-1-0-apply-cpu-01-dbbf5dbb";

#[test]
fn an_unfinished_rollout_holds_everything_until_it_is_migrated_paused_or_deleted() {
    let scene = Scene::new(&in_flight());
    let versions = scene.versions();
    let reconciler = scene.reconcile();
    let hold = scene.told("kernel-update", "Holding");
    assert!(hold.contains("kernel-update is in_progress") && hold.contains(KERNEL_POD), "{hold}");
    assert!(scene.told("log-agent", "Holding").contains("log-agent is erroring"));
    assert!(scene.told("tuning", "Held").contains("kernel-update, log-agent"));
    assert_eq!(reconciler.metric("gatewright_migration_holds"), Some(2.0));
    assert_eq!(scene.versions(), versions);

    scene.follow(&hold);
    scene.skyhooks().delete("log-agent").ok();
    for pod in [KERNEL_POD, LOG_AGENT_POD] {
        scene.pods("skyhook").delete_now(pod).ok();
    }
    scene.await_released(&["kernel-update", "log-agent", "tuning"]);
    let pauses = ["kernel-update", "log-agent", "tuning"]
        .map(|name| annotation(&scene.nodewrights().get(name), PAUSE).map(String::from));
    assert_eq!(pauses, [Some("true".into()), Some("true".into()), None]);
    let node = scene.nodes().get("gpu-01");
    assert_eq!(
        annotation(&node, &current("cordon_kernel-update")),
        Some("true"),
        "so that resuming lifts the cordon"
    );
    assert_eq!(node["spec"]["unschedulable"], true);
    eventually("the deleted Skyhook goes", || scene.skyhooks().find("log-agent").is_none());
}

#[test]
fn a_paused_skyhook_waits_for_its_running_pod_but_not_for_a_tenants() {
    let mut objects = in_flight();
    find(&mut objects, "Skyhook", "kernel-update")["metadata"]["annotations"][legacy("pause")] =
        "true".into();
    find(&mut objects, "Skyhook", "log-agent")["metadata"]["annotations"][MIGRATE_PAUSED] = "true".into();
    find(&mut objects, "Pod", LOG_AGENT_POD)["status"]["phase"] = "Failed".into();
    objects.push(json!({"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"name": "a", "image": "example.com/a"}]},
        "metadata": {"name": "pretender", "namespace": "tenant", "labels": {legacy("name"): "tuning"}}}));
    let scene = Scene::new(&objects);
    let _reconciler = scene.reconcile();
    let hold = scene.told("kernel-update", "Holding");
    assert!(hold.contains(&format!("skyhook/{KERNEL_POD}")) && hold.contains("delete a pod"), "{hold}");
    assert!(scene.nodewrights().names().is_empty());

    scene.pods("skyhook").delete_now(KERNEL_POD).ok();
    scene.await_released(&scene.skyhooks().names());
}

#[test]
fn a_source_that_the_new_group_refuses_continues_on_the_corrected_nodewright() {
    let mut objects = after_a_config_edit();
    let corrected =
        as_nodewright(find(&mut objects, "Skyhook", "gpu-stack"), &json!({PAUSE: "true", PARKED: "false"}));
    let scene = Scene::new(&objects);
    scene.before_the_webhook(|| {
        let image = json!({"spec": {"packages": {"kernel-params": {"image": "registry.example.com/packages/kernel-params:1.2.0"}}}});
        scene.skyhooks().merge("gpu-stack", &image).is_ok()
    });
    let _reconciler = scene.reconcile();
    let refusal = scene.told("gpu-stack", "Refused");
    assert!(
        refusal.contains("kernel-params") && refusal.contains(PARKED) && refusal.contains(ABANDON),
        "{refusal}"
    );
    assert!(scene.told("tuning", "Verified").contains("gpu-stack"));
    assert!(scene.is_parked("tuning"));
    assert!(annotation(&scene.nodes().get("gpu-01"), &current("nodeState_gpu-stack")).is_some());

    let mut unparked = corrected.clone();
    unparked["metadata"]["annotations"] = json!({});
    assert_denied(scene.create(&unparked), "migration-early-create", "gpu-stack");
    assert_denied(
        annotate(&scene.nodewrights(), "tuning", &json!({PAUSE: "false"})),
        "migration-early-unpause",
        PAUSE,
    );

    scene.create(&corrected).ok();
    scene.await_released(&SKYHOOKS);
    assert_eq!(annotation(&scene.nodewrights().get("gpu-stack"), PAUSE), Some("false"));
    scene.assert_nothing_would_run_again();
}

#[test]
fn a_node_that_refuses_its_copy_keeps_every_nodewright_parked() {
    let mut objects = settled();
    // A node's annotations may take 256 KiB, which leaves no room for the copy.
    find(&mut objects, "Node", "cpu-01")["metadata"]["annotations"]["example.com/bulk"] =
        "x".repeat(256 * 1024 - 800).into();
    let scene = Scene::new(&objects);
    let _reconciler = scene.reconcile();
    assert!(scene.told("cpu-01", "WriteRefused").contains("metadata.annotations"));
    assert!(scene.told("gpu-stack", "Verified").contains("ssh-hardening, tuning"));
    assert!(scene.is_parked("gpu-stack") && scene.nodewrights().find("tuning").is_none());

    annotate(&scene.nodes(), "cpu-01", &json!({"example.com/bulk": null})).ok();
    scene.await_released(&SKYHOOKS);
    scene.assert_nothing_would_run_again();
}

#[test]
fn an_abandoned_skyhook_holds_nobody_and_can_be_deleted() {
    let mut objects = settled();
    find(&mut objects, "Skyhook", "tuning")["status"]["status"] = "blocked".into();
    let scene = Scene::new(&objects);
    let _reconciler = scene.reconcile();
    scene.told("tuning", "Holding");
    annotate(&scene.skyhooks(), "tuning", &json!({ABANDON: "true"})).ok();
    scene.await_released(&["burn-in", "gpu-stack", "ssh-hardening", "tuning-gpu"]);
    assert!(scene.told("tuning", "Abandoned").contains(ABANDON));
    assert_eq!(annotation(&scene.nodes().get("gpu-01"), &current("nodeState_tuning")), None);

    scene.skyhooks().delete("tuning").ok();
    eventually("it goes", || scene.skyhooks().find("tuning").is_none());
    assert_eq!(scene.nodewrights().find("tuning"), None);
}
