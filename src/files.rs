//! Working through the files that a command was given, on every core.

use std::io::{self, BufWriter, Write};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};
use gatewright_manifest::check::{Checker, File};
use gatewright_manifest::report::Report;
use gatewright_manifest::{Input, InputError, inputs};

use crate::progress::Progress;

pub fn is_standard_input(path: &Path) -> bool {
    path == Path::new("-")
}

/// `work` on each item, with the results in the items' order.
pub fn in_parallel<T: Sync, R: Send>(
    what: &'static str,
    items: &[T],
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let (progress, next) = (Progress::new(what, Some(items.len())), AtomicUsize::new(0));
    let share = || {
        let claimed = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let done = claimed.map_while(|index| Some((index, work(items.get(index)?))));
        done.inspect(|_| progress.step()).collect::<Vec<_>>()
    };
    let threads = thread::available_parallelism().map_or(1, NonZero::get).min(items.len());
    let mut results = thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(share)).collect();
        let mut results = share();
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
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
