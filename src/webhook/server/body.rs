//! Reading a request's body within its limits of size, time and memory.
//!
//! axum's body limit is not used: it bounds no total, and drops the first bytes, whose `uid` a denial needs.

use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use axum::body::{Body as Incoming, HttpBody};
use bytes::Bytes;
use tokio::time::Instant;

use super::budget::{Budget, LARGE, Lane, Share};
use crate::webhook::review::Refusal;

/// The `uid` comes within a review's first hundred bytes.
const PREFIX: usize = 4096;
/// Each connection may hold this much without a claim on the budget. So most reviews never wait,
/// and merely announcing a body claims nothing.
const ALLOWANCE: usize = 64 << 10;
/// How long a body may pause, or keep memory that another is waiting for, before it must give way.
const STALL_LIMIT: Duration = Duration::from_secs(1);
/// A body that keeps this pace, in bytes per [`STALL_LIMIT`], is not taken for a stalled one.
const MIN_PACE: usize = 1 << 20;
/// A refused body is read to its end only up to this many times the size limit.
const DISCARDED_LIMITS: usize = 4;

pub struct Body {
    pub bytes: Bytes,
    _share: Option<Share>,
}

pub enum Unread {
    Refused(Refusal),
    /// The caller hung up, or broke the framing.
    Gone,
}

pub struct Reader {
    incoming: Incoming,
    declared: Option<usize>,
    limit: usize,
    began: Instant,
    deadline: Instant,
    received: usize,
    /// The body so far. After a refusal, only its first bytes.
    buffer: Vec<u8>,
    ended: bool,
}

impl Reader {
    pub fn new(incoming: Incoming, limit: usize, began: Instant, deadline: Instant) -> Self {
        let declared =
            incoming.size_hint().exact().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        Self {
            incoming,
            declared,
            limit,
            began,
            deadline,
            received: 0,
            buffer: Vec::new(),
            ended: declared == Some(0),
        }
    }

    pub async fn read(&mut self, budget: &Budget) -> Result<Body, Unread> {
        let too_large = Unread::Refused(Refusal::TooLarge { limit: self.limit });
        if self.declared.is_some_and(|length| length > self.limit) {
            return Err(too_large);
        }
        let mut share = None;
        let mut holder: Option<(&Lane, Instant)> = None;
        while let Some(piece) = self.next(self.deadline, holder).await? {
            // The usual case: the whole body came at once, and is used where it lies.
            if self.ended && self.buffer.is_empty() && self.received <= self.limit {
                return Ok(Body { bytes: piece, _share: None });
            }
            if self.received > self.limit {
                self.keep_prefix(&piece);
                return Err(too_large);
            } else if self.received <= ALLOWANCE {
                self.buffer
                    .reserve_exact(self.declared.unwrap_or(ALLOWANCE).min(ALLOWANCE) - self.buffer.len());
            } else if self.received > self.buffer.capacity() {
                let Some(lane) = self.make_room(budget, &mut share).await else {
                    self.keep_prefix(&piece);
                    return Err(Unread::Refused(Refusal::Overloaded));
                };
                holder = Some((lane, Instant::now()));
            }
            self.buffer.extend_from_slice(&piece);
        }
        Ok(Body { bytes: std::mem::take(&mut self.buffer).into(), _share: share })
    }

    /// Claims all that the body will need in one step, so that no two bodies can each hold half of
    /// what they need. A body of undeclared length is taken to be small until it proves otherwise.
    async fn make_room<'a>(&mut self, budget: &'a Budget, share: &mut Option<Share>) -> Option<&'a Lane> {
        let size =
            self.declared.unwrap_or(if self.received <= LARGE { LARGE.min(self.limit) } else { self.limit });
        let lane = if size > LARGE { &budget.large } else { &budget.small };
        // The other half of the time is for reading the body, whether to review or to refuse it.
        *share = Some(lane.take(size, self.began + (self.deadline - self.began) / 2).await?);
        self.buffer.reserve_exact(size - self.buffer.len());
        Some(lane)
    }

    /// Throws the rest away, since a client that is still writing would miss the refusal.
    /// Returns the body's first bytes, and whether its end was reached.
    pub async fn discard(mut self, until: Instant) -> (Vec<u8>, bool) {
        self.buffer = self.buffer[..self.buffer.len().min(PREFIX)].to_vec();
        let most = self.limit.saturating_mul(DISCARDED_LIMITS);
        while self.received < PREFIX || self.declared.unwrap_or(self.received) <= most {
            match self.next(until.min(Instant::now() + STALL_LIMIT), None).await {
                Ok(Some(piece)) => self.keep_prefix(&piece),
                Ok(None) | Err(_) => break,
            }
        }
        (self.buffer, self.ended)
    }

    fn keep_prefix(&mut self, piece: &[u8]) {
        let wanted = PREFIX.saturating_sub(self.buffer.len());
        self.buffer.extend_from_slice(&piece[..piece.len().min(wanted)]);
    }

    /// Sets no timer: the connection is polled on a tick, and the clock is read only while waiting.
    async fn next(
        &mut self,
        until: Instant,
        holder: Option<(&Lane, Instant)>,
    ) -> Result<Option<Bytes>, Unread> {
        std::future::poll_fn(|cx| {
            while !self.ended {
                match Pin::new(&mut self.incoming).poll_frame(cx) {
                    Poll::Ready(Some(Ok(frame))) => {
                        if let Ok(piece) = frame.into_data() {
                            self.received = self.received.saturating_add(piece.len());
                            self.ended = self.declared == Some(self.received);
                            return Poll::Ready(Ok(Some(piece)));
                        }
                    }
                    Poll::Ready(Some(Err(_))) => return Poll::Ready(Err(Unread::Gone)),
                    Poll::Ready(None) => self.ended = true,
                    Poll::Pending => {
                        return self.overdue(until, holder).map(|refusal| Err(Unread::Refused(refusal)));
                    }
                }
            }
            Poll::Ready(Ok(None))
        })
        .await
    }

    fn overdue(&self, until: Instant, holder: Option<(&Lane, Instant)>) -> Poll<Refusal> {
        let now = Instant::now();
        let earned = STALL_LIMIT * u32::try_from(1 + self.received / MIN_PACE).unwrap_or(u32::MAX);
        if now >= until {
            Poll::Ready(Refusal::BodyTimeout)
        } else if holder.is_some_and(|(lane, since)| lane.is_contended() && now > since + earned) {
            Poll::Ready(Refusal::Overloaded)
        } else {
            Poll::Pending
        }
    }
}
