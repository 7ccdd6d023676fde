//! Trust bundles, their archive, and the pods that pin them.

use std::fs;

use gatewright_testkit::{eventually, gatewright, scratch};
use serde_json::{Value, json};

use super::{items, name, objects, read, settled, text};

const COPY: &str = "nvcf-transport-trust-bundle";
const PIN_A: &str = "sha256:249f759f01163427b206f52abc17c6cb30f9eb1f2833fff09c99c76092686b44";
const PIN_B: &str = "sha256:f548dde2da5cc4523654607d30eb7b2e1be5f761704a29afcd6d41087b82ae66";
const PIN_AB: &str = "sha256:7198d8bc74fd6ececa9ad699c8f8b7ce1d35280f774353e359dfc17c2e483023";

fn stored(namespace: &str, wanted: &str) -> Value {
    let mut all = objects("trust").into_iter();
    all.find(|object| object["metadata"]["namespace"] == namespace && name(object) == wanted).unwrap()
}

#[test]
fn trust_status_reads_the_record_and_every_pin() {
    let report = settled().cluster.report(&["trust", "status"]);
    assert_eq!(report["configured"], PIN_B);
    let rows = items(&report["groups"]).iter().flat_map(|group| {
        let row =
            |pod: &Value| json!([pod["name"], group["state"], group["fingerprint"], pod["injectedByNvca"]]);
        items(&group["pods"]).iter().map(row)
    });
    assert_eq!(
        rows.collect::<Value>(),
        json!([
            ["borrowed-installer", "current", PIN_B, false],
            ["second-root", "current", PIN_B, false],
            ["first-root", "stale", PIN_A, false],
            ["both-roots", "stale", PIN_AB, false],
            ["opted-out", "opted-out", null, false],
        ])
    );
}

#[test]
fn the_only_copy_of_an_earlier_bundle_is_restored_from_the_archive() {
    let cluster = &settled().cluster;
    // No reconciler is running, so none can remember the bundle.
    cluster.config_maps("tenant-b").delete(COPY).ok();
    let reconciler = cluster.reconcile();
    let restored = eventually("the copy is back", || cluster.config_maps("tenant-b").find(COPY));
    assert_eq!(restored["data"], stored("tenant-b", COPY)["data"]);
    assert_eq!(cluster.config_maps("tenant-a").get(COPY)["data"], stored("tenant-a", COPY)["data"]);
    for bundle in ["current", "stale"] {
        assert_eq!(reconciler.metric(&format!(r#"gatewright_trust_pods{{bundle="{bundle}"}}"#)), Some(2.0));
    }
}

#[test]
fn the_installer_of_a_stored_pod_runs_again() {
    let spec = &stored("tenant-a", "first-root")["spec"];
    let (installer, item) = (&spec["initContainers"][1], &spec["volumes"][0]["configMap"]["items"][0]);
    let root = scratch();
    fs::create_dir_all(root.path().join("nvcf/trust")).unwrap();
    let bundle = &stored("tenant-a", COPY)["data"][text(&item["key"])];
    fs::write(root.path().join("nvcf/trust").join(text(&item["path"])), text(bundle)).unwrap();

    // Absolute paths become relative to the scratch folder.
    let words = items(&installer["command"])[1..].iter().chain(items(&installer["args"]));
    let words: Vec<&str> = words.map(|word| text(word).trim_start_matches('/')).collect();
    gatewright(&words).current_dir(root.path()).run().ok();
    let merged = fs::read_to_string(root.path().join("merged-certs/ca-certificates.crt")).unwrap();
    assert_eq!(merged, read("trust/root-a.pem"));
}
