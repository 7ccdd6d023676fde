//! Sources and targets that are edited, deleted or were migrated by someone else.

use gatewright_api::keys::{LEGACY_MIGRATED_AT, MIRRORED_FROM, MIRRORED_GENERATION};
use gatewright_api::{Group, Kind};
use gatewright_testkit::eventually;
use serde_json::{Value, json};

use super::scene::{Scene, annotate};
use super::snapshot::{
    SKYHOOKS, after_a_config_edit, annotation, as_nodewright, current, find, finished, keys, legacy, name,
    settled,
};

/// The objects, with the targets that upstream's mirror makes of them.
fn with_upstreams_targets(mut objects: Vec<Value>) -> Vec<Value> {
    let mut policy = find(&mut objects, "DeploymentPolicy", "gpu-rollout").clone();
    policy["apiVersion"] = Group::Current.api_version().into();
    policy["metadata"]["annotations"] = json!({MIRRORED_FROM: "gpu-rollout", MIRRORED_GENERATION: "1"});
    objects.push(policy);
    for name in SKYHOOKS {
        let target = as_nodewright(
            find(&mut objects, "Skyhook", name),
            &json!({MIRRORED_FROM: name, MIRRORED_GENERATION: "2"}),
        );
        objects.push(target);
    }
    objects
}

#[test]
fn a_source_from_a_stale_sync_never_overwrites_an_edited_target() {
    let mut objects = settled();
    let scene = Scene::new(&objects);
    let _reconciler = scene.migrate();
    scene.nodewrights().merge("tuning", &json!({"spec": {"priority": 7}})).ok();
    for name in ["tuning", "tuning-gpu"] {
        scene.skyhooks().delete(name).ok();
        eventually("the Skyhook goes", || scene.skyhooks().find(name).is_none());
        let mut spec = find(&mut objects, "Skyhook", name)["spec"].take();
        spec["priority"] = 8.into();
        scene.create(&json!({"apiVersion": Group::Legacy.api_version(), "kind": "Skyhook", "metadata": {"name": name}, "spec": spec})).ok();
    }
    scene.told("tuning", "Conflict");
    scene.told("tuning-gpu", "Synced");
    let priorities =
        ["tuning", "tuning-gpu"].map(|name| scene.nodewrights().get(name)["spec"]["priority"].take());
    assert_eq!(priorities, [7, 8]);
}

#[test]
fn a_server_side_apply_becomes_the_sole_owner_of_what_was_migrated() {
    let scene = Scene::new(&settled());
    let _reconciler = scene.migrate();
    scene.told("gpu-rollout", "HandedOver");
    let apply = |manifest: &Value| {
        scene.kubectl(&["apply", "--server-side", "--filename", "-"]).stdin(manifest.to_string()).run().ok();
    };
    let adopt = |kind: Kind, name: &str| {
        let manifest = json!({"apiVersion": Group::Current.api_version(), "kind": kind.name(),
            "metadata": {"name": name}, "spec": scene.kind(kind).get(name)["spec"]});
        apply(&manifest);
        manifest
    };
    let mut policy = adopt(Kind::Policy, "gpu-rollout");
    policy["spec"]["default"]["budget"] = json!({"count": 77});
    apply(&policy);

    let mut manifest = adopt(Kind::NodeWright, "gpu-stack");
    manifest["spec"]["priority"] = 77.into();
    let packages = manifest["spec"]["packages"].as_object_mut().unwrap().values_mut();
    assert_ne!(packages.filter_map(|package| package.as_object_mut()?.remove("interrupt")).count(), 0);
    apply(&manifest);
    assert_eq!(scene.nodewrights().get("gpu-stack")["spec"], manifest["spec"]);
}

#[test]
fn a_deleted_target_comes_back_and_stays_parked_if_anything_would_run_again() {
    let scene = Scene::new(&after_a_config_edit());
    let _reconciler = scene.migrate();
    let deleted = scene.nodewrights().get("gpu-stack");
    scene.nodewrights().delete("gpu-stack").ok();
    scene.await_released(&["gpu-stack"]);
    assert_ne!(scene.nodewrights().get("gpu-stack")["metadata"]["uid"], deleted["metadata"]["uid"]);
    scene.assert_nothing_would_run_again();

    // The deleted target had moved on to a version that its source does not know.
    annotate(
        &scene.nodes(),
        "gpu-01",
        &json!({current("nodeState_tuning"): finished(&[("sysctl", "2.0.0")]).to_string()}),
    )
    .ok();
    scene.nodewrights().delete("tuning").ok();
    let message = scene.told("tuning", "WouldRunAgain");
    assert!(message.ends_with("sysctl on gpu-01."), "{message}");
    assert!(scene.is_parked("tuning"));
    scene.follow(&message);
    assert!(!scene.is_parked("tuning"));
}

