use std::process::ExitCode;

/// Run the rules over the objects stored in a cluster
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: &Args) -> anyhow::Result<ExitCode> {
    anyhow::bail!("not built yet")
}
