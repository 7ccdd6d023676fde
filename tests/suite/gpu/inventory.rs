//! Devices, states and cliques follow the nodes.

use gatewright_gpu::keys;
use gatewright_gpu::prerequisites::RULE_NAME;
use gatewright_testkit::gpus::{self, H100, NFD_API};
use gatewright_testkit::{cases, eventually, fixture, read_yaml};
use serde_json::{Value, json};

use super::site::{CLIQUE, Site, count, shared, wait_for_count, wait_for_plans};

const MIXED: &str = "mixed-01.dc1.example.com";
const GB200: &str = "gb200-r1-t01";
const COMPLETE: &str = "InventoryComplete";

fn load_example_nodes(site: &Site) {
    for file in ["cpu-only", "h100-8x", "gb200-clique", "mixed-bmc-nvswitch"] {
        for object in read_yaml(fixture(&format!("inventory/{file}.yaml"))) {
            site.create(&object).ok();
        }
    }
}

/// Returns once the example nodes are inventoried, and further passes have written nothing.
fn check_example_nodes(site: &Site) {
    load_example_nodes(site);
    let reconciler = site.reconcile(&json!({"resyncPeriod": "1s"}));
    for (node, devices) in [("h100-01", 8), (GB200, 4), (MIXED, 9)] {
        site.wait_for_devices(node, devices);
        site.wait_for_event(node, "GPUInventoryConditionChanged", "InventorySynced");
        wait_for_count(
            &reconciler,
            &format!("gatewright_gpu_devices{{node=\"{node}\"}}"),
            devices.try_into().ok(),
        );
    }
    site.wait_for_event(GB200, "GPUCliqueChanged", CLIQUE);
    site.wait_for_event(RULE_NAME, "NodeFeatureRuleApplied", "Created");

    let writes = count(&reconciler, "gatewright_writes_total");
    wait_for_plans(&reconciler, 8);
    assert_eq!(count(&reconciler, "gatewright_writes_total"), writes);
    assert_eq!(site.devices().list().len(), 21);
    assert_eq!(site.states().names(), [GB200, "h100-01", MIXED]);
    assert_eq!(
        ["cpu-01", "h100-01", MIXED, GB200].map(|node| site.clique(node)),
        [None, None, None, Some(CLIQUE.into())]
    );
    site.chart.assert_nothing_forbidden();
}

