//! A migration that was left half done, and a finished one.

use std::collections::BTreeSet;

use gatewright_api::Kind;
use gatewright_testkit::{Resource, eventually};
use serde_json::{Value, json};

use super::{Upgraded, certificate, items, name, objects, settled, text};

const PAUSE: &str = "nodewright.nvidia.com/pause";
const DISABLE: &str = "nodewright.nvidia.com/disable";

/// The step of each Skyhook, NodeWright and policy in `gatewright status`.
fn steps(cluster: &Upgraded) -> Value {
    let status = cluster.report(&["status"]);
    let objects = items(&status["objects"]).iter().filter(|object| object["kind"] != "Node");
    objects.map(|object| (text(&object["name"]), object["step"].clone())).collect()
}

#[track_caller]
fn wait_for_step(cluster: &Upgraded, object: &str, step: &str) {
    eventually(&format!("{object} is {step}"), || {
        let steps = steps(cluster);
        if steps[object] == step { Ok(()) } else { Err(steps) }
    });
}

fn annotation(objects: &Resource, object: &str, key: &str) -> Value {
    objects.get(object)["metadata"]["annotations"][key].take()
}

fn annotations(key: &str, value: &str) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}

#[test]
fn a_half_done_migration_finishes_without_repeating_a_step() {
    let stored = [objects("migration-half-done"), vec![certificate::secret()]].concat();
    let cluster = Upgraded::new(&stored, &json!({}), &["migration"]);
    let nodewrights = cluster.kind(Kind::NodeWright);
    assert_eq!(
        steps(&cluster),
        json!({
            "burn-in": "Verified", "gpu-stack": "Verified", "ssh-hardening": "Verified",
            "tuning": "CopyingState", "tuning-gpu": "CarryingOver", "gpu-rollout": "Migrated",
        })
    );
    let unpaused = nodewrights.dry_run().merge("gpu-stack", &annotations(PAUSE, "false")).refused();
    assert!(unpaused.contains("[migration-early-unpause]"), "{unpaused}");

    let reconciler = cluster.reconcile();
    for skyhook in cluster.kind(Kind::Skyhook).names() {
        wait_for_step(&cluster, &skyhook, "Migrated");
    }
    cluster.wait_until_idle(&reconciler);
    assert_eq!(
        cluster.writes().iter().map(String::as_str).collect::<BTreeSet<_>>(),
        BTreeSet::from([
            "patch nodes cpu-01",
            "patch nodes/status cpu-01",
            "create nodewrights tuning",
            "patch nodewrights/status tuning",
            "patch nodewrights/status tuning-gpu",
            "patch configmaps tuning-cpu-01-metadata-7b15ba3f",
            "patch configmaps tuning-sysctl-1.0.0",
            "patch configmaps tuning-gpu-sysctl-1.1.0",
            // The releases.
            "patch nodewrights burn-in",
            "patch nodewrights gpu-stack",
            "patch nodewrights ssh-hardening",
            "patch nodewrights tuning",
            "patch nodewrights tuning-gpu",
        ])
    );

    // It ends as it did in 0.1.0. The other two were changed after that release.
    let finished = objects("migration-finished");
    for target in ["burn-in", "gpu-stack", "ssh-hardening"] {
        let stored = finished.iter().find(|it| it["kind"] == "NodeWright" && name(it) == target).unwrap();
        let [released, stored] = [&nodewrights.get(target), stored].map(|object| {
            let mut annotations = object["metadata"]["annotations"].clone();
            let has_window = annotations["nodewright.nvidia.com/legacy-migrated-at"].take().is_string();
            json!([annotations, has_window, object["spec"], object["status"]])
        });
        assert_eq!(released, stored);
    }
    assert_eq!(annotation(&nodewrights, "ssh-hardening", PAUSE), "true");
    assert_eq!(annotation(&nodewrights, "burn-in", DISABLE), "true");

    // This conflicts unless the fields that 0.1.0 owned were given up.
    let mut manifest = json!({
        "apiVersion": "nodewright.nvidia.com/v1alpha1", "kind": "NodeWright", "metadata": {"name": "gpu-stack"},
        "spec": nodewrights.get("gpu-stack")["spec"],
    });
    manifest["spec"]["priority"] = 11.into();
    cluster.kubectl(&["apply", "--server-side", "--filename=-"]).stdin(manifest.to_string()).run().ok();
    cluster.installation.assert_nothing_forbidden();
}

#[test]
fn a_finished_migration_keeps_its_window_and_tells_which_side_was_edited() {
    let cluster = &settled().cluster;
    assert_eq!(
        steps(cluster),
        json!({
            "burn-in": "Migrated", "gpu-stack": "Migrated", "ssh-hardening": "Migrated",
            "tuning": "Migrated", "tuning-gpu": "Done", "gpu-rollout": "Migrated",
        })
    );
    let status = cluster.report(&["status"]);
    assert_eq!(status["pendingWrites"], json!([]));
    let gpu_stack = items(&status["objects"]).iter().find(|object| object["name"] == "gpu-stack").unwrap();
    assert_eq!(gpu_stack["windowEnds"], "2027-01-05T16:30:41Z");

    let (skyhooks, nodewrights) = (cluster.kind(Kind::Skyhook), cluster.kind(Kind::NodeWright));
    let nodes = cluster.nodes();
    let state = |group: &str, skyhook: &str| format!("{group}.nvidia.com/nodeState_{skyhook}");
    let upgraded_state = annotation(&nodes, "cpu-01", &state("nodewright", "tuning"));

    // The edits come first, so that only the stored digests can tell which side has moved.
    let priority = json!({"spec": {"priority": 7}});
    skyhooks.merge("burn-in", &priority).ok();
    skyhooks.merge("tuning", &priority).ok();
    let budget = json!({"spec": {"default": {"budget": {"percent": 25}}}});
    cluster.kind(Kind::LegacyPolicy).merge("gpu-rollout", &budget).ok();
    let key = state("skyhook", "ssh-hardening");
    let rolled_back = text(&annotation(&nodes, "cpu-01", &key)).replace("0.3.0", "0.2.0");
    nodes.merge("cpu-01", &annotations(&key, &rolled_back)).ok();
    let _reconciler = cluster.reconcile();

    eventually("edits of the legacy side alone are taken over", || {
        let policy = cluster.kind(Kind::Policy).get("gpu-rollout");
        let seen = json!([
            nodewrights.get("burn-in")["spec"]["priority"],
            policy["spec"]["default"]["budget"]["percent"],
            annotation(&nodes, "cpu-01", &state("nodewright", "ssh-hardening")),
        ]);
        if seen == json!([7, 25, rolled_back]) { Ok(()) } else { Err(seen) }
    });
    // The fixture's NodeWright has an edit of its own.
    wait_for_step(cluster, "tuning", "Conflict");
    let spec = &nodewrights.get("tuning")["spec"];
    assert_eq!(json!([spec["priority"], spec["packages"]["sysctl"]["version"]]), json!([20, "1.0.1"]));

    // The prune takes legacy state only where the digest shows that it was copied.
    skyhooks.delete("tuning").ok();
    wait_for_step(cluster, "tuning", "Done");
    assert_eq!(annotation(&nodes, "cpu-01", &state("skyhook", "tuning")), Value::Null);
    assert_eq!(annotation(&nodes, "cpu-01", "gatewright.dev/adopted_tuning"), Value::Null);
    assert_eq!(annotation(&nodes, "cpu-01", &state("nodewright", "tuning")), upgraded_state);
}
