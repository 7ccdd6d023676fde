mod graph;
mod text;

use std::io::{Write, stderr, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use gatewright_api::Kind;
use gatewright_gpu::NodeGpus;
use gatewright_k8s::Node;
use gatewright_manifest::check::{Baseline, Candidate, Checker, File};
use gatewright_rollout::NodeIndex;
use gatewright_rollout::forecast::{Change, Forecast, forecast, spec_of};
use serde::Serialize;
use serde_json::Value;

use crate::cli::output::OutputArgs;
use crate::cli::{files, stored};

/// Show what applying a NodeWright would do to the cluster's nodes
///
/// Only reads. Findings go to standard error. Exits with 1 if the apply would be refused, and 2 if it
/// could not run.
#[derive(clap::Args)]
pub struct Args {
    /// Files, folders, or - for standard input. A policy in them takes the place of the stored one
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,
    /// Draw the packages' dependencies in Mermaid instead, which needs no cluster
    #[arg(long, conflicts_with = "output")]
    graph: bool,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    cluster: stored::Access,
}

#[derive(Serialize)]
struct Forecasts {
    refused: bool,
    plans: Vec<Forecast>,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let files = files::load(&args.paths)?;
    let objects: Vec<(&Candidate, &Value)> = (files.iter().flat_map(File::candidates))
        .filter_map(|object| Some((object, object.value().filter(|_| !object.kind.is_policy())?)))
        .collect();
    let (baseline, nodes) =
        if args.graph || objects.is_empty() { Default::default() } else { read(args, &files)? };
    let checker = Checker::new(&files, &baseline);
    let report = files::report(&files, &checker);
    let refused = report.summary.errors > 0;
    if refused || !args.graph {
        files::show(&report, stderr())?;
    }
    if objects.is_empty() {
        ensure!(refused, "there is no NodeWright or Skyhook in the files");
        return Ok(ExitCode::FAILURE);
    }

    if args.graph {
        let specs = objects.iter().map(|(object, value)| Ok((object.name.as_str(), spec_of(value)?)));
        let specs = specs.collect::<serde_json::Result<Vec<_>>>()?;
        stdout().write_all(graph::mermaid(specs.iter().map(|(name, spec)| (*name, spec))).as_bytes())?;
    } else {
        let index = baseline.live.as_ref().and_then(|facts| facts.nodes.clone()).unwrap_or_default();
        let plans = files::in_parallel("Planning", &objects, |(Candidate { kind, name, .. }, value)| {
            let stored = baseline.get(*kind, name);
            let applied = stored.map_or_else(|| (*value).clone(), |stored| stored.updated_by(value));
            let policy =
                value["spec"]["deploymentPolicy"].as_str().and_then(|name| checker.policy(*kind, name));
            let change = Change {
                kind: *kind,
                applied: &applied,
                stored: stored.map(|stored| &stored.value),
                counterpart: baseline
                    .get(Kind::Skyhook, name)
                    .filter(|_| *kind == Kind::NodeWright)
                    .map(|counterpart| &counterpart.value),
                policy: policy.as_deref(),
            };
            forecast(&change, &nodes, &index)
        });
        args.output.print(
            &Forecasts { refused, plans: plans.into_iter().collect::<Result<_, _>>()? },
            text::write,
        )?;
    }
    Ok(ExitCode::from(u8::from(refused)))
}

#[tokio::main(flavor = "current_thread")]
async fn read(args: &Args, files: &[File]) -> anyhow::Result<(Baseline, Vec<(Node, NodeGpus)>)> {
    let client = args.cluster.connect(files).await?;
    let nodes = stored::nodes(&client).await?;
    let facts = stored::facts(&client, Some(NodeIndex::of(nodes.iter().map(|(node, _)| node)))).await?;
    Ok((args.cluster.baseline(&client, files, facts).await?, nodes))
}
