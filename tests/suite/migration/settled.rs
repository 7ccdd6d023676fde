//! A cluster at rest, from the first write to the prune.

use gatewright_api::keys::{DISABLE, LEGACY_MIGRATED_AT, MIRRORED_FROM, MIRRORED_GENERATION, PAUSE};
use gatewright_api::{Group, Kind};
use gatewright_testkit::eventually;
use serde_json::{Value, json};

use super::scene::{Scene, operator_pod};
use super::snapshot::{
    GPU_02, SKYHOOKS, after_a_config_edit, annotation, current, done, find, keys, label, legacy, name,
    settled,
};

fn assert_node_was_copied(before: &Value, after: &Value) {
    assert_eq!(after["spec"], before["spec"]);
    for map in ["labels", "annotations"] {
        for (key, value) in before["metadata"][map].as_object().unwrap() {
            assert_eq!(&after["metadata"][map][key], value, "{key} is kept");
            if let Some(key) = key.strip_prefix(Group::Legacy.prefix()) {
                let expected = if key == "test-node" { &Value::Null } else { value };
                assert_eq!(&after["metadata"][map][current(key)], expected, "the twin of {key}");
            }
        }
    }
    let conditions = after["status"]["conditions"].as_array().unwrap();
    for condition in before["status"]["conditions"].as_array().unwrap() {
        let mut counterpart = condition.clone();
        counterpart["type"] = counterpart["type"]
            .as_str()
            .unwrap()
            .replace(Group::Legacy.prefix(), Group::Current.prefix())
            .into();
        assert!(conditions.contains(condition) && conditions.contains(&counterpart), "{condition}");
    }
}

