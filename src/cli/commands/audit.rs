use std::io::{Write, stdout};
use std::process::ExitCode;

use anyhow::Context;
use gatewright_cluster::{ClusterArgs, Source};
use gatewright_k8s::Resource;

use crate::cli::audit::Audit;
use crate::cli::progress::Progress;
use crate::cli::stored;

/// Run the rules over the objects in a cluster, and find LLM pods that were not injected
///
/// Only reads. Exits with 0 if there is no error, 1 if there is one, and 2 if it could not run.
#[derive(clap::Args)]
pub struct Args {
    /// How to print the findings
    #[arg(short, long, value_enum, default_value_t = Output::Table)]
    output: Output,
    /// Do not look at pods, for a cluster that does not use transport trust
    #[arg(long)]
    skip_pods: bool,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    #[value(alias = "text")]
    Table,
    Json,
    #[value(alias = "policyreport")]
    PolicyReport,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let audit = read(args)?;
    let text = match args.output {
        Output::Table => audit.to_string(),
        Output::Json => format!("{:#}\n", audit.to_json()),
        Output::PolicyReport => gatewright_manifest::to_yaml_stream(&audit.to_policy_reports()),
    };
    stdout().write_all(text.as_bytes())?;
    Ok(ExitCode::from(u8::from(audit.errors() > 0)))
}

#[tokio::main(flavor = "current_thread")]
async fn read(args: &Args) -> anyhow::Result<Audit> {
    let client = args.cluster.connect().await?;
    let facts = stored::facts(&client, None).await?;
    let (mut audit, progress) = (Audit::default(), Progress::new("Auditing objects and pods", None));
    for kind in Audit::ORDER {
        let add = |json: &str| {
            progress.step();
            audit.add_object(kind, json, &facts);
        };
        Source::new(kind.resource()).for_each(&client, add).await?;
    }
    if !args.skip_pods {
        let add = |json: &str| {
            progress.step();
            audit.add_pod(json);
        };
        let pods = Source::new(Resource::POD).fields(gatewright_trust::LIVE_PODS);
        pods.for_each(&client, add).await.context("the audit is incomplete (--skip-pods leaves pods out)")?;
    }
    Ok(audit)
}
