//! The GPU inventory and its approvals.

use gatewright_testkit::eventually;
use serde_json::{Value, json};

use super::{items, name, objects, settled, text};

const APPROVED: &str = "gpu.gatewright.dev/approved";
const CLIQUE: &str = "7b3e91c4-52d8-4f06-a1c7-3e9d40b8f215.32766";
const H100: &str = "NVIDIA-H100-80GB-HBM3";
/// Too long for a label's value.
const LONG_NODE: &str = "h100-07.rack-12.row-c.hall-2.frankfurt.eu-central.compute.example.com";

#[test]
fn devices_keep_their_names_and_approvals() {
    let cluster = &settled().cluster;
    let _reconciler = cluster.reconcile();
    let rows = cluster.report(&["gpus"]);
    let rows = items(&rows).iter().map(|row| {
        let host = text(&row["node"]).split('.').next();
        json!([host, row["model"], row["gpus"], row["memoryMiB"], row["approved"], row["clique"]])
    });
    assert_eq!(
        rows.collect::<Value>(),
        json!([
            ["gb200-01", "NVIDIA-GB200", 2, 189_471, 2, CLIQUE],
            ["h100-07", H100, 2, 81_559, 1, null],
            ["h100-08", H100, 1, 81_559, 1, null],
            ["silent-01", H100, 1, 81_559, 1, null],
        ])
    );
    let approved_nodes = || cluster.nodes().labels(&format!("{APPROVED}=true")).names();
    assert_eq!(approved_nodes().len(), 3);

    // The stored approval of this node's other GPU still counts.
    let devices = cluster.resource("gpu.gatewright.dev/v1alpha1", "GPUDevice");
    devices.merge(&format!("{LONG_NODE}-1-10de-2330"), &json!({"spec": {"approved": true}})).ok();
    eventually("the fourth node is approved", || approved_nodes().len() == 4);

    let mut stored = objects("gpus").into_iter();
    let shortened = stored.find(|object| name(object).ends_with("-160ac70481ee9f67-0-10de-2330")).unwrap();
    devices.delete(name(&shortened)).ok();
    let restored = eventually("it returns under its shortened name", || devices.find(name(&shortened)));
    assert_eq!(restored["metadata"]["labels"], shortened["metadata"]["labels"]);
}
