//! What both programs need to run: client, watches, logs, probes and shutdown.

pub mod admin;
mod backoff;
pub mod cache;
pub mod client;
pub mod logs;
pub mod shutdown;
mod source;

pub use backoff::Backoff;
pub use source::{Presence, ReadError, Source, custom_resource, resource};

/// Runs a command's asynchronous part on the calling thread.
pub fn block_on<F: Future>(future: F) -> std::io::Result<F::Output> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(future))
}
