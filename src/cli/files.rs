//! Working through the files that a command was given, on every core.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};
use gatewright_manifest::check::{Checker, File};
use gatewright_manifest::report::Report;
use gatewright_manifest::{Input, InputError, inputs};
use rayon::prelude::*;

use crate::cli::progress::Progress;

pub fn is_standard_input(path: &Path) -> bool {
    path == Path::new("-")
}

/// `work` on each item, with the results in the items' order.
pub fn in_parallel<T: Sync, R: Send>(
    what: &'static str,
    items: &[T],
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let progress = Progress::new(what, Some(items.len()));
    items.par_iter().map(&work).inspect(|_| progress.step()).collect()
}

pub fn load(paths: &[PathBuf]) -> Result<Vec<File>, InputError> {
    in_parallel("Reading", &inputs(paths)?, |path| Input::read(path).map(File::new)).into_iter().collect()
}

pub fn report<'a>(files: &'a [File], checker: &Checker<'_>) -> Report<'a> {
    let mut report = Report::default();
    for (file, diagnostics) in files.iter().zip(in_parallel("Checking", files, |file| checker.check(file))) {
        report.add(&file.input, diagnostics);
        report.summary.objects += file.candidates().len();
        report.summary.skipped += file.skipped();
    }
    report
}

/// Writes diagnostics for a person, in colour where `stream` takes it.
pub fn show(report: &Report<'_>, stream: impl RawStream) -> io::Result<()> {
    let in_colour = AutoStream::choice(&stream) != ColorChoice::Never;
    let mut out = BufWriter::new(stream);
    report.write_text(&mut out, in_colour)?;
    out.flush()
}
