//! Progress on standard error. It is drawn only on a terminal, and only once a run has become long.

use std::io::{IsTerminal, stderr};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

const QUIET_START: Duration = Duration::from_millis(200);

/// Clears its line when dropped.
pub struct Progress {
    bar: ProgressBar,
    started: Instant,
}

impl Progress {
    /// Without a `total` it only counts.
    pub fn new(what: &'static str, total: Option<usize>) -> Self {
        let template = if total.is_some() { "{msg} {wide_bar} {pos}/{len}" } else { "{spinner} {msg} {pos}" };
        let bar =
            ProgressBar::with_draw_target(total.map(|total| total as u64), ProgressDrawTarget::hidden())
                .with_style(ProgressStyle::with_template(template).expect("the templates are valid"))
                .with_finish(ProgressFinish::AndClear)
                .with_message(what);
        Self { bar, started: Instant::now() }
    }

    pub fn step(&self) {
        if self.bar.is_hidden() && self.started.elapsed() > QUIET_START && stderr().is_terminal() {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.inc(1);
    }
}
