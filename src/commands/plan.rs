use std::io::{Write, stderr, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use gatewright_api::Kind;
use gatewright_insight::plan::{Change, Plan, plan, spec_of};
use gatewright_insight::{Node, graph};
use gatewright_manifest::check::{Baseline, Candidate, Checker, File};
use serde::Serialize;
use serde_json::Value;

use crate::{files, stored};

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
    /// How to print the plan
    #[arg(short, long, value_enum, default_value_t = Output::Text)]
    output: Output,
    #[command(flatten)]
    cluster: stored::Access,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Text,
    Json,
}

#[derive(Serialize)]
struct Plans {
    refused: bool,
    plans: Vec<Plan>,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let files = files::load(&args.paths)?;
    let objects: Vec<(&Candidate, &Value)> = (files.iter().flat_map(File::candidates))
        .filter_map(|object| Some((object, object.value().filter(|_| !object.kind.is_policy())?)))
        .collect();
    let (baseline, nodes) = if args.graph || objects.is_empty() {
        Default::default()
    } else {
        gatewright_runtime::block_on(read(args, &files))??
    };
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

    let text = if args.graph {
        let specs = objects.iter().map(|(object, value)| Ok((object.name.as_str(), spec_of(value)?)));
        graph::mermaid(
            specs.collect::<serde_json::Result<Vec<_>>>()?.iter().map(|(name, spec)| (*name, spec)),
        )
    } else {
        let index = Node::index(&nodes);
        let plans = files::in_parallel("Planning", &objects, |(Candidate { kind, name, .. }, value)| {
            let stored = baseline.get(*kind, name);
            let applied = stored.map_or_else(|| (*value).clone(), |stored| stored.updated_by(value));
            let change = Change {
                kind: *kind,
                applied: &applied,
                stored: stored.map(|stored| &stored.value),
                counterpart: baseline
                    .get(Kind::Skyhook, name)
                    .filter(|_| *kind == Kind::NodeWright)
                    .map(|counterpart| &counterpart.value),
                policy: value["spec"]["deploymentPolicy"]
                    .as_str()
                    .and_then(|name| checker.policy(*kind, name)),
            };
            plan(&change, &nodes, &index)
        });
        Plans { refused, plans: plans.into_iter().collect::<Result<_, _>>()? }.render(args.output)?
    };
    stdout().write_all(text.as_bytes())?;
    Ok(ExitCode::from(u8::from(refused)))
}

async fn read(args: &Args, files: &[File]) -> anyhow::Result<(Baseline, Vec<Node>)> {
    let client = args.cluster.connect(files).await?;
    let nodes = stored::nodes(&client).await?;
    Ok((args.cluster.baseline(&client, files, Some(Node::index(&nodes))).await?, nodes))
}

impl Plans {
    fn render(&self, output: Output) -> serde_json::Result<String> {
        let refusal = self.refused.then(|| "The apply would be refused; the errors say why.\n".to_owned());
        Ok(match output {
            Output::Json => serde_json::to_string_pretty(self)? + "\n",
            Output::Text => {
                self.plans.iter().map(Plan::to_string).chain(refusal).collect::<Vec<_>>().join("\n")
            }
        })
    }
}
