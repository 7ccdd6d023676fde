//! The plain-HTTP listener for probes and metrics, apart from any other so that load cannot starve it.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use futures::FutureExt;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::timeout;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const EXCHANGE_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_CONNECTIONS: usize = 64;
const BACKLOG: u32 = 4096;

/// Binds `address`. `[::]` stands for every address, also on a host without IPv6.
pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let bind = |address: SocketAddr| {
        let socket = if address.is_ipv6() { TcpSocket::new_v6() } else { TcpSocket::new_v4() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    match bind(address) {
        Err(error)
            if address.is_ipv6()
                && address.ip().is_unspecified()
                && error.kind() != io::ErrorKind::AddrInUse =>
        {
            bind((Ipv4Addr::UNSPECIFIED, address.port()).into())
        }
        bound => bound,
    }
    .map_err(|error| io::Error::new(error.kind(), format!("cannot listen on {address}: {error}")))
}

/// The next connection. Running out of descriptors is waited out.
pub async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => return stream,
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(250)).await;
            }
        }
    }
}

/// What the process still waits for. It is ready when nothing is held.
#[derive(Clone, Default)]
pub struct Readiness(Arc<Mutex<Vec<&'static str>>>);

/// Keeps the process unready until it is dropped.
#[must_use]
pub struct Hold {
    readiness: Readiness,
    reason: &'static str,
}

impl Readiness {
    /// `reason` shows in the answer of `/readyz` while the hold lives.
    pub fn hold(&self, reason: &'static str) -> Hold {
        self.0.lock().push(reason);
        Hold { readiness: self.clone(), reason }
    }

    fn probe(&self) -> (StatusCode, String) {
        match self.0.lock().as_slice() {
            [] => (StatusCode::OK, "ok\n".to_owned()),
            reasons => (StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {}\n", reasons.join(", "))),
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut reasons = self.readiness.0.lock();
        if let Some(index) = reasons.iter().position(|reason| *reason == self.reason) {
            reasons.remove(index);
        }
    }
}

/// Serves `/healthz`, `/readyz` and `/metrics`.
pub struct Admin {
    listener: TcpListener,
    address: SocketAddr,
}

impl Admin {
    /// Binds now and serves later, so that a port in use stops the start-up.
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let listener = listen(address)?;
        Ok(Self { address: listener.local_addr()?, listener })
    }

    /// With the port that was chosen for port 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until the runtime ends. The build metric is added to `registry`.
    pub fn spawn(self, mut registry: Registry, readiness: Readiness) {
        registry.register(
            "gatewright_build",
            "The running version",
            Info::new([("version", env!("CARGO_PKG_VERSION"))]),
        );
        let registry = Arc::new(registry);
        let routes = Router::new()
            .route("/healthz", get(async || "ok\n"))
            .route("/readyz", get(async move || readiness.probe()))
            .route("/metrics", get(async move || metrics(&registry)));
        crate::tasks::spawn("admin listener", async move {
            let mut open: Vec<JoinHandle<()>> = Vec::new();
            loop {
                let stream = accept(&self.listener).await;
                open.retain(|exchange| !exchange.is_finished());
                // The oldest gives way, so that stalled clients cannot lock a probe out.
                if open.len() == MAX_CONNECTIONS {
                    open.remove(0).abort();
                }
                let exchange = hyper::server::conn::http1::Builder::new()
                    .keep_alive(false)
                    .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes.clone()));
                open.push(crate::tasks::spawn(
                    "admin request",
                    timeout(EXCHANGE_TIMEOUT, exchange).map(drop),
                ));
            }
        });
    }
}

fn metrics(registry: &Registry) -> Result<impl IntoResponse + use<>, StatusCode> {
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, registry)
        .or(Err(StatusCode::INTERNAL_SERVER_ERROR))?;
    Ok(([(header::CONTENT_TYPE, OPEN_METRICS)], text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn readiness_names_what_is_held_until_the_last_hold_goes() {
        let readiness = Readiness::default();
        let (caches, certificate) = (readiness.hold("caches"), readiness.hold("certificate"));
        assert_eq!(readiness.probe().1, "not ready: caches, certificate\n");
        drop(caches);
        assert_eq!(readiness.probe().0, StatusCode::SERVICE_UNAVAILABLE);
        drop(certificate);
        assert_eq!(readiness.probe().0, StatusCode::OK);
    }
}
