//! The migration's controller, and the reads that it shares with the webhook and `gatewright status`.

mod operator_watch;

pub use operator_watch::OperatorWatch;
