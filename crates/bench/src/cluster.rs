//! The commands that read a cluster, at two cluster sizes.

use std::ops::Range;

use gatewright_api::{Group, Kind};
use gatewright_testkit::{Cluster, in_parallel, yaml};
use serde_json::{Map, Value, json};

use crate::files::{manifest, median};

const PODS_PER_NODE: usize = 4;
const NODES_PER_CLIQUE: usize = 18;
/// Each selects every node and has state on it.
const OBJECTS: usize = 5;

/// Time `audit`, `plan` and `check --against cluster` on a cluster, and on one ten times as large
#[derive(clap::Args)]
pub struct Args {
    /// Nodes in the smaller cluster
    #[arg(long, default_value_t = 200)]
    nodes: usize,
    /// Runs of each command, of which the median counts
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let cluster = Cluster::start();
    cluster.install_crds(Group::Current);
    let text = |number| manifest(number).replace("skyhook.", "nodewright.").replace("Skyhook", "NodeWright");
    let objects: Vec<Value> = (0..OBJECTS).flat_map(|number| yaml(&text(number))).collect();
    for object in &objects {
        cluster.create(object).ok();
    }
    let upgrade = text(OBJECTS - 1).replace("1.0.0", "1.1.0");

    println!("| Nodes | Pods | audit | plan | check --against cluster |\n| --- | --- | --- | --- | --- |");
    for added in [0..args.nodes, args.nodes..10 * args.nodes] {
        let (nodes, pods) = (added.end, added.end * PODS_PER_NODE);
        add_nodes(&cluster, &objects, added);
        let time = |words: &[&str], expected: &str| {
            median(args.runs, expected, || cluster.gatewright(words).stdin(upgrade.as_str()))
        };
        let times = [
            time(&["audit"], &format!("Audited {OBJECTS} objects and {pods} pods"))?,
            time(&["plan", "-"], &format!("{nodes} nodes affected"))?,
            time(&["check", "-", "--against", "cluster"], "Checked 1 object")?,
        ];
        println!("| {nodes} | {pods} | {} |", times.map(|time| format!("{time:.1?}")).join(" | "));
    }
    Ok(())
}

/// Adds nodes on which every package is done, with their pods, and records that in each object's status.
fn add_nodes(cluster: &Cluster, objects: &[Value], added: Range<usize>) {
    let states: Vec<(&str, Value)> = objects
        .iter()
        .map(|object| (object["metadata"]["name"].as_str().unwrap_or_default(), completed_state(object)))
        .collect();
    let annotations: Map<_, _> = states
        .iter()
        .map(|(name, state)| (Group::Current.key(&format!("nodeState_{name}")), state.to_string().into()))
        .collect();
    let (nodes, pods) = (cluster.nodes(), cluster.pods("default"));
    in_parallel(&added.clone().collect::<Vec<_>>(), |number| {
        let name = format!("gpu-{number}");
        let clique = format!("7b968a6d-c8aa-45e1-9e07-e1e51be99c31.{}", number / NODES_PER_CLIQUE);
        let labels = json!({"kubernetes.io/os": "linux", "kubernetes.io/hostname": name, "nvidia.com/gpu.count": "4", "nvidia.com/gpu.clique": clique});
        nodes.create(&json!({"metadata": {"name": name, "labels": labels, "annotations": annotations}})).ok();
        // Admission taints a new node as not ready.
        nodes.merge(&name, &json!({"spec": {"taints": null}})).ok();
        for pod in 0..PODS_PER_NODE {
            let container = json!({"name": if pod == 0 { "llm-worker" } else { "agent" }, "image": "registry.example.com/app"});
            pods.create(
                &json!({"metadata": {"name": format!("{name}-{pod}")}, "spec": {"containers": [container]}}),
            )
            .ok();
        }
    });
    for (name, state) in states {
        let by_node: Map<_, _> =
            added.clone().map(|number| (format!("gpu-{number}"), state.clone())).collect();
        cluster
            .kind(Kind::NodeWright)
            .subresource("status")
            .merge(name, &json!({"status": {"nodeState": by_node}}))
            .ok();
    }
}

fn completed_state(object: &Value) -> Value {
    let packages = object["spec"]["packages"].as_object().into_iter().flatten();
    let entry = |name| json!({"name": name, "version": "1.0.0", "image": name, "stage": "post-interrupt", "state": "complete"});
    packages.map(|(name, _)| (format!("{name}|1.0.0"), entry(name))).collect()
}
