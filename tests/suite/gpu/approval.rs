//! The approval modes and the managed label.

use gatewright_gpu::keys;
use gatewright_testkit::eventually;
use gatewright_testkit::gpus::H100;
use serde_json::json;

use super::site::{Site, shared, wait_for_count};

fn approve(site: &Site, device: &str) {
    site.devices().merge(device, &json!({"spec": {"approved": true}})).ok();
}

/// Whether `field` is true in the spec or the status of each of a node's devices.
fn flags(site: &Site, node: &str, part: &str, field: &str) -> Vec<bool> {
    site.devices_on(node).iter().map(|device| device[part][field] == true).collect()
}

#[test]
fn manual_approval_needs_every_gpu_and_ends_when_the_set_changes() {
    let site = shared();
    let reconciler = site.reconcile(&json!({}));
    for node in ["n", "other"] {
        site.add_node(node, &[H100; 2]);
        site.wait_for_devices(node, 2);
    }
    approve(&site, "n-0-10de-2330");
    eventually("one is counted", || {
        site.condition("n", "Approved").unwrap()["message"].as_str().unwrap().contains("1 of 2")
    });
    site.wait_for_approval("n", false);
    approve(&site, "n-1-10de-2330");
    // The command that the manual gives.
    let others = site.devices().labels(&format!("{}=other", keys::NODE)).names();
    let patch = ["patch", "gpudevices", "--type", "merge", "-p", r#"{"spec":{"approved":true}}"#];
    site.kubectl(&patch).args(others).run().ok();
    wait_for_count(&reconciler, "gatewright_gpu_approved", Some(2));
    site.wait_for_approval("n", true);

    site.set_gpus("n", &[H100]);
    site.wait_for_devices("n", 1);
    site.wait_for_approval("n", false);
    site.wait_for_event("n", "GPUApprovalWithdrawn", "1 GPU");
    assert_eq!(flags(&site, "n", "spec", "approved"), [false]);
    assert_eq!(flags(&site, "other", "spec", "approved"), [true, true]);

    approve(&site, "n-0-10de-2330");
    site.wait_for_approval("n", true);
    reconciler.terminate();
    site.set_gpus("n", &[H100; 2]);
    let _reconciler = site.reconcile(&json!({}));
    site.wait_for_devices("n", 2);
    site.wait_for_approval("n", false);
    assert_eq!(flags(&site, "n", "spec", "approved"), [false, false]);
    site.wait_for_approval("other", true);
}

#[test]
fn automatic_approval_follows_the_managed_label() {
    let site = shared();
    let _reconciler = site.reconcile(&json!({"deviceApproval": {"mode": "Automatic"}, "resyncPeriod": "0s"}));
    site.add_node("n", &[H100; 2]);
    for (value, is_managed) in [(None, true), (Some("False"), false), (Some("true"), true)] {
        site.label("n", keys::ENABLED, value);
        site.wait_for_condition(
            "n",
            "Approved",
            if is_managed { "AllDevicesApproved" } else { "NodeNotManaged" },
        );
        site.wait_for_approval("n", is_managed);
        assert_eq!(flags(&site, "n", "status", "managed"), [is_managed; 2]);
        assert_eq!(flags(&site, "n", "status", "approved"), [is_managed; 2]);
    }
}

#[test]
fn the_managed_label_and_its_default_can_be_chosen() {
    let site = shared();
    let managed = json!({"labelKey": "example.com/gpus", "enabledByDefault": false});
    let _reconciler =
        site.reconcile(&json!({"deviceApproval": {"mode": "Automatic"}, "managedNodes": managed}));
    site.add_node("n", &[H100]);
    site.label("n", keys::ENABLED, Some("true"));
    site.label("n", keys::APPROVED, Some("true"));
    site.wait_for_condition("n", "Approved", "NodeNotManaged");
    site.wait_for_approval("n", false);
    site.label("n", "example.com/gpus", Some(""));
    site.wait_for_approval("n", true);
}

#[test]
fn a_selector_approves_the_gpus_that_match() {
    let site = shared();
    let selector = json!({"matchLabels": {"gpu.gatewright.dev/device.device": H100}});
    let _reconciler = site.reconcile(&json!({"deviceApproval": {"mode": "Selector", "selector": selector}}));
    site.add_node("mixed", &[H100, "24b0"]);
    site.add_node("uniform", &[H100; 2]);
    site.wait_for_approval("uniform", true);
    site.wait_for_condition("mixed", "Approved", "DevicesNotApproved");
    assert_eq!(flags(&site, "mixed", "status", "approved"), [true, false]);
    assert_eq!(site.nodes().labels(&format!("{}=true", keys::APPROVED)).names(), ["uniform"]);
}
