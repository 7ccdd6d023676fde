use std::io::Write;
use std::process::ExitCode;

use gatewright_api::{Group, crd};

/// Print an API group's CRDs
///
/// The nodewright and skyhook CRDs are generated from Gatewright's own types and are for tests and
/// trials. A real cluster takes NVIDIA's own, which match its operator. The gpu CRDs are Gatewright's.
#[derive(clap::Args)]
pub struct Args {
    group: ApiGroup,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ApiGroup {
    /// nodewright.nvidia.com, for tests and trials: a real cluster takes NVIDIA's own
    Nodewright,
    /// skyhook.nvidia.com, for tests and trials: a real cluster takes NVIDIA's own
    Skyhook,
    /// gpu.gatewright.dev, for the GPU inventory
    Gpu,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let definitions = match args.group {
        ApiGroup::Nodewright => crd::for_group(Group::Current).to_vec(),
        ApiGroup::Skyhook => crd::for_group(Group::Legacy).to_vec(),
        ApiGroup::Gpu => gatewright_gpu::crds(),
    };
    std::io::stdout().write_all(gatewright_manifest::to_yaml_stream(&definitions).as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
