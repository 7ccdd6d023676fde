//! The webhook behind a real API server with many nodes.

use std::time::Instant;

use clap::ValueEnum;
use gatewright_api::{Group, Kind};
use gatewright_testkit::{Cluster, Installation, fixture, in_parallel};
use serde_json::{Value, json};

use super::load::Latencies;
use super::servers::Server;
use super::shapes::{Generator, Shape};
use super::{Method, heading};

const WRITES: usize = 500;

/// CPU and memory with a cluster attached, and the latency of a write with the webhook and without
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    method: Method,
    #[arg(long, default_value_t = 5000)]
    nodes: usize,
}

/// With about as many labels as feature discovery gives a GPU node.
fn node(index: usize) -> Value {
    let name = format!("gpu-{index}");
    let mut labels: Value =
        (0..80).map(|n| (format!("feature.node.kubernetes.io/cpu-cpuid.FLAG{n}"), "true")).collect();
    labels["nvidia.com/gpu.present"] = "true".into();
    labels["kubernetes.io/hostname"] = name.as_str().into();
    labels["rack"] = format!("r{}", index / 18).into();
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}})
}

fn time_writes(cluster: &Cluster, title: &str) {
    let nodewrights = cluster.kind(Kind::NodeWright);
    let edit = |priority: usize| {
        let began = Instant::now();
        nodewrights.merge("timed", &json!({"spec": {"priority": priority}})).ok();
        began.elapsed()
    };
    let latencies: Latencies = (1..=WRITES).map(edit).collect();
    println!("| {title} | {:.0} | {:.0} |", latencies.micros(50), latencies.micros(99));
}

pub async fn run(Args { method, nodes }: &Args) -> anyhow::Result<()> {
    let cluster = Cluster::start();
    cluster.install_crds(Group::Current);
    cluster.install_crds(Group::Legacy);
    in_parallel(&(0..*nodes).collect::<Vec<_>>(), |index| drop(cluster.create(&node(*index)).ok()));
    let mut timed = Generator::new(method.seed, Group::Current).nodewright(6);
    timed["metadata"] = json!({"name": "timed"});
    cluster.create(&timed).ok();

    heading("Latency of an edit through the API server, in µs", &["", "Median", "p99"]);
    time_writes(&cluster, "Without the webhook");
    let bundle = std::fs::read_to_string(fixture("trust/bundle-ab.pem"))?;
    let installation = Installation::new(&cluster, &json!({"trust": {"bundle": bundle}}));
    let webhook = installation.start_webhook();
    time_writes(&cluster, "With the webhook");
    let attached = Server::started("Attached", webhook.address(), webhook);
    let (resident, peak) = (attached.megabytes("VmRSS")?, attached.megabytes("VmHWM")?);
    println!("\nCaching {nodes} nodes: {resident:.1} MB resident, {peak:.1} MB at the peak");

    let certificates = gatewright_testkit::scratch();
    let standalone = Server::standalone(certificates.path());
    heading("Server CPU per review in µs", &["Shape", "Standalone", "Attached", "Ratio"]);
    for shape in method.shapes(&Shape::value_variants()[..7]) {
        let costs = method.costs(&[&standalone, &attached], shape).await?;
        let (alone, attached) = (costs[0].micros, costs[1].micros);
        println!("| {shape} | {alone:.1} | {attached:.1} | {:.2} |", attached / alone);
    }
    Ok(())
}
