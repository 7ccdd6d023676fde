//! Delays between attempts.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

/// Delays that double up to a ceiling, less a random part so that replicas do not retry together.
#[derive(Debug)]
pub struct Backoff(ExponentialBackoff);

impl Backoff {
    /// The first delay is at most `first`, and none is longer than `most`.
    pub fn new(first: Duration, most: Duration) -> Self {
        // backon's jitter adds up to the whole delay.
        let delays = ExponentialBuilder::new().with_min_delay(first / 2).with_max_delay(most / 2);
        Self(delays.with_jitter().without_max_times().build())
    }

    /// How long to wait before the next attempt.
    pub fn next_delay(&mut self) -> Duration {
        self.0.next().expect("the number of attempts has no limit")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_the_ceiling() {
        let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(5));
        for most in [1000, 2000, 4000, 5000, 5000] {
            assert!((most / 2..=most).contains(&backoff.next_delay().as_millis()));
        }
    }
}
