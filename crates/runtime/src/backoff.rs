//! Delays between attempts.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

/// Delays that double up to a ceiling.
#[derive(Clone, Debug)]
pub struct Backoff {
    first: Duration,
    most: Duration,
    next: Duration,
}

impl Backoff {
    pub fn new(first: Duration, most: Duration) -> Self {
        Self { first, most, next: first }
    }

    /// Up to a quarter is taken off at random, so that replicas do not retry in step.
    pub fn next_delay(&mut self) -> Duration {
        let delay = self.next;
        self.next = delay.saturating_mul(2).min(self.most);
        let [random, ..] = RandomState::new().hash_one(()).to_le_bytes();
        delay.saturating_sub(delay / 1024 * u32::from(random))
    }

    pub fn reset(&mut self) {
        self.next = self.first;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_the_ceiling_and_start_over_after_a_reset() {
        let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(5));
        for _ in 0..2 {
            for most in [1000, 2000, 4000, 5000, 5000] {
                assert!((most * 3 / 4..=most).contains(&backoff.next_delay().as_millis()));
            }
            backoff.reset();
        }
    }
}
