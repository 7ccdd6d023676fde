//! Running the old operator again after a migration, and then moving forward once more.

use gatewright_api::keys::{LEGACY_MIGRATED_AT, LEGACY_PAUSE, MIRRORED_FROM, PAUSE};
use gatewright_testkit::eventually;
use serde_json::{Value, json};

use super::scene::{OLD, Scene, annotate};
use super::snapshot::{GPU_02, SKYHOOKS, annotation, current, finished, legacy, settled};

/// What the old operator writes once these packages are all that a Skyhook has on its nodes.
fn old_operator_finishes(scene: &Scene, skyhook: &str, nodes: &[&str], packages: &[(&str, &str)]) {
    let state = finished(packages);
    for node in nodes {
        annotate(&scene.nodes(), node, &json!({legacy(&format!("nodeState_{skyhook}")): state.to_string()}))
            .ok();
        let operation = json!([{"op": "add", "path": format!("/status/nodeState/{node}"), "value": state}]);
        scene.skyhooks().subresource("status").json_patch(skyhook, &operation).ok();
    }
}

fn edit_package(scene: &Scene, skyhook: &str, package: &str, change: &Value) {
    scene.skyhooks().merge(skyhook, &json!({"spec": {"packages": {package: change}}})).ok();
}

fn roll_back(scene: &Scene) {
    scene.start_operator(OLD);
    eventually("every NodeWright is parked", || SKYHOOKS.iter().all(|name| scene.is_parked(name)));
}

#[test]
fn work_done_during_a_rollback_is_not_repeated() {
    let scene = Scene::new(&settled());
    let _reconciler = scene.migrate();
    let long_ago = "2020-01-01T00:00:00Z";
    annotate(&scene.nodewrights(), "tuning", &json!({LEGACY_MIGRATED_AT: long_ago})).ok();
    annotate(&scene.nodewrights(), "gpu-stack", &json!({PAUSE: "true"})).ok();
    roll_back(&scene);

    edit_package(&scene, "tuning", "sysctl", &json!({"version": "1.5.0"}));
    old_operator_finishes(&scene, "tuning", &["cpu-01", "gpu-01", GPU_02], &[("sysctl", "1.5.0")]);
    annotate(&scene.skyhooks(), "tuning-gpu", &json!({LEGACY_PAUSE: "true"})).ok();
    annotate(&scene.skyhooks(), "ssh-hardening", &json!({LEGACY_PAUSE: null})).ok();
    eventually("the overtaken copy is withdrawn", || {
        annotation(&scene.nodes().get("gpu-01"), &current("version_tuning")).is_none()
    });
    assert!(annotation(&scene.nodes().get("gpu-01"), &current("nodeState_tuning-gpu")).is_some());

    scene.stop_operator();
    scene.await_released(&SKYHOOKS);
    let tuning = scene.nodewrights().get("tuning");
    assert_eq!(tuning["spec"]["packages"]["sysctl"]["version"], "1.5.0");
    assert_ne!(annotation(&tuning, LEGACY_MIGRATED_AT), Some(long_ago));
    let paused: Vec<_> = SKYHOOKS
        .into_iter()
        .filter(|name| annotation(&scene.nodewrights().get(name), PAUSE) == Some("true"))
        .collect();
    assert_eq!(paused, ["gpu-stack", "tuning-gpu"]);
    scene.assert_nothing_would_run_again();
}

#[test]
fn an_uninstall_and_a_downgrade_during_a_rollback_arrive_as_one_update() {
    let scene = Scene::new(&settled());
    let _reconciler = scene.migrate();
    let downgrade = json!({"spec": {"packages": {"container-runtime": {"version": "1.9.0"}}}});
    assert!(scene.nodewrights().merge("gpu-stack", &downgrade).refused().contains("container-runtime"));
    roll_back(&scene);

    let nodes = ["gpu-01", GPU_02];
    edit_package(&scene, "gpu-stack", "container-runtime", &json!({"uninstall": {"apply": true}}));
    old_operator_finishes(&scene, "gpu-stack", &nodes, &[("kernel-params", "1.2.0")]);
    edit_package(&scene, "gpu-stack", "container-runtime", &json!({"version": "1.9.0"}));
    edit_package(&scene, "gpu-stack", "container-runtime", &json!({"uninstall": {"apply": false}}));
    old_operator_finishes(
        &scene,
        "gpu-stack",
        &nodes,
        &[("container-runtime", "1.9.0"), ("kernel-params", "1.2.0")],
    );

    scene.stop_operator();
    scene.await_released(&SKYHOOKS);
    let (source, target) = (scene.skyhooks().get("gpu-stack"), scene.nodewrights().get("gpu-stack"));
    assert_eq!(target["spec"]["packages"], source["spec"]["packages"]);
    assert_eq!(target["status"]["nodeState"], source["status"]["nodeState"]);
    scene.assert_nothing_would_run_again();
}

#[test]
fn a_rollback_while_the_reconciler_was_down_is_caught_up_with() {
    let scene = Scene::new(&settled());
    scene.migrate().terminate();
    scene.start_operator(OLD);
    edit_package(&scene, "tuning-gpu", "sysctl", &json!({"version": "1.5.0"}));
    old_operator_finishes(&scene, "tuning-gpu", &["gpu-01"], &[("sysctl", "1.5.0")]);
    scene.stop_operator();

    let _reconciler = scene.reconcile();
    scene.told("tuning-gpu", "Parked");
    scene.await_released(&SKYHOOKS);
    scene.assert_nothing_would_run_again();
}

#[test]
fn edits_on_both_sides_keep_the_nodewright_parked_and_unchanged() {
    let scene = Scene::new(&settled());
    let _reconciler = scene.migrate();
    scene.nodewrights().merge("tuning", &json!({"spec": {"priority": 7}})).ok();
    roll_back(&scene);
    scene.skyhooks().merge("tuning", &json!({"spec": {"priority": 8}})).ok();
    scene.stop_operator();
    assert!(scene.told("tuning", "Conflict").contains(MIRRORED_FROM));
    assert!(scene.is_parked("tuning"));

    annotate(&scene.nodewrights(), "tuning", &json!({MIRRORED_FROM: null})).ok();
    scene.await_released(&SKYHOOKS);
    assert_eq!(scene.nodewrights().get("tuning")["spec"]["priority"], 7);
}
