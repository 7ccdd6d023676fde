mod status;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use gatewright_trust::Bundle;

/// Inspect trust bundles and the pods that pin them
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Status(status::Args),
    /// Print a bundle's fingerprint
    Fingerprint {
        /// A PEM file of root certificates, or - for standard input
        file: PathBuf,
    },
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    match &args.command {
        Command::Status(args) => status::run(args)?,
        Command::Fingerprint { file } => {
            let file = if file.as_os_str() == "-" { "/dev/stdin".as_ref() } else { file.as_path() };
            writeln!(std::io::stdout(), "{}", Bundle::read(file)?.fingerprint())?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
