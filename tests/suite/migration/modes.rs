//! What the reconciler and the webhook do under each operator.

use gatewright_api::keys::{LEGACY_PAUSE, PARKED, PAUSE};
use gatewright_testkit::{Reply, eventually};
use serde_json::json;

use super::scene::{BRIDGED, LATE, OLD, Scene, annotate, assert_denied, operator_pod};
use super::snapshot::{SKYHOOKS, annotation, as_nodewright, settled};

fn edit_skyhook(scene: &Scene) -> Reply {
    scene.skyhooks().dry_run().merge("tuning", &json!({"spec": {"priority": 7}}))
}

fn pause_skyhook(scene: &Scene) -> Reply {
    annotate(&scene.skyhooks().dry_run(), "tuning", &json!({LEGACY_PAUSE: "true"}))
}

fn create_early(scene: &Scene) -> Reply {
    scene.nodewrights().dry_run().create(&as_nodewright(&scene.skyhooks().get("tuning"), &json!({})))
}

#[test]
fn under_an_old_operator_skyhooks_stay_live_until_its_last_pod_is_gone() {
    let scene = Scene::new(&settled());
    let mut pod = operator_pod("skyhook", OLD);
    let deployments = scene.resource("apps/v1", "Deployment").namespace("skyhook");
    let labels = &pod["metadata"]["labels"];
    let template = json!({"metadata": {"labels": labels}, "spec": pod["spec"]});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    deployments.create(&json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": pod["metadata"], "spec": spec})).ok();
    scene.await_legacy_writable(true);
    pod["spec"]["nodeName"] = "control-01".into();
    scene.create(&pod).ok();
    scene.pods("skyhook").delete("operator").ok();
    let versions = scene.versions();
    let _reconciler = scene.reconcile();
    assert!(scene.told("tuning", "OldOperator").contains("Deployment skyhook/operator"));

    let edit = edit_skyhook(&scene);
    assert!(edit.is_ok() && edit.warnings.iter().any(|warning| warning.contains("deprecated")), "{edit:?}");
    pause_skyhook(&scene).ok();
    let invalid = json!({"spec": {"packages": {"sysctl": {"dependsOn": {"absent": "1.0.0"}}}}});
    assert_denied(scene.skyhooks().merge("tuning", &invalid), "dependency-missing", "dependsOn");
    assert_denied(create_early(&scene), "migration-early-create", "tuning");

    scene.forget_events();
    deployments.merge("operator", &json!({"spec": {"replicas": 0}})).ok();
    eventually("the terminating pod still counts", || {
        scene.told("tuning", "OldOperator").contains("Pod skyhook/operator")
    });
    assert_eq!(scene.versions(), versions);

    scene.stop_operator();
    scene.await_released(&SKYHOOKS);
    assert_denied(edit_skyhook(&scene), "legacy-read-only", "spec.priority");
    assert_denied(pause_skyhook(&scene), "legacy-read-only", LEGACY_PAUSE);
}

#[test]
fn under_an_unknown_operator_nothing_is_migrated_until_a_setting_names_it() {
    let scene = Scene::new(&settled());
    scene.start_operator("latest");
    let versions = scene.versions();
    let reconciler = scene.reconcile();
    assert!(scene.told("tuning", "UnknownOperator").contains("operator.versions"));
    eventually("pausing is admitted", || pause_skyhook(&scene).is_ok());
    assert_denied(edit_skyhook(&scene), "legacy-read-only", "spec.priority");
    assert_eq!(scene.versions(), versions);
    reconciler.terminate();

    let _reconciler =
        scene.stage.installation.reconciler_with(&json!({"operator": {"versions": {"latest": OLD}}})).spawn();
    scene.told("tuning", "OldOperator");
}

#[test]
fn skyhooks_stay_writable_when_an_old_operator_becomes_unknown() {
    let scene = Scene::new(&settled());
    scene.start_operator(OLD);
    scene.pods("skyhook").strategic("operator", &operator_pod("skyhook", "latest")).ok();
    eventually("the webhook has seen it", || {
        scene
            .stage
            .webhook
            .log()
            .lines()
            .rfind(|line| line.contains("operator mode"))
            .unwrap()
            .contains("Unknown")
    });
    edit_skyhook(&scene).ok();
}

#[test]
fn under_upstreams_bridge_only_what_we_had_parked_is_finished() {
    let scene = Scene::new(&settled());
    scene.start_operator(BRIDGED);
    let versions = scene.versions();
    let _reconciler = scene.reconcile();
    scene.told("tuning", "LeftToBridge");
    assert_denied(edit_skyhook(&scene), "legacy-read-only", "spec.priority");
    eventually("upstream's bridge needs no guard", || create_early(&scene).is_ok());
    assert_eq!(scene.versions(), versions);

    scene.create(&as_nodewright(&scene.skyhooks().get("tuning"), &json!({PAUSE: "true", PARKED: ""}))).ok();
    scene.told("tuning", "AwaitingOperator");
    scene.nodewrights().subresource("status").merge("tuning", &json!({"status": {"status": "paused"}})).ok();
    scene.await_released(&["tuning"]);
    assert_eq!(scene.nodewrights().names(), ["tuning"]);
    scene.assert_nothing_would_run_again();
}

#[test]
fn skipping_the_bridge_releases_runs_nothing_again() {
    let scene = Scene::new(&settled());
    scene.start_operator(LATE);
    let _reconciler = scene.reconcile();
    let waits = SKYHOOKS.map(|name| scene.told(name, "AwaitingOperator"));
    assert!(SKYHOOKS.iter().all(|name| scene.is_parked(name)));

    scene.follow(&waits[0]);
    assert!(scene.told("burn-in", "TakenOver").contains("not verified"));
    for name in &SKYHOOKS[1..] {
        scene.nodewrights().subresource("status").merge(name, &json!({"status": {"status": "paused"}})).ok();
    }
    scene.await_released(&SKYHOOKS);
    assert_eq!(annotation(&scene.nodewrights().get("tuning"), PAUSE), None);
    scene.assert_nothing_would_run_again();
}

#[test]
fn a_look_alike_in_a_tenants_namespace_forces_no_rollback() {
    let scene = Scene::new(&settled());
    let reconciler = scene.migrate();
    let versions = scene.versions();
    scene.create(&operator_pod("tenant", OLD)).ok();
    let message = scene.told("tuning", "UnknownOperator");
    assert!(
        message.contains("Pod tenant/operator") && message.contains("operator.ignoredNamespaces"),
        "{message}"
    );
    eventually("the webhook has seen it", || pause_skyhook(&scene).is_ok());
    assert_denied(edit_skyhook(&scene), "legacy-read-only", "spec.priority");
    assert_eq!(scene.versions(), versions);
    reconciler.terminate();

    let _reconciler = scene
        .stage
        .installation
        .reconciler_with(&json!({"operator": {"ignoredNamespaces": ["tenant"]}}))
        .spawn();
    scene.skyhooks().delete("tuning").ok();
    eventually("the migration goes on", || scene.skyhooks().find("tuning").is_none());
}
