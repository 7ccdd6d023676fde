//! Progress on standard error. It is drawn only on a terminal, and only once a run has become long.

use std::io::{IsTerminal, stderr};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const TICK: Duration = Duration::from_millis(150);

/// Clears its line when dropped.
pub struct Progress {
    bar: ProgressBar,
    /// Draws by the clock, since one step can be the whole wait. Dropping the sender stops it.
    painter: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Progress {
    /// Without a `total` it only counts.
    pub fn new(what: &'static str, total: Option<usize>) -> Self {
        let template =
            if total.is_some() { "{spinner} {msg} {wide_bar} {pos}/{len}" } else { "{spinner} {msg} {pos}" };
        let bar =
            ProgressBar::with_draw_target(total.map(|total| total as u64), ProgressDrawTarget::hidden())
                .with_style(ProgressStyle::with_template(template).expect("the templates are valid"))
                .with_message(what);
        let painter = stderr().is_terminal().then(|| {
            let ((stop, stopped), bar) = (mpsc::channel(), bar.clone());
            let paint = move || {
                while stopped.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                    if bar.is_hidden() {
                        bar.set_draw_target(ProgressDrawTarget::stderr());
                    }
                    bar.tick();
                }
                bar.finish_and_clear();
            };
            (stop, thread::spawn(paint))
        });
        Self { bar, painter }
    }

    pub fn step(&self) {
        self.bar.inc(1);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((stop, painter)) = self.painter.take() {
            drop(stop);
            // The line must be gone before the command prints its result.
            _ = painter.join();
        }
    }
}
