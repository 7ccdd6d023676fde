//! The memory that bodies may hold between them.
//!
//! tower's concurrency limit would count requests, whose sizes differ a thousandfold.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use gatewright_runtime::metrics::register;
use gatewright_settings::webhook::ServerSettings;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

/// Above this a body is large: it draws on a budget of its own and is reviewed on another thread.
pub const LARGE: usize = 256 << 10;
/// A waiting body holds its connection's buffers, and in a longer queue it would time out anyway.
const MAX_WAITING: usize = 64;

/// The memory is split in two lanes, so that large bodies cannot use up that of small ones.
pub struct Budget {
    pub small: Lane,
    pub large: Lane,
}

impl Budget {
    pub fn new(settings: &ServerSettings, registry: &mut Registry) -> Self {
        let held: Gauge = register(registry, "gatewright_buffered_bytes", "Memory claimed by bodies");
        let total = settings.max_buffered_bytes;
        let small = (total / 4).min(total - settings.max_body_bytes);
        let lane = |bytes| Lane {
            bytes: Arc::new(Semaphore::new(bytes)),
            waiting: AtomicUsize::new(0),
            held: held.clone(),
        };
        Self { small: lane(small), large: lane(total - small) }
    }
}

pub struct Lane {
    bytes: Arc<Semaphore>,
    waiting: AtomicUsize,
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

struct Waiting<'a>(&'a AtomicUsize);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl Lane {
    pub fn is_contended(&self) -> bool {
        self.waiting.load(Relaxed) > 0
    }

    /// `None` if the bytes are not free by `until`.
    pub async fn take(&self, bytes: usize, until: Instant) -> Option<Share> {
        let bytes = u32::try_from(bytes).ok()?;
        let permit = match Arc::clone(&self.bytes).try_acquire_many_owned(bytes) {
            Ok(permit) => permit,
            Err(_) if self.waiting.load(Relaxed) >= MAX_WAITING => return None,
            Err(_) => {
                self.waiting.fetch_add(1, Relaxed);
                let _waiting = Waiting(&self.waiting);
                timeout_at(until, Arc::clone(&self.bytes).acquire_many_owned(bytes)).await.ok()?.ok()?
            }
        };
        self.held.inc_by(bytes.into());
        Some(Share { _permit: permit, bytes, held: self.held.clone() })
    }
}
