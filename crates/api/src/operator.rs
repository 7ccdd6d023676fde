//! Which of NVIDIA's operators runs in the cluster.

mod detect;
mod settings;

use derive_more::Display;
use serde::Serialize;
use strum::VariantArray;

pub use self::detect::{DetectedOperator, OPERATOR_SELECTOR, Workload};
pub use self::settings::OperatorSettings;

/// What the running operator means for legacy objects. Users see these names in JSON and in a metric.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Display, VariantArray)]
pub enum Mode {
    /// A pre-rename operator runs, so legacy objects are still live.
    Old,
    Unknown,
    /// An operator with upstream's own migration bridge runs.
    Bridged,
    /// No operator runs, or only one without a bridge: migrating is our job.
    Ours,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operator {
    pub mode: Mode,
    /// The last mode other than `Unknown`.
    pub last_known: Option<Mode>,
}

impl Operator {
    /// The present mode, or the last known one while it is unknown.
    pub fn best_guess(self) -> Mode {
        match self.mode {
            Mode::Unknown => self.last_known.unwrap_or(Mode::Unknown),
            known => known,
        }
    }
}
