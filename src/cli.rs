//! The command line: parsing, dispatch and exit codes.

mod audit;
mod commands;
mod doctor;
mod files;
mod output;
mod preflight;
mod progress;
mod stored;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use gatewright_k8s::printable;

/// The exit code of a command that could not do its work, as opposed to one that found faults.
const COULD_NOT_RUN: u8 = 2;

/// Admission webhook and tools for NodeWright GPU clusters
#[derive(Parser)]
#[command(name = "gatewright", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Serve(commands::serve::Args),
    Check(commands::check::Args),
    Migrate(commands::migrate::Args),
    Inject(commands::inject::Args),
    Explain(commands::explain::Args),
    Audit(commands::audit::Args),
    Status(commands::status::Args),
    Plan(commands::plan::Args),
    Gpus(commands::gpus::Args),
    Trust(commands::trust::Args),
    Doctor(commands::doctor::Args),
    Crds(commands::crds::Args),
    InstallTrust(commands::install_trust::Args),
    Completions(commands::completions::Args),
}

/// Runs the command that the arguments name.
pub fn main() -> ExitCode {
    let outcome = match &Cli::parse().command {
        Command::Serve(args) => commands::serve::run(args),
        Command::Check(args) => commands::check::run(args),
        Command::Migrate(args) => commands::migrate::run(args),
        Command::Inject(args) => commands::inject::run(args),
        Command::Explain(args) => commands::explain::run(args),
        Command::Audit(args) => commands::audit::run(args),
        Command::Status(args) => commands::status::run(args),
        Command::Plan(args) => commands::plan::run(args),
        Command::Gpus(args) => commands::gpus::run(args),
        Command::Trust(args) => commands::trust::run(args),
        Command::Doctor(args) => commands::doctor::run(args),
        Command::Crds(args) => commands::crds::run(args),
        Command::InstallTrust(args) => Ok(commands::install_trust::run(args)),
        Command::Completions(args) => commands::completions::run(args),
    };
    outcome.unwrap_or_else(|error| {
        // A reader such as `head` has seen all that it wants.
        let reader_left =
            error.downcast_ref::<std::io::Error>().is_some_and(|io| io.kind() == ErrorKind::BrokenPipe);
        if !reader_left {
            let lines: Vec<String> = format!("{error:#}").lines().map(printable).collect();
            eprintln!("gatewright: {}", lines.join("\n"));
        }
        ExitCode::from(COULD_NOT_RUN)
    })
}
