use std::process::ExitCode;

/// Inspect trust bundles and the pods that pin them
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: &Args) -> anyhow::Result<ExitCode> {
    anyhow::bail!("not built yet")
}
