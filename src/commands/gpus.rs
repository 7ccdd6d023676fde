//! `gatewright gpus`: the cluster's GPUs, from the inventory or else from the nodes' labels.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Context;
use gatewright_gpu::Metadata;
use gatewright_gpu::listing::{Row, Total, rows, totals};
use gatewright_gpu::resources::{DEVICE, Device};
use gatewright_insight::table;
use gatewright_k8s::{Resource, printable};
use gatewright_reconciler::inventory::{MetadataOnly, source};
use gatewright_runtime::client::ClusterArgs;

/// List GPUs by node, model and clique
#[derive(clap::Args)]
pub struct Args {
    /// What each line stands for
    #[arg(long, value_enum, default_value_t)]
    by: Grouping,
    /// Only nodes that match this label selector
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<String>,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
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

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let rows = gatewright_runtime::block_on(read(args))??;
    let grouped = match args.by {
        Grouping::Node => None,
        Grouping::Model => Some(("MODEL", totals(&rows, |row| Some(&row.model)))),
        Grouping::Clique => Some(("CLIQUE", totals(&rows, |row| row.clique.as_deref()))),
    };
    let text = match (args.output, grouped) {
        (Format::Json, None) => serde_json::to_string_pretty(&rows)?,
        (Format::Json, Some((_, totals))) => serde_json::to_string_pretty(&totals)?,
        (Format::Text, _) if rows.is_empty() => "No GPUs found.".to_owned(),
        (Format::Text, None) => by_node(&rows),
        (Format::Text, Some((heading, totals))) => by_group(heading, &totals),
    };
    writeln!(std::io::stdout(), "{text}")?;
    if rows.iter().any(|row| row.approved.is_none()) {
        eprintln!(
            "Nodes that are not in the GPU inventory are shown from their labels, \
             which describe one model a node and give no count under the MIG strategy `single`."
        );
    }
    Ok(ExitCode::SUCCESS)
}

async fn read(args: &Args) -> anyhow::Result<Vec<Row>> {
    let client = args.cluster.connect().await?;
    let nodes = source(Resource::NODE).metadata_only().labels(args.selector.clone().unwrap_or_default());
    let devices = source(DEVICE);
    let (nodes, devices) =
        tokio::try_join!(nodes.list::<MetadataOnly>(&client), devices.list::<Device>(&client))?;
    let nodes: Vec<Metadata> =
        nodes.context("this server has no nodes")?.into_iter().map(|node| node.metadata).collect();
    Ok(rows(&nodes, &devices.unwrap_or_default()))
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
