//! The GPU inventory at scale: converging, idle resyncs, following a change, `gatewright gpus`
//! and the handover between replicas.

use std::time::{Duration, Instant};

use anyhow::ensure;
use gatewright_testkit::gpus::{self, H100, INVENTORY_API};
use gatewright_testkit::{Cluster, Installation, Process, eventually, eventually_within, in_parallel};
use serde_json::{Value, json};

const GPUS: usize = 8;
const NODES_PER_CLIQUE: usize = 18;
const PLANS: &str = r#"gatewright_plans_total{controller="inventory"}"#;
const WRITES: &str = r#"gatewright_writes_total{controller="inventory""#;
const TIMEOUT: Duration = Duration::from_mins(20);

/// Inventory nodes of 8 GPUs, under the chart's RBAC and admission policies
#[derive(clap::Args)]
pub struct Args {
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u16).range(1..))]
    nodes: u16,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let nodes = f64::from(args.nodes);
    let cluster = Cluster::start();
    let inventory = json!({"enabled": true, "deviceApproval": {"mode": "Automatic"}, "resyncPeriod": "10s"});
    let chart = Installation::new(&cluster, &json!({"inventory": inventory}));
    time_nfd_arrival(&chart);
    add_nodes(&cluster, args.nodes.into());

    let start = Instant::now();
    let reconciler = chart.start_reconciler();
    // The label is each node's last write.
    let labelled = r#"gatewright_decisions_total{controller="inventory",reason="GPUNodeApproved"}"#;
    wait_for(&reconciler, labelled, nodes);
    let (converged, cpu) = (start.elapsed(), reconciler.cpu_time());
    let writes = reconciler.metric(WRITES).unwrap_or_default();
    println!(
        "{nodes} nodes of {GPUS} GPUs converged in {converged:.1?}, with {cpu:.1?} of the reconciler's CPU"
    );
    println!("writes: {:.1} a node, events aside", writes / nodes);

    let (plans, idle) = (reconciler.metric(PLANS).unwrap_or_default(), Instant::now());
    wait_for(&reconciler, PLANS, plans + nodes);
    // By now the last events of the first part have been written.
    let audited = cluster.writes_by(chart.reconciler_api()).len();
    wait_for(&reconciler, PLANS, plans + 3.0 * nodes);
    ensure!(reconciler.metric(WRITES) <= Some(writes), "the reconciler tried to write while nothing changed");
    ensure!(
        cluster.writes_by(chart.reconciler_api()).len() == audited,
        "the API server recorded writes while nothing changed"
    );
    let cpu = reconciler.cpu_time().saturating_sub(cpu);
    println!("three resyncs in {:.1?}: no writes, {cpu:.1?} of CPU", idle.elapsed());

    let start = Instant::now();
    let rows: Vec<Value> =
        serde_json::from_str(&cluster.gatewright(&["gpus", "--output", "json"]).run().ok())?;
    println!("gatewright gpus: {:.2?}", start.elapsed());
    let complete =
        rows.iter().filter(|row| row["gpus"] == GPUS && row["approved"] == GPUS && row["clique"].is_string());
    ensure!(complete.count() == usize::from(args.nodes), "some nodes lack approved GPUs or a clique");

    let (start, node) = (Instant::now(), node_name(0));
    cluster.apply(&gpus::node_feature(&node, &[H100; GPUS - 1])).ok();
    let states = cluster.resource(INVENTORY_API, "GPUNodeState");
    eventually("the loss is recorded", || states.get(&node)["status"]["gpuCount"] == GPUS - 1);
    println!("a lost GPU was recorded in {:.2?}", start.elapsed());
    println!("peak memory: {} MB", reconciler.peak_memory() / 1_000_000);
    time_handovers(&chart, reconciler);
    chart.assert_nothing_forbidden();
    Ok(())
}

fn time_nfd_arrival(chart: &Installation) {
    let reconciler = chart.start_reconciler();
    reconciler.wait_for_log("PrerequisiteNotMet");
    let start = Instant::now();
    chart.cluster().apply_crds(&gpus::nfd_crds());
    reconciler.wait_for_log("NodeFeatureRuleApplied");
    eventually("NFD is found", || reconciler.metric("gatewright_gpu_prerequisite_not_met") < Some(1.0));
    println!("NFD's arrival was noticed in {:.1?}", start.elapsed());
    reconciler.terminate();
}

fn time_handovers(chart: &Installation, mut leader: Process) {
    for signal in ["TERM", "KILL"] {
        let standby = chart.start_reconciler();
        let start = Instant::now();
        leader.signal(signal);
        wait_for(&standby, "gatewright_leader", 1.0);
        println!("a standby took over {:.1?} after SIG{signal}", start.elapsed());
        leader = standby;
    }
}

fn node_name(index: usize) -> String {
    format!("gpu-{index:05}.example.com")
}

fn add_nodes(cluster: &Cluster, count: usize) {
    cluster.create_namespace(gpus::NAMESPACE);
    in_parallel(&(0..count).collect::<Vec<_>>(), |&index| {
        let name = node_name(index);
        let mut node = gpus::node(&name, GPUS);
        let clique = format!("7b3e91c4-52d8-4f06-a1c7-{:012x}.1", index / NODES_PER_CLIQUE);
        node["metadata"]["labels"]["nvidia.com/gpu.clique"] = clique.into();
        cluster.create(&node).ok();
        cluster.create(&gpus::node_feature(&name, &[H100; GPUS])).ok();
    });
}

fn wait_for(reconciler: &Process, metric: &str, least: f64) {
    eventually_within(TIMEOUT, metric, || reconciler.metric(metric) >= Some(least));
}