#[test]
fn a_terminating_source_is_migrated_once_and_never_brings_a_target_back() {
    let mut objects = after_a_config_edit();
    find(&mut objects, "Skyhook", "tuning")["metadata"]["finalizers"] =
        json!(["example.com/other", legacy("skyhook")]);
    let scene = Scene::new(&objects);
    scene.skyhooks().delete("gpu-stack").ok();
    scene.skyhooks().delete("tuning").ok();
    let reconciler = scene.migrate();
    eventually("the Skyhook goes", || scene.skyhooks().find("gpu-stack").is_none());
    eventually("only our finalizer goes", || {
        scene.skyhooks().get("tuning")["metadata"]["finalizers"] == json!(["example.com/other"])
    });
    assert_eq!(
        scene.nodewrights().get("gpu-stack")["status"]["configUpdates"],
        json!({"kernel-params": ["notes.txt"]})
    );
    assert_eq!(scene.config_maps("skyhook").names().len(), 13);
    reconciler.terminate();

    scene.skyhooks().delete("tuning-gpu").ok();
    scene.nodewrights().delete("tuning-gpu").ok();
    let _reconciler = scene.reconcile();
    eventually("the Skyhook goes", || scene.skyhooks().find("tuning-gpu").is_none());
    assert_eq!(scene.nodewrights().find("tuning-gpu"), None);
}

#[test]
fn the_prune_waits_for_the_window_and_reaches_unselected_nodes_and_lost_names() {
    let mut objects = settled();
    let annotations = &mut find(&mut objects, "Node", "control-01")["metadata"]["annotations"];
    for key in ["nodeState_tuning", "nodeState_long-gone"] {
        annotations[legacy(key)] = finished(&[("sysctl", "1.0.0")]).to_string().into();
    }
    let scene = Scene::new(&objects);
    let _reconciler = scene.migrate();
    let long_ago = json!({LEGACY_MIGRATED_AT: "2020-01-01T00:00:00Z"});
    annotate(&scene.nodewrights(), "gpu-stack", &long_ago).ok();
    let nodes = scene.nodes().list();
    scene.skyhooks().delete("tuning").ok();
    eventually("the Skyhook goes", || scene.skyhooks().find("tuning").is_none());
    annotate(&scene.nodewrights(), "tuning", &json!({LEGACY_MIGRATED_AT: "yesterday"})).ok();
    scene.told("tuning", "WindowStarted");
    assert_eq!(scene.nodes().list(), nodes, "one window is open, and the other name still has its Skyhook");

    for name in SKYHOOKS {
        annotate(&scene.nodewrights(), name, &long_ago).ok();
    }
    eventually("both names are pruned", || {
        !keys(&scene.nodes().get("control-01")).iter().any(|key| key.starts_with(Group::Legacy.prefix()))
    });
    let node = scene.nodes().get("control-01");
    assert!(
        annotation(&node, &current("nodeState_tuning"))
            .and(annotation(&node, &current("nodeState_long-gone")))
            .is_some()
    );
    assert!(annotation(&scene.nodes().get("gpu-01"), &legacy("nodeState_gpu-stack")).is_some());
}

#[test]
fn a_cluster_that_upstreams_bridge_migrated_is_only_cleaned_up() {
    let mut objects = with_upstreams_targets(settled());
    for node in objects.iter_mut().filter(|object| object["kind"] == "Node" && name(object) != "cpu-01") {
        let annotations = node["metadata"]["annotations"].as_object_mut().unwrap();
        let twins: Vec<_> = annotations
            .iter()
            .map(|(key, value)| (key.replace("skyhook.nvidia.com/", "nodewright.nvidia.com/"), value.clone()))
            .collect();
        annotations.extend(twins);
    }
    for name in SKYHOOKS {
        find(&mut objects, "NodeWright", name)["status"] = json!({"status": "complete"});
    }
    let scene = Scene::new(&objects);
    let (nodes, target) = (scene.nodes().list(), scene.nodewrights().get("tuning"));
    let reconciler = scene.migrate();
    assert_eq!(scene.nodes().list(), nodes);
    assert_eq!(scene.nodewrights().get("tuning")["status"], target["status"]);
    assert!(!reconciler.log().contains("Parked"));

    annotate(&scene.nodewrights(), "tuning", &json!({LEGACY_MIGRATED_AT: "2020-01-01T00:00:00Z"})).ok();
    scene.skyhooks().delete("tuning").ok();
    let message = scene.told("tuning", "StateLeft");
    assert!(message.contains("kept on cpu-01."), "{message}");
    assert_eq!(annotation(&scene.nodes().get("gpu-01"), &legacy("nodeState_tuning")), None);
    assert_eq!(scene.config_maps("skyhook").names().len(), 13);

    scene.follow(&message);
    scene.told("tuning", "Released");
    let node = scene.nodes().get("cpu-01");
    assert_eq!(
        annotation(&node, &current("nodeState_tuning")).unwrap(),
        annotation(&node, &legacy("nodeState_tuning")).unwrap()
    );
}

#[test]
fn targets_that_upstreams_bridge_left_without_state_are_parked_and_filled() {
    let scene = Scene::new(&with_upstreams_targets(after_a_config_edit()));
    let _reconciler = scene.migrate();
    scene.told("gpu-stack", "Parked");
    scene.assert_nothing_would_run_again();
}
