use gatewright_api::Kind;
use gatewright_gpu::resources::NODE_STATE;
use gatewright_testkit::gatewright;
use serde_json::{Value, json};

use super::{IN_FLIGHT, SETTLED, Site};
use crate::files::{Verdict, nodewright};

/// The exit code and the one plan.
fn plan(site: &Site, manifest: &Value) -> (i32, Value) {
    let finished = site.user.gatewright(&["plan", "-", "--output", "json"]).stdin(manifest.to_string()).run();
    let output: Value = serde_json::from_str(&finished.stdout).unwrap_or_else(|_| panic!("{finished:?}"));
    assert_eq!(output["refused"], finished.code == Some(1));
    (finished.code.unwrap(), output["plans"][0].clone())
}

fn work(plan: &Value) -> Vec<String> {
    let nodes = plan["nodes"].as_array().unwrap().iter();
    let rows = nodes.flat_map(|node| {
        let work = node["work"].as_array().unwrap().iter();
        work.map(|work| {
            format!("{} {} {} {}", node["name"], work["package"], work["action"], work["interrupt"])
        })
    });
    rows.map(|row| row.replace('"', "")).collect()
}

#[test]
fn applying_what_is_stored_runs_only_what_had_not_finished() {
    let unfinished: [(&str, &[&str]); 3] = [
        ("burn-in", &["gpu-03 stress install null"]),
        (
            "kernel-update",
            &["gpu-01 kernel finish reboot", "gpu-02.rack-b.example.com kernel install reboot"],
        ),
        ("log-agent", &["cpu-01 shipper finish null"]),
    ];
    for site in [&*SETTLED, &*IN_FLIGHT] {
        for stored in site.snapshot.iter().filter(|object| object["kind"] == "Skyhook") {
            let name = stored["metadata"]["name"].as_str().unwrap();
            let (code, plan) = plan(site, &site.manifest(name));
            let expected = unfinished.iter().find(|(other, _)| *other == name).map(|(_, work)| *work);
            assert_eq!(work(&plan), expected.unwrap_or_default(), "{name}");
            assert_eq!((code, &plan["change"]), (0, &json!("unchanged")), "{name}");
            let held = [("burn-in", "disabled"), ("ssh-hardening", "paused")]
                .into_iter()
                .find(|(other, _)| *other == name);
            assert_eq!(plan["held"].as_str(), held.map(|(_, why)| why), "{name}");
        }
        site.assert_only_read();
    }
}

#[test]
fn a_new_object_shows_its_nodes_reboots_and_gpus() {
    let manifest = json!({"apiVersion": "skyhook.nvidia.com/v1alpha1", "kind": "Skyhook", "metadata": {"name": "firmware"},
        "spec": {"interruptionBudget": {"percent": 40},
            "packages": {"flash": {"image": "example.com/flash", "version": "1.0.0", "interrupt": {"type": "reboot"}}}}});
    let expected = "\
Skyhook firmware: create
Selects 5 of 5 nodes: control-01, cpu-01, gpu-01, gpu-02.rack-b.example.com, gpu-03
Skips 1 node that has the taint \"node-role.kubernetes.io/control-plane\", which is not tolerated: control-01
Skips 1 node that has the taint \"skyhook.nvidia.com\", which is not tolerated: gpu-03

PACKAGE   VERSION   ACTION    INTERRUPT   NODES   ON
flash     1.0.0     install   reboot      3       cpu-01, gpu-01, gpu-02.rack-b.example.com

COMPARTMENT   NODES   AFFECTED   FIRST BATCH   LARGEST BATCH
__default__   5       3          2             2

In all:       3 nodes affected, 3 interrupted, 3 rebooted, 16 GPUs out
Most at once: 2 nodes affected, 2 interrupted, 2 rebooted, 16 GPUs out
";
    for site in [&*SETTLED, &*IN_FLIGHT] {
        assert_eq!(site.user.gatewright(&["plan", "-"]).stdin(manifest.to_string()).run().ok(), expected);
        site.assert_only_read();
    }
}

#[test]
fn an_edit_of_a_legacy_object_is_planned_but_refused() {
    for site in [&*SETTLED, &*IN_FLIGHT] {
        let mut manifest = site.manifest("gpu-stack");
        manifest["spec"]["packages"]["kernel-params"]["configMap"]["grub.conf"] = "iommu=off\n".into();
        let (code, plan) = plan(site, &manifest);
        assert_eq!(
            work(&plan),
            [
                "gpu-01 kernel-params reconfigure reboot",
                "gpu-02.rack-b.example.com kernel-params reconfigure reboot"
            ]
        );
        // One node is the canary and the other is not, and compartments run side by side.
        assert_eq!(
            (code, &plan["atOnce"]),
            (1, &json!({"nodes": 2, "interrupted": 2, "rebooted": 2, "gpus": 16, "cliques": 0}))
        );
        let verdict = Verdict::of(
            site.user.gatewright(&["check", "-", "--against", "cluster"]).stdin(manifest.to_string()),
        );
        assert_eq!(
            verdict.errors(),
            ["legacy-read-only spec.packages.kernel-params.configMap[\"grub.conf\"]"]
        );
        site.assert_only_read();
    }
}

