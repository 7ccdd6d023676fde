//! Background tasks whose panic stops the program, so that the kubelet restarts it.
//!
//! tokio would end only the task, and leave a replica that is ready but no longer renews its certificate.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use tokio::sync::SetOnce;
use tokio::task::JoinHandle;

static FIRST_PANIC: SetOnce<Panicked> = SetOnce::const_new();

/// A task has panicked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the task `{0}` panicked")]
pub struct Panicked(&'static str);

/// Like `tokio::spawn`, but a panic ends the wait in [`crate::shutdown::Shutdown::next`].
pub fn spawn(name: &'static str, task: impl Future<Output = ()> + Send + 'static) -> JoinHandle<()> {
    #[expect(clippy::disallowed_methods, reason = "this is the supervised way")]
    tokio::spawn(async move {
        if AssertUnwindSafe(task).catch_unwind().await.is_err() {
            tracing::error!(task = name, "a task panicked, so the program stops");
            _ = FIRST_PANIC.set(Panicked(name));
        }
    })
}

pub(crate) async fn first_panic() -> Panicked {
    *FIRST_PANIC.wait().await
}
