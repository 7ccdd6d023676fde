//! Waiting for a change to propagate, without comparing clocks.

use std::time::Duration;

use tokio::time::Instant;

/// How long a value has stayed the same, by this replica's own monotonic clock.
pub(super) struct UnchangedFor<T>(Option<(T, Instant)>);

impl<T: PartialEq> UnchangedFor<T> {
    pub fn new() -> Self {
        Self(None)
    }

    /// `None` starts the count over.
    pub fn observe(&mut self, value: Option<T>) -> Duration {
        if self.0.as_ref().map(|(known, _)| known) != value.as_ref() {
            self.0 = value.map(|value| (value, Instant::now()));
        }
        self.0.as_ref().map(|(_, since)| since.elapsed()).unwrap_or_default()
    }
}
