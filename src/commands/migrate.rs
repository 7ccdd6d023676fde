use std::process::ExitCode;

/// Rewrite Skyhook manifests as NodeWright manifests
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: &Args) -> anyhow::Result<ExitCode> {
    anyhow::bail!("not built yet")
}
