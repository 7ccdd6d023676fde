use std::io::{self, BufWriter, Write, stderr, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use gatewright_k8s::counted;
use gatewright_manifest::migrate::{Rewrite, migrate, unified_diff};
use gatewright_manifest::report::Report;
use gatewright_manifest::{Input, inputs};

use crate::cli::files;

/// Rewrite Skyhook manifests as NodeWright manifests
///
/// Changes apiVersion, kind and the pause and disable annotations, and no other byte. What needs a person
/// goes to standard error. Exits with 1 if a file had to be left as it was, and 2 if it could not run.
#[derive(clap::Args)]
pub struct Args {
    /// Files, folders, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Print the changes as a unified diff, instead of the rewritten files
    #[arg(long)]
    diff: bool,
    /// Replace each file, atomically, instead of printing it
    #[arg(long, conflicts_with = "diff")]
    write: bool,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let paths = inputs(&args.paths)?;
    let is_piped = paths.iter().any(|path| files::is_standard_input(path));
    ensure!(!(args.write && is_piped), "--write needs files; it cannot replace standard input");
    // Every file is read before any is written.
    let rewrites = files::in_parallel("Reading", &paths, |path| Input::read(path).map(migrate));
    let rewrites = rewrites.into_iter().collect::<Result<Vec<_>, _>>()?;
    let changed: Vec<_> = (paths.iter().zip(&rewrites))
        .filter_map(|(path, it)| Some((path, &it.original, it.rewritten.as_ref()?)))
        .collect();

    let mut out = BufWriter::new(stdout());
    if args.write {
        let written = files::in_parallel("Writing", &changed, |(path, _, new)| {
            gatewright_files::rewrite(path, &new.bytes())
                .with_context(|| format!("cannot replace {}, which is unchanged", path.display()))
        });
        written.into_iter().collect::<anyhow::Result<()>>()?;
    } else if args.diff {
        changed.iter().try_for_each(|(_, old, new)| out.write_all(unified_diff(old, new).as_bytes()))?;
    } else {
        print(&mut out, &rewrites)?;
    }
    out.flush()?;

    let mut report = Report::default();
    for rewrite in &rewrites {
        report.add(rewrite.result(), rewrite.diagnostics.iter().cloned());
    }
    files::show(&report, stderr())?;
    let for_a_person = report.summary.errors + report.summary.warnings;
    if args.write || for_a_person > 0 {
        let (changed, files, places) =
            (changed.len(), counted(paths.len(), "file"), counted(for_a_person, "place"));
        let verb = if args.write { "Rewrote" } else { "Would rewrite" };
        eprintln!("{verb} {changed} of {files}, with {places} for a person to look at.");
    }
    Ok(ExitCode::from(u8::from(report.summary.errors > 0)))
}

/// One file keeps its bytes. Several make one stream of documents, in which a BOM would be out of place.
fn print(out: &mut impl Write, rewrites: &[Rewrite]) -> io::Result<()> {
    if let [only] = rewrites {
        return out.write_all(&only.result().bytes());
    }
    rewrites.iter().map(|rewrite| rewrite.result().text()).try_for_each(|text| {
        let separator = if text.starts_with("---") { "" } else { "---\n" };
        write!(out, "{separator}{text}{}", if text.is_empty() || text.ends_with('\n') { "" } else { "\n" })
    })
}
