use std::io::{BufWriter, Write, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{bail, ensure};
use gatewright_k8s::printable;
use gatewright_manifest::check::{Baseline, Checker, File};

use crate::cli::{files, stored};

/// Check manifests before applying them
///
/// Applies the CRD's defaults and schema, then the webhook's rules. Exits with 0 if there is no error,
/// 1 if there is one, and 2 if it could not run.
#[derive(clap::Args)]
pub struct Args {
    /// Files, folders, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The objects that these would update: a file or folder, or the word `cluster`
    #[arg(long, value_name = "PATH|cluster")]
    against: Option<PathBuf>,
    /// How to print the findings
    #[arg(short, long, value_enum, default_value_t = Output::Text)]
    output: Output,
    #[command(flatten, next_help_heading = "With --against cluster")]
    cluster: stored::Access,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Text,
    Json,
    Sarif,
    Github,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let pipes_both = args.against.as_deref().is_some_and(files::is_standard_input)
        && args.paths.iter().any(|path| files::is_standard_input(path));
    ensure!(!pipes_both, "standard input can hold the new objects or the old ones, not both");
    let files = files::load(&args.paths)?;
    let baseline = match &args.against {
        None => Baseline::default(),
        Some(word) if word.as_os_str() == "cluster" => from_cluster(args, &files)?,
        Some(path) => from_files(path)?,
    };
    let report = files::report(&files, &Checker::new(&files, &baseline));
    let mut out = BufWriter::new(stdout());
    match args.output {
        Output::Text => files::show(&report, stdout())?,
        Output::Json => report.write_json(&mut out)?,
        Output::Sarif => report.write_sarif(&mut out)?,
        Output::Github => report.write_github(&mut out)?,
    }
    if matches!(args.output, Output::Text | Output::Github) {
        writeln!(out, "{}", report.summary)?;
    }
    out.flush()?;
    Ok(ExitCode::from(u8::from(report.summary.errors > 0)))
}

#[tokio::main(flavor = "current_thread")]
async fn from_cluster(args: &Args, files: &[File]) -> anyhow::Result<Baseline> {
    let client = args.cluster.connect(files).await?;
    args.cluster.baseline(&client, files, stored::facts(&client, None).await?).await
}

/// An old file that cannot be read would make its objects pass as new, so it stops the check.
fn from_files(path: &Path) -> anyhow::Result<Baseline> {
    let mut baseline = Baseline::default();
    for file in files::load(&[path.to_owned()])? {
        if let Some(fault) = file.unreadable() {
            let (line, column) = file.input.position(fault.span.start);
            bail!(
                "cannot read the old objects: {}:{line}:{column}: {}",
                printable(file.input.name()),
                fault.finding.message
            );
        }
        baseline.insert_file(&file);
    }
    Ok(baseline)
}
