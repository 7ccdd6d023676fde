//! The migration at scale: writes per node, memory and time, and `gatewright status` on the same cluster.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use gatewright_api::{Group, Kind};
use gatewright_testkit::{
    Cluster, Installation, Process, eventually_within, fixture, in_parallel, read_yaml,
};
use serde_json::{Value, json};

const SAVED: &str = "legacy/settled.yaml";
const SKYHOOKS: u8 = 10;
/// The objects of the saved cluster that are copied for each pool and node.
const SKYHOOK: &str = "gpu-stack";
const NODE: &str = "gpu-01";
const NODE_CONFIG_MAP: &str = "gpu-stack-gpu-01-metadata-e3454605";
/// Feature discovery and the kubelet make a real node far larger than a saved one.
const FEATURE_LABELS: usize = 80;
const IMAGES: usize = 30;
const TIMEOUT: Duration = Duration::from_mins(20);

/// Migrate ten Skyhooks that share the nodes evenly, under the chart's RBAC, admission policies and webhook
#[derive(clap::Args)]
pub struct Args {
    /// The cluster sizes to compare
    #[arg(long, value_delimiter = ',', default_value = "1000,5000", value_parser = clap::value_parser!(u16).range(10..))]
    nodes: Vec<u16>,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let cluster = with_both_groups();
    cluster.load_snapshot(&read_yaml(fixture(SAVED)));
    let chart = Installation::new(&cluster, &json!({}));
    let webhook = chart.start_webhook();
    println!("the saved cluster of 5 nodes migrated in {:.2?}", migrate(&chart, 5.0).1);
    drop((webhook, chart, cluster));
    args.nodes.iter().try_for_each(|&nodes| measure(nodes))
}

fn with_both_groups() -> Cluster {
    let cluster = Cluster::start();
    cluster.install_crds(Group::Legacy);
    cluster.install_crds(Group::Current);
    cluster
}

/// The time from the reconciler's start until the last NodeWright is unparked.
fn migrate(chart: &Installation, skyhooks: f64) -> (Process, Duration) {
    let start = Instant::now();
    let reconciler = chart.start_reconciler();
    let unparked = r#"gatewright_decisions_total{controller="migration",reason="Released"}"#;
    eventually_within(TIMEOUT, "every NodeWright is unparked", || {
        reconciler.metric(unparked) >= Some(skyhooks)
    });
    (reconciler, start.elapsed())
}

fn measure(nodes: u16) -> anyhow::Result<()> {
    let cluster = with_both_groups();
    populate(&cluster, nodes.into())?;
    let chart = Installation::new(&cluster, &json!({}));
    let _webhook = chart.start_webhook();

    let start = Instant::now();
    let status: Value =
        serde_json::from_str(&cluster.gatewright(&["status", "--output", "json"]).run().ok())?;
    let status_time = start.elapsed();

    let (reconciler, time) = migrate(&chart, SKYHOOKS.into());
    let (cpu, memory) = (reconciler.cpu_time(), reconciler.peak_memory());

    let mut writes = cluster.writes_by(chart.reconciler_api());
    writes.retain(|write| write.resource != "events");
    let per_node = |resource: &str, subresource: &str| {
        let matching =
            writes.iter().filter(|write| write.resource == resource && write.subresource == subresource);
        matching.map(|_| 1.0).sum::<f64>() / f64::from(nodes)
    };
    println!(
        "{nodes} nodes migrated in {time:.1?} ({:.1?} a node), with {cpu:.1?} of the reconciler's CPU",
        time / u32::from(nodes)
    );
    println!(
        "  writes a node: {:.2} metadata, {:.2} status, {:.2} ConfigMap",
        per_node("nodes", ""),
        per_node("nodes", "status"),
        per_node("configmaps", "")
    );
    println!("  peak memory: {} MB", memory / 1_000_000);
    println!("  gatewright status, beforehand: {status_time:.2?}");

    ensure!(
        status["pendingWrites"].as_array().map(Vec::len) == Some(writes.len()),
        "status predicted other writes"
    );
    chart.assert_nothing_forbidden();
    for node in cluster.nodes().list() {
        let key = format!(
            "nodeState_{}",
            node["metadata"]["labels"]["example.com/pool"].as_str().context("a pool")?
        );
        let [old, new] =
            [Group::Legacy, Group::Current].map(|group| &node["metadata"]["annotations"][group.key(&key)]);
        ensure!(old.is_string() && old == new, "the state of {} was not copied", node["metadata"]["name"]);
    }
    Ok(())
}

fn populate(cluster: &Cluster, nodes: usize) -> anyhow::Result<()> {
    let saved = read_yaml(fixture(SAVED));
    let find = |name: &str| {
        saved.iter().find(|object| object["metadata"]["name"] == name).cloned().context("a saved object")
    };
    cluster.load_snapshot(&[find("skyhook")?, find("gpu-rollout")?]);
    let (skyhook, node, config_map) = (find(SKYHOOK)?, with_real_size(find(NODE)?), find(NODE_CONFIG_MAP)?);
    for index in 0..usize::from(SKYHOOKS) {
        let pool = format!("pool-{index}");
        let members: Vec<_> = (index..nodes)
            .step_by(SKYHOOKS.into())
            .map(|node| format!("gpu-{node:05}.example.com"))
            .collect();
        let renamed = |object: &Value, node: &str| -> Value {
            let text = object.to_string().replace(SKYHOOK, &pool).replace(NODE, node);
            serde_json::from_str(&text.replace(r#"pool":"gpu""#, &format!(r#"pool":"{pool}""#)))
                .expect("still JSON")
        };
        let mut source = renamed(&skyhook, NODE);
        for field in ["nodeState", "nodeStatus", "nodeBootIds"] {
            source["status"][field] = members
                .iter()
                .map(|member| (member.clone(), skyhook["status"][field][NODE].clone()))
                .collect();
        }
        cluster.load_snapshot(&[source]);
        let uid = cluster.kind(Kind::Skyhook).get(&pool)["metadata"]["uid"].take();
        in_parallel(&members, |member| {
            cluster.create(&renamed(&node, member)).ok();
            let mut config_map = renamed(&config_map, member);
            config_map["metadata"]["ownerReferences"][0]["uid"] = uid.clone();
            cluster.create(&config_map).ok();
        });
    }
    Ok(())
}

/// The node with as many labels and images as a real one, and without its other Skyhooks.
fn with_real_size(mut node: Value) -> Value {
    for map in ["labels", "annotations"] {
        if let Some(keys) = node["metadata"][map].as_object_mut() {
            keys.retain(|key, _| !key.contains("tuning"));
        }
    }
    if let Some(conditions) = node["status"]["conditions"].as_array_mut() {
        conditions.retain(|condition| !condition["type"].to_string().contains("tuning"));
    }
    for index in 0..FEATURE_LABELS {
        node["metadata"]["labels"][format!("feature.node.kubernetes.io/cpu-cpuid.FLAG{index}")] =
            "true".into();
    }
    let image = |index| json!({"names": [format!("registry.example.com/image-{index}@sha256:{index:064x}")], "sizeBytes": 1 << 30});
    node["status"]["images"] = (0..IMAGES).map(image).collect();
    node
}