/// On a site with both groups, which this changes.
pub fn assert_plans_follow_the_migration(site: &Site) {
    let mut manifest = site.manifest("tuning");
    manifest["apiVersion"] = Kind::NodeWright.group().api_version().into();
    manifest["kind"] = Kind::NodeWright.name().into();
    let (code, early) = plan(site, &manifest);
    assert_eq!((code, work(&early)), (1, Vec::new()), "the guard refuses it, and the Skyhook's state counts");

    site.cluster.create(&manifest).ok();
    let copied = json!({"sysctl|1.0.0": {"stage": "config", "state": "complete"}}).to_string();
    for (node, key, value) in [
        ("gpu-01", "nodewright.nvidia.com/nodeState_tuning", &*copied),
        ("cpu-01", "gatewright.dev/adopted_tuning", "reset"),
    ] {
        site.cluster.nodes().merge(node, &json!({"metadata": {"annotations": {key: value}}})).ok();
    }
    manifest["spec"]["packages"]["sysctl"]["version"] = "1.1.0".into();
    let (code, upgrade) = plan(site, &manifest);
    let expected = [
        "cpu-01 sysctl install null",
        "gpu-01 sysctl upgrade null",
        "gpu-02.rack-b.example.com sysctl upgrade null",
    ];
    assert_eq!((code, work(&upgrade)), (0, expected.map(String::from).to_vec()));
}

/// On a site that this changes.
pub fn assert_the_old_operator_keeps_legacy_objects_writable(site: &Site) {
    let mut manifest = site.manifest("tuning-gpu");
    manifest["spec"]["packages"]["sysctl"]["version"] = "1.2.0".into();
    assert_eq!(plan(site, &manifest).0, 1);
    let operator = json!({"metadata": {"name": "operator", "labels": {"control-plane": "controller-manager"}},
        "spec": {"containers": [{"name": "manager", "image": "example.com/skyhook/operator:v0.17.0"}]}});
    site.cluster.pods("skyhook").create(&operator).ok();
    let (code, upgrade) = plan(site, &manifest);
    assert_eq!((code, work(&upgrade)), (0, vec!["gpu-01 sysctl upgrade service".to_owned()]));
}

/// On a site that this changes.
pub fn assert_the_inventory_corrects_the_labels(site: &Site) {
    let gpus = || plan(site, &site.manifest("tuning-gpu")).1["nodes"][0]["gpus"].clone();
    assert_eq!(gpus(), 8);
    site.cluster.apply_crds(&gatewright_gpu::crds());
    let state = json!({"apiVersion": NODE_STATE.api_version, "kind": NODE_STATE.kind,
        "metadata": {"name": "state"}, "spec": {"nodeName": "gpu-01"}});
    site.cluster.create(&state).ok();
    site.cluster
        .resource_of(&state)
        .subresource("status")
        .merge("state", &json!({"status": {"gpuCount": 9}}))
        .ok();
    assert_eq!(gpus(), 9);
}

#[test]
fn the_graph_needs_no_cluster_and_keeps_names_as_text() {
    let graph = |packages: &str| {
        gatewright(&["plan", "-", "--graph"])
            .stdin(nodewright("stack", &format!("{{packages: {packages}}}")))
            .run()
    };
    let sound = "{end: {image: a, version: 1.0.0, interrupt: {type: reboot}}, tune: {image: b, version: 2.0.0, dependsOn: {end: 1.0.0}}}";
    let expected = "\
flowchart LR
  subgraph o0[\"stack\"]
    o0p0[\"end 1.0.0<br>reboot\"]
    o0p1[\"tune 2.0.0\"]
    o0p0 --> o0p1
  end
";
    assert_eq!(graph(sound).ok(), expected);
    let hostile = graph("{tune: {image: a, version: 1.0.0, dependsOn: {\"\\\"]\\n<b>\": '1'}}}");
    assert!(hostile.code == Some(1) && hostile.stderr.contains("[dependency-missing]"), "{hostile:?}");
    assert!(
        hostile.stdout.contains("o0p0m0[\"#34;#93;#10;#60;b#62; 1<br>missing\"] -.-> o0p0"),
        "{}",
        hostile.stdout
    );
}
