//! The memory that bodies may hold between them.

use std::cell::Cell;
use std::sync::Arc;

use gatewright_settings::webhook::ServerSettings;
use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

/// Above this a body is large: it draws on a budget of its own and is reviewed on another thread.
pub const LARGE: usize = 256 << 10;
/// Each waiter holds its connection's buffers, and beyond this would only wait to be refused.
const MOST_WAITING: usize = 64;

/// Large bodies can use up only their own lane.
pub struct Budget {
    pub small: Lane,
    pub large: Lane,
}

impl Budget {
    pub fn new(settings: &ServerSettings, held: &Gauge) -> Self {
        let total = settings.max_buffered_bytes;
        let small = (total / 4).min(total - settings.max_body_bytes);
        let lane = |bytes| Lane {
            bytes: Arc::new(Semaphore::new(bytes)),
            waiting: Cell::new(0),
            held: held.clone(),
        };
        Self { small: lane(small), large: lane(total - small) }
    }
}

pub struct Lane {
    bytes: Arc<Semaphore>,
    waiting: Cell<usize>,
    held: Gauge,
}

/// Bytes of a lane, given back on drop.
pub struct Share {
    _permit: OwnedSemaphorePermit,
    bytes: u32,
    held: Gauge,
}

impl Drop for Share {
    fn drop(&mut self) {
        self.held.dec_by(self.bytes.into());
    }
}

struct Waiting<'a>(&'a Cell<usize>);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.set(self.0.get() - 1);
    }
}

impl Lane {
    pub fn is_contended(&self) -> bool {
        self.waiting.get() > 0
    }

    /// `None` if the bytes are not free by `until`.
    pub async fn take(&self, bytes: usize, until: Instant) -> Option<Share> {
        let bytes = u32::try_from(bytes).ok()?;
        let permit = match Arc::clone(&self.bytes).try_acquire_many_owned(bytes) {
            Ok(permit) => permit,
            Err(_) if self.waiting.get() >= MOST_WAITING => return None,
            Err(_) => {
                self.waiting.set(self.waiting.get() + 1);
                let _waiting = Waiting(&self.waiting);
                timeout_at(until, Arc::clone(&self.bytes).acquire_many_owned(bytes)).await.ok()?.ok()?
            }
        };
        self.held.inc_by(bytes.into());
        Some(Share { _permit: permit, bytes, held: self.held.clone() })
    }
}
