use std::process::ExitCode;

/// Merge the trust bundle with the system roots, inside an injected pod
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: &Args) -> anyhow::Result<ExitCode> {
    anyhow::bail!("not built yet")
}
