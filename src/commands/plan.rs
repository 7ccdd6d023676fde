use std::process::ExitCode;

/// Show what applying a NodeWright would do to the nodes
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: &Args) -> anyhow::Result<ExitCode> {
    anyhow::bail!("not built yet")
}
