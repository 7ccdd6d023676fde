//! Which of NVIDIA's operators runs in the cluster.

mod detect;
mod settings;

use derive_more::Display;
use serde::Serialize;
use strum::VariantArray;

pub use self::detect::{DetectedOperator, OPERATOR_SELECTOR, Workload};
pub use self::settings::OperatorSettings;

/// Which operator runs, and so who may migrate. Users see these names in JSON and in a metric.
///
/// If several operators run, the first of their modes in this order applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Display, VariantArray)]
pub enum Mode {
    /// An operator from before the rename runs, so legacy objects are still in use.
    Old,
    /// The look-up failed, or a workload may be the operator but cannot be identified.
    Unknown,
    /// An operator with upstream's own migration bridge runs.
    Bridged,
    /// No operator runs, or only one without a bridge, so Gatewright migrates.
    Ours,
}

/// The detected mode, with a fallback for when detection fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operator {
    /// The result of the latest detection.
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
