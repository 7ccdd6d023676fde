//! One connection: its handshake, and the deadlines between and within calls.

use std::cell::Cell;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use axum::Router;
use axum::response::Response;
use futures::FutureExt;
use gatewright_settings::webhook::ServerSettings;
use http::header::{CONNECTION, HeaderValue};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::io::InspectReader;
use tower_service::Service;

use super::metrics::{ConnectionMetrics, Dropped};
use super::socket::with_read_ahead;
use crate::webhook::certs::Tls;

/// A busy connection is polled at least this often. Its deadlines are checked then, so that no call
/// has to set a timer of its own.
const TICK: Duration = Duration::from_millis(250);
/// Bounds a request's headers, and each piece in which a body is handed over.
const HTTP_BUFFER: usize = 32 << 10;

/// What all connections share.
pub struct Server {
    pub settings: ServerSettings,
    pub tls: Arc<Tls>,
    pub router: Router,
    pub metrics: ConnectionMetrics,
    pub draining: Cell<bool>,
}

impl Server {
    async fn call(&self, request: http::Request<Incoming>, activity: &Activity) -> Response {
        activity.enter(Phase::Call, Instant::now());
        let Ok(mut response) = self.router.clone().call(request).await;
        let ended = Instant::now();
        activity.enter(Phase::Idle, ended);
        // Asking the client to close, unlike closing, cannot race with its next call.
        if self.draining.get() || ended - activity.opened > *self.settings.max_connection_age {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Handshake,
    Idle,
    Headers,
    Call,
}

pub struct Activity {
    opened: Instant,
    phase: Cell<Phase>,
    since: Cell<Instant>,
    has_answered: Cell<bool>,
}

impl Activity {
    pub fn new() -> Self {
        let opened = Instant::now();
        Self {
            opened,
            phase: Cell::new(Phase::Handshake),
            since: Cell::new(opened),
            has_answered: Cell::new(false),
        }
    }

    fn enter(&self, phase: Phase, now: Instant) {
        if self.phase.replace(phase) == Phase::Call {
            self.has_answered.set(true);
        }
        self.since.set(now);
    }

    pub fn is_in_call(&self) -> bool {
        matches!(self.phase.get(), Phase::Headers | Phase::Call)
    }

    /// The lowest is evicted first: connections that never completed a call, then those that have waited longest.
    pub fn eviction_rank(&self) -> (bool, Instant) {
        (self.has_answered.get(), self.since.get())
    }
}

pub async fn serve(stream: TcpStream, server: Rc<Server>, activity: Rc<Activity>) {
    if let Err(reason) = serve_http(stream, &server, &activity).await {
        server.metrics.dropped(reason);
    }
}

async fn serve_http(stream: TcpStream, server: &Server, activity: &Activity) -> Result<(), Dropped> {
    let acceptor = TlsAcceptor::from(server.tls.config().ok_or(Dropped::NoCertificate)?);
    stream.set_nodelay(true).map_err(|_| Dropped::Handshake)?;
    let handshake = acceptor.accept(with_read_ahead(stream));
    let stream = timeout(*server.settings.handshake_timeout, handshake)
        .await
        .map_err(|_| Dropped::HandshakeTimeout)?
        .map_err(|error| {
            tracing::debug!(%error, "TLS handshake failed");
            Dropped::Handshake
        })?;
    if !server.tls.admits(stream.get_ref().1) {
        return Err(Dropped::ClientName);
    }

    // The API server may pool a connection before its first call, so it counts as idle.
    activity.enter(Phase::Idle, Instant::now());
    // hyper's header timeout also runs between requests. Ours starts with a request's first byte.
    let stream = InspectReader::new(stream, |_: &[u8]| {
        if activity.phase.get() == Phase::Idle {
            activity.enter(Phase::Headers, Instant::now());
        }
    });
    let mut http = pin!(
        http1::Builder::new()
            .auto_date_header(false)
            .writev(false)
            .max_buf_size(HTTP_BUFFER)
            .serve_connection(
                TokioIo::new(stream),
                service_fn(|request| server.call(request, activity).never_error()),
            )
    );
    let mut timer = pin!(sleep_until(activity.since.get() + TICK));
    std::future::poll_fn(|cx| {
        if let Poll::Ready(ended) = http.as_mut().poll(cx) {
            return Poll::Ready(if ended.is_err_and(|error| error.is_parse()) {
                Err(Dropped::NotHttp)
            } else {
                Ok(())
            });
        }
        let (phase, since) = (activity.phase.get(), activity.since.get());
        let limit = match phase {
            Phase::Idle => Some((since + *server.settings.idle_timeout, Dropped::IdleTimeout)),
            Phase::Headers => Some((since + *server.settings.header_timeout, Dropped::HeaderTimeout)),
            Phase::Handshake | Phase::Call => None,
        };
        if phase != Phase::Idle && timer.deadline() > Instant::now() + TICK {
            timer.as_mut().reset(Instant::now() + TICK);
        }
        while timer.as_mut().poll(cx).is_ready() {
            let now = Instant::now();
            match limit {
                Some((deadline, reason)) if deadline <= now => return Poll::Ready(Err(reason)),
                Some((deadline, _)) if phase == Phase::Idle && now > since + TICK => {
                    timer.as_mut().reset(deadline);
                }
                _ => timer.as_mut().reset(now + TICK),
            }
        }
        Poll::Pending
    })
    .await
}
