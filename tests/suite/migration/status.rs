//! `gatewright status` beside the reconciler. `without_crds` has it on a cluster with only the legacy group.

use gatewright_testkit::{Api, gatewright};
use serde_json::{Value, json};

use super::scene::Scene;
use super::snapshot::{GPU_02, after_a_config_edit};

pub fn status(identity: &Api) -> Value {
    serde_json::from_str(&identity.gatewright(&["status", "--output", "json"]).run().ok()).unwrap()
}

pub fn object<'a>(status: &'a Value, name: &str) -> &'a Value {
    status["objects"].as_array().unwrap().iter().find(|object| object["name"] == name).unwrap()
}

#[test]
fn status_foretells_the_reconcilers_writes_and_then_shows_the_window() {
    let scene = Scene::new(&after_a_config_edit());
    let before = status(&scene);
    let risk =
        before["atRisk"].as_array().unwrap().iter().find(|risk| risk["withoutStatus"] != json!([])).unwrap();
    let nodes = ["gpu-01", GPU_02];
    assert_eq!(
        risk,
        &json!({"skyhook": "gpu-stack", "package": "kernel-params", "interrupt": "reboot", "withoutNodeState": nodes, "withoutStatus": nodes})
    );

    let reconciler = scene.migrate();
    reconciler.terminate();
    let mut made = scene.writes_by(scene.stage.installation.reconciler_api());
    made.retain(|write| write.resource != "events");
    let foretold = before["pendingWrites"].as_array().unwrap();
    let mut made: Vec<_> = made.iter().rev().take(foretold.len()).map(|write| write.name.as_str()).collect();
    let mut foretold: Vec<_> = foretold.iter().map(|write| write["name"].as_str().unwrap()).collect();
    made.sort_unstable();
    foretold.sort_unstable();
    assert_eq!((made.len(), &made), (38, &foretold));

    let after = status(&scene);
    assert_eq!(after["pendingWrites"], json!([]));
    let tuning = object(&after, "tuning");
    assert_eq!(tuning["step"], "Migrated");
    let window_ends: jiff::Timestamp = tuning["windowEnds"].as_str().unwrap().parse().unwrap();
    assert_eq!(window_ends.duration_since(jiff::Timestamp::now()).as_hours(), 23);
}

#[test]
fn status_without_a_cluster_says_so() {
    let finished = gatewright(&["status", "--kubeconfig", "absent-kubeconfig"]).run();
    assert_eq!((finished.code, &*finished.stdout), (Some(2), ""));
    assert!(finished.stderr.contains("absent-kubeconfig"), "{}", finished.stderr);
}
