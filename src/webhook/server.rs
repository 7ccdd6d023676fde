//! The HTTPS server around [`super::review::Reviewer`].
//!
//! One thread owns every connection and reviews small bodies in place, so a call crosses no thread.
//! Large bodies are reviewed on a second thread, and watches, certificates
//! and probes run on a third, so that neither holds up an ordinary call.

mod body;
mod budget;

mod connection;
mod listener;
mod metrics;
mod router;
mod socket;
mod startup;
mod traces;

pub use self::router::router;
pub(crate) use self::startup::{Options, run};