#[test]
fn a_settled_cluster_is_migrated_and_a_second_pass_writes_nothing() {
    let scene = Scene::new(&settled());
    let (nodes, sources) = (scene.nodes().list(), scene.skyhooks().list());
    let reconciler = scene.migrate();

    for (before, after) in nodes.iter().zip(scene.nodes().list()) {
        assert_node_was_copied(before, &after);
    }
    assert_eq!(scene.nodes().get("control-01"), nodes[0]);
    assert_eq!(scene.skyhooks().list(), sources);
    for (source, mut target) in sources.iter().zip(scene.nodewrights().list()) {
        target["spec"].as_object_mut().unwrap().remove("runtimeRequiredCordonAfter");
        assert_eq!(target["spec"], source["spec"]);
        assert_eq!(annotation(&target, MIRRORED_FROM), Some(name(source)));
        assert_eq!(annotation(&target, MIRRORED_GENERATION), Some("2"));
        assert_eq!(annotation(&target, PAUSE), annotation(source, &legacy("pause")));
        assert_eq!(annotation(&target, DISABLE), annotation(source, &legacy("disable")));
        for field in ["nodeState", "nodeBootIds", "compartmentStatuses", "nodeOrderOffset"] {
            assert_eq!(target["status"][field], source["status"][field], "{field}");
        }
    }
    let [policy, legacy_policy] =
        [Kind::Policy, Kind::LegacyPolicy].map(|kind| scene.kind(kind).get("gpu-rollout"));
    assert_eq!(policy["spec"], legacy_policy["spec"]);
    scene.assert_nothing_would_run_again();
    eventually("the metrics count the releases", || {
        reconciler.metric(r#"gatewright_migration_objects{state="Migrated"}"#) == Some(6.0)
    });
    assert_eq!(reconciler.metric(r#"gatewright_migration_mode{mode="Ours"}"#), Some(1.0));
    scene.told("tuning", "Released");
    reconciler.terminate();

    let versions = scene.versions();
    scene.forget_events();
    let reconciler = scene.reconcile();
    assert!(scene.told("gpu-03", "LegacyTaint").contains("never lifts it"));
    assert_eq!(reconciler.metric("gatewright_writes_total").unwrap_or_default().to_string(), "0");
    assert_eq!(scene.versions(), versions);
}

#[test]
fn deleting_the_skyhooks_loses_no_config_map_and_each_prune_takes_only_its_own_keys() {
    let scene = Scene::new(&settled());
    let mut orphaned_pod = operator_pod("skyhook", "finished");
    orphaned_pod["metadata"] =
        json!({"name": "finished", "namespace": "skyhook", "labels": {legacy("name"): "tuning"}});
    orphaned_pod["status"] = json!({"phase": "Succeeded"});
    scene.load_snapshot(&[orphaned_pod]);
    let config_maps = scene.config_maps("skyhook");
    let before = config_maps.list();
    let reconciler = scene.reconcile_with(&["--legacy-cleanup-delay", "0s"]);
    scene.await_released(&SKYHOOKS);
    let migrated = scene.nodes().get("gpu-01");

    scene.skyhooks().delete("tuning").ok();
    eventually("tuning is pruned", || {
        annotation(&scene.nodes().get("gpu-01"), &legacy("nodeState_tuning")).is_none()
    });
    let left = keys(&scene.nodes().get("gpu-01"));
    let mut gone = keys(&migrated);
    gone.retain(|key| !left.contains(key));
    gone.sort();
    let legacy_keys = [
        "nodeState_tuning",
        "status_tuning",
        "status_tuning",
        "tuning/Erroring",
        "tuning/NotReady",
        "version_tuning",
    ];
    assert_eq!(gone[0], "gatewright.dev/adopted_tuning");
    assert_eq!(gone[1..], legacy_keys.map(legacy));

    // It shows when the garbage collector has dealt with the last Skyhook.
    let owners = &before.iter().find(|it| name(it) == "tuning-gpu-sysctl-1.1.0").unwrap()["metadata"]["ownerReferences"];
    config_maps.create(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "unlabelled", "ownerReferences": owners}})).ok();
    scene.skyhooks().delete_all().ok();
    eventually("all is pruned", || {
        reconciler.metric(r#"gatewright_migration_objects{state="Done"}"#) == Some(5.0)
    });
    eventually("the garbage collector has run", || config_maps.find("unlabelled").is_none());

    let after = config_maps.list();
    assert_eq!((after.len(), scene.pods("skyhook").names().len()), (13, 0));
    for (before, after) in before.iter().zip(&after) {
        assert_eq!(
            (&after["metadata"]["uid"], &after["data"]),
            (&before["metadata"]["uid"], &before["data"])
        );
        let (key, owner) = before["metadata"]["labels"].as_object().unwrap().iter().next().unwrap();
        assert_eq!(
            after["metadata"]["labels"],
            json!({key.replace("skyhook.nvidia", "nodewright.nvidia"): owner})
        );
        let uid = &scene.nodewrights().get(owner.as_str().unwrap())["metadata"]["uid"];
        let owner = json!({"apiVersion": Group::Current.api_version(), "kind": "NodeWright", "name": owner, "uid": uid,
            "controller": true, "blockOwnerDeletion": true});
        assert_eq!(after["metadata"]["ownerReferences"], json!([owner]));
    }
    let mut left = keys(&scene.nodes().get("gpu-01"));
    left.retain(|key| key.starts_with(Group::Legacy.prefix()));
    assert_eq!(left, ["test-node", "autoTaint_skyhook.nvidia.com"].map(legacy));
    scene.stage.installation.assert_nothing_forbidden();
}

#[test]
fn a_package_that_is_done_only_by_the_status_does_not_reboot() {
    let scene = Scene::new(&after_a_config_edit());
    let _reconciler = scene.migrate();
    let (mut target, nodes) = (scene.nodewrights().get("gpu-stack"), scene.nodes().list());
    assert_eq!(target["status"]["configUpdates"], json!({"kernel-params": ["notes.txt"]}));
    assert!(done(Group::Current, &target, &nodes).contains(&format!("kernel-params on {GPU_02}")));
    scene.assert_nothing_would_run_again();
    target["status"] = Value::Null;
    assert!(!done(Group::Current, &target, &nodes).contains(&format!("kernel-params on {GPU_02}")));
}

#[test]
fn a_target_does_not_look_like_a_leftover_to_argo_cd_but_helm_can_adopt_it() {
    let mut objects = settled();
    let metadata = &mut find(&mut objects, "Skyhook", "tuning")["metadata"];
    metadata["labels"] = json!({"app.kubernetes.io/instance": "fleet", "argocd.argoproj.io/instance": "fleet",
        "app.kubernetes.io/managed-by": "Helm", legacy("team"): "platform"});
    metadata["annotations"]["argocd.argoproj.io/tracking-id"] =
        "fleet:skyhook.nvidia.com/Skyhook:/tuning".into();
    metadata["annotations"]["meta.helm.sh/release-name"] = "fleet".into();
    let scene = Scene::new(&objects);
    let _reconciler = scene.migrate();

    let target = scene.nodewrights().get("tuning");
    assert_eq!(
        target["metadata"]["labels"],
        json!({"app.kubernetes.io/managed-by": "Helm", current("team"): "platform"})
    );
    let annotations: Vec<_> = target["metadata"]["annotations"].as_object().unwrap().keys().collect();
    let ours = [
        "gatewright.dev/mirrored-spec",
        "meta.helm.sh/release-name",
        LEGACY_MIGRATED_AT,
        MIRRORED_FROM,
        MIRRORED_GENERATION,
        &current("version"),
    ];
    assert_eq!(annotations, ours);
    assert_eq!(target["metadata"]["finalizers"], Value::Null);
}

#[test]
fn a_node_with_only_ignore_stays_ignored_and_a_reset_is_not_undone() {
    let mut objects = settled();
    find(&mut objects, "Node", "control-01")["metadata"]["labels"][legacy("ignore")] = "true".into();
    let scene = Scene::new(&objects);
    let reconciler = scene.migrate();
    assert_eq!(label(&scene.nodes().get("control-01"), &current("ignore")), Some("true"));
    reconciler.terminate();

    scene.nodes().merge("control-01", &json!({"metadata": {"labels": {current("ignore"): null}}})).ok();
    let reset = json!({current("nodeState_tuning"): null, current("version_tuning"): null, current("status_tuning"): null});
    scene.nodes().merge("gpu-01", &json!({"metadata": {"annotations": reset}})).ok();
    let nodes = scene.nodes().list();
    // Another object's migration must revive neither.
    let spec = &find(&mut objects, "Skyhook", "tuning")["spec"];
    scene.create(&json!({"apiVersion": Group::Legacy.api_version(), "kind": "Skyhook", "metadata": {"name": "late"}, "spec": spec})).ok();
    let _reconciler = scene.migrate();
    assert_eq!(scene.nodes().list(), nodes);
    assert!(!scene.is_parked("tuning"));
}

#[test]
fn a_dry_run_logs_the_whole_migration_without_values_and_writes_nothing() {
    let scene = Scene::new(&settled());
    let versions = scene.versions();
    let reconciler = scene.reconcile_with(&["--dry-run"]);
    reconciler.wait_for_log("LegacyTaint");
    let log = reconciler.log();
    for expected in ["nodeState_gpu-stack", "ownerReferences", "status.nodeBootIds", "legacy-migrated-at"] {
        assert!(log.contains(expected), "{expected} is not in\n{log}");
    }
    assert!(!log.contains("hugepages") && !log.contains("registry.example.com"), "{log}");
    assert_eq!(scene.versions(), versions);
    assert_eq!(scene.events().namespace("default").list(), [Value::Null; 0]);
}
