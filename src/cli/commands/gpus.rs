//! `gatewright gpus`: the cluster's GPUs, from the inventory or else from the nodes' labels.

use std::fmt;
use std::process::ExitCode;

use anyhow::Context;
use gatewright_cluster::{ClusterArgs, Source};
use gatewright_gpu::listing::{Row, Total, rows, totals};
use gatewright_gpu::resources::DEVICE;
use gatewright_k8s::{Resource, printable};

use crate::cli::output::{OutputArgs, table};

/// List GPUs by node, model and clique
#[derive(clap::Args)]
pub struct Args {
    /// What each line stands for
    #[arg(long, value_enum, default_value_t)]
    by: Grouping,
    /// Only nodes that match this label selector
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<String>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Grouping {
    #[default]
    Node,
    Model,
    Clique,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let client = args.cluster.connect().await?;
    let nodes = Source::new(Resource::NODE).metadata_only().labels(args.selector.clone().unwrap_or_default());
    let devices = Source::new(DEVICE);
    let (nodes, devices) = tokio::try_join!(nodes.list(&client), devices.list(&client))?;
    let rows = rows(&nodes.context("this server has no nodes")?, &devices.unwrap_or_default());
    let line = |out: &mut fmt::Formatter, table: String| {
        writeln!(out, "{}", if rows.is_empty() { "No GPUs found." } else { &table })
    };
    let grouped = |heading, totals| {
        args.output.print(&totals, |totals: &Vec<_>, out| line(out, by_group(heading, totals)))
    };
    match args.by {
        Grouping::Node => args.output.print(&rows, |rows, out| line(out, by_node(rows))),
        Grouping::Model => grouped("MODEL", totals(&rows, |row| Some(&row.model))),
        Grouping::Clique => grouped("CLIQUE", totals(&rows, |row| row.clique.as_deref())),
    }?;
    if rows.iter().any(|row| row.approved.is_none()) {
        eprintln!(
            "Nodes that are not in the GPU inventory are shown from their labels, \
             which describe one model a node and give no count under the MIG strategy `single`."
        );
    }
    Ok(ExitCode::SUCCESS)
}

fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| printable(&value.to_string()))
}

fn by_node(rows: &[Row]) -> String {
    let cells = rows.iter().map(|row| {
        let memory = or_dash(row.memory_mib.map(|mib| format!("{mib} MiB")));
        [
            row.node.clone(),
            printable(&row.model),
            or_dash(row.gpus),
            memory,
            or_dash(row.approved),
            or_dash(row.clique.as_ref()),
        ]
    });
    table(["NODE", "MODEL", "GPUS", "MEMORY", "APPROVED", "CLIQUE"], cells)
}

fn by_group(heading: &str, totals: &[Total]) -> String {
    let cells =
        totals.iter().map(|total| [or_dash(total.name), total.nodes.to_string(), total.gpus.to_string()]);
    table([heading, "NODES", "GPUS"], cells)
}
