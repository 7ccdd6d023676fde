//! Polling, and calling async clients from blocking tests.

use std::fmt::Debug;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;

/// Generous, because a passing test never reaches it and CI machines are slow.
const TIMEOUT: Duration = Duration::from_mins(1);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);
const PARALLELISM: usize = 8;

pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    install_crypto_provider();
    tokio::runtime::Builder::new_multi_thread().enable_all().build().expect("a runtime")
});

pub(crate) fn install_crypto_provider() {
    // It fails only when one is installed already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
}

/// Runs a future to its end. For blocking tests: it panics inside another runtime.
pub fn block_on<F: Future>(future: F) -> F::Output {
    RUNTIME.block_on(future)
}

/// Like [`block_on`], but also allowed inside another runtime.
pub(crate) fn wait_for<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> T {
    let (sender, receiver) = std::sync::mpsc::channel();
    RUNTIME.spawn(async move { sender.send(future.await).is_ok() });
    receiver.recv().expect("the task does not panic")
}

/// What a polled check may return: a `bool`, an `Option` or a `Result`.
pub trait Attempt {
    /// What [`eventually`] returns on success.
    type Output;

    /// The value, or what was seen instead.
    fn outcome(self) -> Result<Self::Output, String>;
}

impl Attempt for bool {
    type Output = ();

    fn outcome(self) -> Result<(), String> {
        self.then_some(()).outcome()
    }
}

impl<T> Attempt for Option<T> {
    type Output = T;

    fn outcome(self) -> Result<T, String> {
        self.ok_or_else(String::new)
    }
}

impl<T, E: Debug> Attempt for Result<T, E> {
    type Output = T;

    fn outcome(self) -> Result<T, String> {
        self.map_err(|seen| format!("; last seen: {seen:?}"))
    }
}

/// Polls until `check` succeeds.
#[track_caller]
pub fn eventually<A: Attempt>(what: &str, check: impl FnMut() -> A) -> A::Output {
    eventually_within(TIMEOUT, what, check)
}

/// Polls until `check` succeeds, for at most `limit`.
#[track_caller]
pub fn eventually_within<A: Attempt>(limit: Duration, what: &str, mut check: impl FnMut() -> A) -> A::Output {
    let start = Instant::now();
    let mut pause = FIRST_PAUSE;
    loop {
        let is_last_try = start.elapsed() >= limit;
        match check().outcome() {
            Ok(value) => return value,
            Err(seen) => assert!(!is_last_try, "timed out after {limit:?} waiting for: {what}{seen}"),
        }
        thread::sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// Calls `work` on every item, several at a time.
pub fn in_parallel<T: Sync>(items: &[T], work: impl Fn(&T) + Sync) {
    let next = AtomicUsize::new(0);
    thread::scope(|scope| {
        for _ in 0..PARALLELISM {
            scope.spawn(|| {
                while let Some(item) = items.get(next.fetch_add(1, Ordering::Relaxed)) {
                    work(item);
                }
            });
        }
    });
}