fn words(table: &str) -> Vec<String> {
    table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn the_example_nodes_are_inventoried_and_listed() {
    let site = shared();
    check_example_nodes(&site);

    let h100 = site.devices().get("h100-01-7-10de-2330");
    assert_eq!(h100["metadata"]["labels"], json!({keys::NODE: "h100-01", keys::DEVICE_INDEX: "7"}));
    let hardware = json!({
        "pci": {"vendor": "10de", "device": "2330", "class": "0302"},
        "product": "NVIDIA-H100-80GB-HBM3", "memoryMiB": 81559, "migCapable": true,
    });
    assert_eq!(
        h100["status"],
        json!({"nodeName": "h100-01", "index": 7, "managed": true, "approved": false, "hardware": hardware})
    );
    let detected = site.wait_for_event("h100-01-7-10de-2330", "GPUDeviceDetected", "GPU 7 (10de:2330)");
    assert_eq!(detected["involvedObject"]["uid"], h100["metadata"]["uid"]);
    assert!(
        site.devices_on(MIXED).iter().all(|device| device["status"]["hardware"].get("product").is_none())
    );
    let mixed = &site.states().get(MIXED)["status"];
    assert_eq!(mixed["driverVersion"], "570.148.08");
    assert_eq!(
        mixed["mig"]["types"],
        json!([{"name": "1g.10gb", "count": 7}, {"name": "3g.40gb", "count": 2}])
    );

    let columns = words(&site.kubectl(&["get", "gpunodestates", GB200]).run().ok());
    assert!(
        columns[1].starts_with(&format!("{GB200} 4 NVIDIA-GB200 580.173.02 True False {CLIQUE}")),
        "{columns:?}"
    );
    let gpus = |args: &[&str]| site.gatewright(&["gpus"]).args(args).run().ok();
    let expected = [
        "NODE MODEL GPUS MEMORY APPROVED CLIQUE",
        &format!("{GB200} NVIDIA-GB200 4 189471 MiB 0 {CLIQUE}"),
        "h100-01 NVIDIA-H100-80GB-HBM3 8 81559 MiB 0 -",
        &format!("{MIXED} 10de:20b2 8 - 0 -"),
        &format!("{MIXED} 10de:24b0 1 - 0 -"),
    ];
    assert_eq!(words(&gpus(&[])), expected);
    assert_eq!(words(&gpus(&["--by", "clique"])), ["CLIQUE NODES GPUS", "- 2 17", &format!("{CLIQUE} 1 4")]);
    let arm: Value =
        serde_json::from_str(&gpus(&["--by", "model", "-l", "kubernetes.io/arch=arm64", "-o", "json"]))
            .unwrap();
    assert_eq!(arm, json!([{"name": "NVIDIA-GB200", "nodes": 1, "gpus": 4}]));
}

#[test]
fn without_the_inventory_gpus_are_listed_from_labels() {
    let site = shared();
    assert_eq!(site.gatewright(&["gpus"]).run().ok(), "No GPUs found.\n");
    load_example_nodes(&site);
    let listing = site.gatewright(&["gpus"]).run();
    assert!(listing.stderr.contains("shown from their labels"), "{}", listing.stderr);
    let lines = words(&listing.ok());
    assert_eq!((lines.len(), &lines[1]), (4, &format!("{GB200} NVIDIA-GB200 4 189471 MiB - {CLIQUE}")));
}

#[test]
#[ignore = "needs NFD's own CRDs, from GATEWRIGHT_CASES"]
fn reference_nfd_takes_the_rule_and_the_example_nodes_as_they_are() {
    let site = Site::without_nfd(&json!({}));
    site.apply_crds(&read_yaml(cases().join("inventory/nfd-api-crds.yaml")));
    check_example_nodes(&site);
}

#[test]
fn a_lost_gpu_is_removed_but_missing_data_removes_nothing() {
    let site = shared();
    let reconciler = site.reconcile(&json!({}));
    site.add_node("n", &[H100; 3]);
    site.wait_for_devices("n", 3);
    site.set_gpus("n", &[H100; 2]);
    let devices = site.wait_for_devices("n", 2);
    site.wait_for_event("n", "GPUDeviceRemoved", "n-2-10de-2330");

    site.features().merge("n", &json!({"spec": {"features": {"instances": {"pci.device": null}}}})).ok();
    site.wait_for_condition("n", COMPLETE, "PCIListMissing");
    site.features().delete("n").ok();
    site.label("n", "nvidia.com/gpu.product", None);
    assert_eq!(site.wait_for_condition("n", COMPLETE, "NodeFeatureMissing")["status"], "False");
    assert_eq!(
        site.wait_for_event("n", "GPUInventoryConditionChanged", "NodeFeatureMissing")["type"],
        "Warning"
    );
    assert_eq!(site.devices_on("n"), devices);
    assert_eq!(count(&reconciler, "gatewright_gpu_devices"), Some(2));
    assert_eq!(count(&reconciler, "gatewright_gpu_inventory_complete"), Some(0));

    site.set_gpus("n", &[]);
    site.wait_for_devices("n", 0);
    site.wait_for_condition("n", COMPLETE, "NoDevicesDiscovered");
}

#[test]
fn long_and_look_alike_node_names_keep_their_own_devices() {
    let site = shared();
    let _reconciler = site.reconcile(&json!({}));
    let longest = |end: &str| format!("{}{end}", "rack-a.".repeat(36));
    let names = ["n".repeat(55), "n".repeat(63), "a.b".into(), "a-b".into(), longest("1"), longest("2")];
    for (more, name) in names.iter().enumerate() {
        site.add_node(name, &vec![H100; 2 + more]);
    }
    for (more, name) in names.iter().enumerate() {
        site.wait_for_devices(name, 2 + more);
    }
    assert_eq!(site.devices().labels(&format!("{}={}", keys::NODE, names[1])).list().len(), 3);
}

#[test]
fn only_configured_namespaces_are_believed() {
    let site = shared();
    site.create_namespace("tenant");
    let mut foreign = gpus::node_feature("claimed", &[H100; 5]);
    foreign["metadata"]["namespace"] = "tenant".into();
    site.apply(&foreign).ok();
    site.create(&gpus::node("claimed", 2)).ok();
    let reconciler = site.reconcile(&json!({}));
    site.wait_for_condition("claimed", COMPLETE, "NodeFeatureMissing");
    assert_eq!(site.devices().names(), [""; 0]);
    site.set_gpus("claimed", &[H100; 2]);
    site.wait_for_devices("claimed", 2);
    reconciler.terminate();

    let _reconciler = site.reconcile(&json!({"nodeFeatureNamespaces": ["tenant", gpus::NAMESPACE]}));
    site.wait_for_condition("claimed", COMPLETE, "NodeFeaturesDisagree");
    site.features().delete("claimed").ok();
    site.wait_for_devices("claimed", 5);
}

#[test]
fn deleted_and_edited_objects_are_restored() {
    let site = shared();
    let _reconciler = site.reconcile(&json!({"resyncPeriod": "0s"}));
    site.add_node("n", &[H100; 2]);
    let before = site.wait_for_devices("n", 2);
    site.devices().delete("n-0-10de-2330").ok();
    site.states().delete("n").ok();
    let edit = json!({"status": {"nodeName": "other", "approved": true}});
    site.devices().subresource("status").merge("n-1-10de-2330", &edit).ok();
    let after = site.wait_for_devices("n", 2);
    assert_ne!(after[0]["metadata"]["uid"], before[0]["metadata"]["uid"]);
    assert_eq!([&after[0]["status"], &after[1]["status"]], [&before[0]["status"], &before[1]["status"]]);

    let rules = site.resource(NFD_API, "NodeFeatureRule");
    let spec = eventually("the rule is created", || rules.find(RULE_NAME))["spec"].take();
    rules.merge(RULE_NAME, &json!({"spec": {"rules": []}})).ok();
    eventually("the edit is undone", || rules.get(RULE_NAME)["spec"] == spec);
    rules.delete(RULE_NAME).ok();
    eventually("the rule is back", || rules.find(RULE_NAME).is_some_and(|rule| rule["spec"] == spec));
}

#[test]
fn a_deleted_node_takes_its_objects_and_series_along() {
    let site = shared();
    let reconciler = site.reconcile(&json!({}));
    site.add_node("n", &[H100; 2]);
    site.wait_for_devices("n", 2);
    site.nodes().delete("n").ok();
    eventually("they are collected", || {
        site.devices().names().is_empty() && site.states().names().is_empty()
    });
    wait_for_count(&reconciler, "gatewright_gpu_devices", None);
}

#[test]
fn the_clique_follows_the_label_and_outlasts_a_gap_in_the_labels() {
    let site = shared();
    let reconciler = site.reconcile(&json!({}));
    site.add_node("n", &[H100]);
    for no_clique in [None, Some("00000000-0000-0000-0000-000000000000.0")] {
        site.label("n", "nvidia.com/gpu.clique", Some(CLIQUE));
        site.wait_for_clique("n", Some(CLIQUE));
        site.label("n", "nvidia.com/gpu.clique", no_clique);
        site.wait_for_clique("n", None);
    }
    site.label("n", "nvidia.com/gpu.clique", Some(CLIQUE));
    site.wait_for_clique("n", Some(CLIQUE));
    let only_unmanaged =
        json!([{"op": "replace", "path": "/metadata/labels", "value": {keys::ENABLED: "false"}}]);
    site.nodes().json_patch("n", &only_unmanaged).ok();
    site.wait_for_condition("n", "Approved", "NodeNotManaged");
    assert_eq!(site.clique("n").as_deref(), Some(CLIQUE));
    reconciler.terminate();

    let _reconciler = site.reconcile(&json!({"cliqueSource": "None"}));
    site.wait_for_clique("n", None);
}

#[test]
fn an_outage_of_the_api_server_changes_nothing_and_is_outlived() {
    let site = Site::without_nfd(&json!({}));
    site.apply_crds(&gpus::nfd_crds());
    let reconciler = site.reconcile(&json!({"resyncPeriod": "0s"}));
    site.add_node("n", &[H100]);
    site.wait_for_devices("n", 1);
    site.devices().merge("n-0-10de-2330", &json!({"spec": {"approved": true}})).ok();
    site.wait_for_approval("n", true);
    let devices = site.devices_on("n");

    site.stop_api_server();
    wait_for_count(&reconciler, r#"gatewright_cache_up{cache="nodefeatures"}"#, Some(0));
    site.start_api_server();
    site.add_node("later", &[H100]);
    site.wait_for_devices("later", 1);
    assert_eq!(site.devices_on("n"), devices);
}

#[test]
fn missing_prerequisites_are_reported_and_the_inventory_starts_when_they_arrive() {
    let site = Site::without_nfd(&json!({}));
    let crds = site.resource("apiextensions.k8s.io/v1", "CustomResourceDefinition");
    crds.delete("gpudevices.gpu.gatewright.dev").ok();
    eventually("the CRD is gone", || crds.find("gpudevices.gpu.gatewright.dev").is_none());
    site.create(&gpus::node("n", 2)).ok();
    site.label("n", "nvidia.com/gpu.clique", Some(CLIQUE));
    let reconciler = site.reconcile(&json!({}));
    let not_met = "gatewright_gpu_prerequisite_not_met";
    wait_for_count(&reconciler, not_met, Some(2));
    site.wait_for_event(RULE_NAME, "PrerequisiteNotMet", "gatewright crds gpu");
    site.wait_for_event(RULE_NAME, "PrerequisiteNotMet", "Node Feature Discovery is not installed");
    site.wait_for_clique("n", Some(CLIQUE));
    assert_eq!(site.gatewright(&["gpus", "--by", "clique"]).run().ok().lines().count(), 2);
    eventually("the other controllers run", || {
        count(&reconciler, r#"gatewright_plans_total{controller="migration"}"#)
    });
    reconciler.wait_ready();

    site.apply_crds(&gatewright_gpu::crds());
    assert_eq!(
        site.wait_for_condition("n", "PrerequisiteNotMet", "NodeFeatureDiscoveryMissing")["status"],
        "True"
    );
    assert_eq!(count(&reconciler, "gatewright_gpu_devices"), None, "unknown is not zero");

    site.apply_crds(&gpus::nfd_crds());
    site.set_gpus("n", &[H100; 2]);
    site.wait_for_devices("n", 2);
    assert_eq!(site.condition("n", "PrerequisiteNotMet"), None);
    wait_for_count(&reconciler, not_met, Some(0));
    eventually("the rule is created", || site.resource(NFD_API, "NodeFeatureRule").find(RULE_NAME));
    site.chart.assert_nothing_forbidden();
}

#[test]
fn an_unreadable_object_is_reported_and_not_taken_for_an_absent_one() {
    let site = shared();
    let reconciler = site.reconcile(&json!({}));
    site.add_node("odd", &["2330"; 2]);
    for device in site.wait_for_devices("odd", 2) {
        site.devices()
            .merge(device["metadata"]["name"].as_str().unwrap(), &json!({"spec": {"approved": true}}))
            .ok();
    }
    site.wait_for_approval("odd", true);

    // The CRD takes a count that does not fit 32 bits.
    let set_count = |count: u64| {
        site.states().subresource("status").merge("odd", &json!({"status": {"gpuCount": count}})).ok()
    };
    let uid = set_count(1 << 40)["metadata"]["uid"].take();
    let event = site.wait_for_event("odd", "ObjectUnreadable", "cannot decode this object");
    assert_eq!((&event["type"], &event["involvedObject"]["uid"]), (&json!("Warning"), &uid));
    wait_for_count(&reconciler, r#"gatewright_gpu_approved{node="odd"}"#, None);

    // Without the record, a missing device would look like a new GPU, and cost the other its approval.
    let writes = || {
        site.writes_by(site.chart.reconciler_api())
            .iter()
            .filter(|write| write.resource.starts_with("gpu"))
            .count()
    };
    let before = writes();
    site.devices().delete("odd-1-10de-2330").ok();
    wait_for_plans(&reconciler, 2);
    assert_eq!(writes(), before);

    set_count(2);
    let approved: Vec<_> =
        site.wait_for_devices("odd", 2).iter().map(|it| it["spec"]["approved"] == true).collect();
    assert_eq!(approved, [true, false]);
}
