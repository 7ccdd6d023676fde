use std::fmt;
use std::process::ExitCode;

use gatewright_cluster::ClusterArgs;

use crate::cli::doctor::{self, Status};
use crate::cli::output::OutputArgs;

/// Check an installation and say what to do about each fault
///
/// Looks at the webhook configurations, the certificate, the endpoints, the reconciler, the CRDs, the
/// service accounts' rights and other webhooks on the same resources, and sends dry runs through the API
/// server. It changes nothing. Exits with 1 on a fault, and with 2 if a check could not run.
#[derive(clap::Args)]
pub struct Args {
    /// The namespace that Gatewright is installed in [default: found by its labels]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// Only send the dry runs, which need no right but to create a DeploymentPolicy
    #[arg(long, conflicts_with = "namespace")]
    dry_run_only: bool,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let client = args.cluster.connect().await?;
    let report = if args.dry_run_only {
        doctor::check_by_dry_run(&client).await
    } else {
        Box::pin(doctor::check_all(&client, args.namespace.as_deref())).await?
    };
    args.output.print(&report, fmt::Display::fmt)?;
    match (report.count(Status::Fault), report.count(Status::Unchecked)) {
        (0, 0) => Ok(ExitCode::SUCCESS),
        (0, _) => anyhow::bail!("not every check could run"),
        _ => Ok(ExitCode::FAILURE),
    }
}
