//! Crashes, rivals and stale caches.

use std::sync::atomic::Ordering::SeqCst;

use gatewright_api::keys::LEGACY_MIGRATED_AT;
use gatewright_api::{Group, Kind, crd};
use gatewright_testkit::{Cluster, Installation, Process, eventually};
use serde_json::{Value, json};

use super::gate::Gate;
use super::scene::{LATE, Scene, annotate};
use super::snapshot::{SKYHOOKS, after_a_config_edit, current, find, name, settled};

fn reconcile_through(scene: &Scene, gate: &Gate) -> Process {
    scene.reconcile_with(&[
        "--kubeconfig",
        gate.kubeconfig().to_str().unwrap(),
        "--legacy-cleanup-delay",
        "0s",
    ])
}

/// Every object, without what differs from one load of a snapshot to the next.
fn end_state(scene: &Scene) -> Vec<Value> {
    let resources = Kind::ALL
        .map(|kind| scene.kind(kind))
        .into_iter()
        .chain([scene.nodes(), scene.config_maps("skyhook")]);
    let mut objects: Vec<Value> = resources.flat_map(|resource| resource.list()).collect();
    for object in &mut objects {
        let volatile = json!({"uid": null, "resourceVersion": null, "creationTimestamp": null, "managedFields": null,
            "annotations": {LEGACY_MIGRATED_AT: null}});
        json_patch::merge(&mut object["metadata"], &volatile);
        object.pointer_mut("/metadata/ownerReferences/0/uid").map(Value::take);
        if object["kind"] == "NodeWright" {
            object.pointer_mut("/status/conditions/0/lastTransitionTime").map(Value::take);
        }
    }
    objects
}

/// Migrates, with one Skyhook deleted beforehand so that a finalizer and a prune are among the writes.
fn load(scene: &Scene) {
    scene.load(&after_a_config_edit());
    scene.skyhooks().delete("gpu-stack").ok();
}

#[test]
fn a_crash_after_each_write_in_turn_gives_the_same_end_state() {
    let scene = Scene::new(&[]);
    let gate = Gate::before(scene.stage.installation.reconciler_api());
    load(&scene);
    gate.controls.allowance.store(usize::MAX, SeqCst);
    let reconciler = reconcile_through(&scene, &gate);
    eventually("the deleted Skyhook is pruned", || {
        reconciler.metric(r#"gatewright_migration_objects{state="Done"}"#) == Some(1.0)
    });
    reconciler.kill();
    let expected = end_state(&scene);

    load(&scene);
    let mut crashes = 0;
    while end_state(&scene) != expected {
        let before = gate.writes();
        gate.controls.allowance.store(1, SeqCst);
        let reconciler = reconcile_through(&scene, &gate);
        eventually("the next write is made", || gate.writes() > before);
        reconciler.kill();
        scene.assert_nothing_would_run_again();
        crashes += 1;
        assert!(crashes < 100, "it never settles: {:#?}", gate.controls.answered);
    }
    assert!(crashes >= 46, "only {crashes} writes");
}

#[test]
fn of_two_replicas_only_the_leader_writes() {
    let scene = Scene::new(&settled());
    let gates = [(); 2].map(|()| Gate::before(scene.stage.installation.reconciler_api()));
    scene.drop_lease();
    let replicas = gates.each_ref().map(|gate| {
        gate.controls.allowance.store(usize::MAX, SeqCst);
        scene.stage.installation.reconciler().arg("--kubeconfig").arg(gate.kubeconfig()).spawn()
    });
    replicas.iter().for_each(Process::wait_ready);
    scene.await_released(&SKYHOOKS);
    let leader = usize::from(gates[1].writes() > 0);
    assert_eq!(gates[1 - leader].writes(), 0);

    replicas[leader].terminate();
    scene.skyhooks().delete("tuning").ok();
    eventually("the other replica takes over", || {
        gates[1 - leader].writes() > 0 && scene.skyhooks().find("tuning").is_none()
    });
}

#[test]
fn a_stale_node_cache_releases_nothing() {
    let scene = Scene::new(&settled());
    let gate = Gate::before(scene.stage.installation.reconciler_api());
    gate.controls.allowance.store(usize::MAX, SeqCst);
    scene.start_operator(LATE);
    let _reconciler = reconcile_through(&scene, &gate);
    for name in SKYHOOKS {
        scene.told(name, "AwaitingOperator");
    }

    gate.controls.silenced.set("nodes").unwrap();
    annotate(&scene.nodes(), "gpu-01", &json!({current("nodeState_tuning"): null})).ok();
    scene.stop_operator();
    assert!(scene.told("tuning", "WouldRunAgain").ends_with("sysctl on gpu-01."));
    assert!(scene.nodewrights().list().iter().all(|target| scene.is_parked(name(target))));
}

#[test]
fn a_stale_skyhook_cache_prunes_nothing() {
    let mut objects = settled();
    let scene = Scene::new(&objects);
    let gate = Gate::before(scene.stage.installation.reconciler_api());
    gate.controls.allowance.store(usize::MAX, SeqCst);
    let reconciler = scene.reconcile_with(&["--kubeconfig", gate.kubeconfig().to_str().unwrap()]);
    scene.await_released(&SKYHOOKS);
    scene.skyhooks().delete("tuning").ok();
    let cached = r#"gatewright_cache_objects{cache="migration-skyhooks"}"#;
    eventually("the cache has seen the Skyhook go", || reconciler.metric(cached) == Some(4.0));

    gate.controls.silenced.set("skyhooks").unwrap();
    let nodes = scene.nodes().list();
    scene.create(find(&mut objects, "Skyhook", "tuning")).ok();
    annotate(&scene.nodewrights(), "tuning", &json!({LEGACY_MIGRATED_AT: "2020-01-01T00:00:00Z"})).ok();
    scene.told("tuning", "Synced");
    assert_eq!(reconciler.metric(cached), Some(4.0));
    assert_eq!(scene.nodes().list(), nodes);
}

#[test]
fn an_unreadable_skyhook_stops_the_migration_and_shows_in_its_metrics() {
    let cluster = Cluster::start();
    cluster.install_crds(Group::Current);
    let mut definitions = crd::for_group(Group::Legacy);
    for definition in &mut definitions {
        definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
            json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    }
    cluster.apply_crds(&definitions);
    let odd =
        json!({"apiVersion": Group::Legacy.api_version(), "kind": "Skyhook", "metadata": {"name": "odd"}});
    cluster.create(&odd).ok();
    cluster.kind(Kind::Skyhook).subresource("status").merge("odd", &json!({"status": "no object"})).ok();

    let reconciler = Installation::new(&cluster, &json!({})).reconciler().spawn();
    assert!(reconciler.wait_for_log("ObjectUnreadable").contains("odd"));
    assert_eq!(reconciler.metric("gatewright_migration_needs_attention"), Some(1.0));
    assert_eq!(reconciler.metric(r#"gatewright_migration_mode{mode="Ours"}"#), Some(1.0));
    assert!(reconciler.metric(r#"gatewright_plan_errors_total{controller="migration"}"#) >= Some(1.0));
    assert_eq!(cluster.kind(Kind::NodeWright).names(), [""; 0]);
}
