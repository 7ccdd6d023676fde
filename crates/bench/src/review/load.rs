//! The load generator: HTTP/1.1 over kept-alive TLS connections, as the API server calls a webhook.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, SignatureScheme};
use serde_json::Value;
use tokio::net::TcpStream;

const CONNECTIONS: u32 = 8;

#[derive(Clone)]
pub struct Call {
    pub address: SocketAddr,
    pub path: String,
    pub body: Bytes,
}

#[derive(Clone, Copy)]
pub enum Pace {
    /// Each connection calls again as soon as it has its answer.
    Flat,
    PerSecond(f64),
}

pub struct Latencies(Vec<Duration>);

impl FromIterator<Duration> for Latencies {
    fn from_iter<I: IntoIterator<Item = Duration>>(latencies: I) -> Self {
        let mut latencies = Vec::from_iter(latencies);
        latencies.sort_unstable();
        Self(latencies)
    }
}

impl Latencies {
    pub fn count(&self) -> f64 {
        u32::try_from(self.0.len()).map_or(f64::MAX, f64::from)
    }

    pub fn micros(&self, percentile: usize) -> f64 {
        self.0[self.0.len() * percentile / 100].as_secs_f64() * 1e6
    }
}

/// Every server here is a local process that the caller named, so its certificate does not matter.
#[derive(Debug)]
struct AnyCertificate;

type Verified<T> = Result<T, rustls::Error>;

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Verified<ServerCertVerified> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        rustls::crypto::aws_lc_rs::default_provider().signature_verification_algorithms.supported_schemes()
    }
}

type Connection = SendRequest<Full<Bytes>>;

async fn connect(address: SocketAddr) -> anyhow::Result<Connection> {
    let config = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(AnyCertificate));
    let connector = tokio_rustls::TlsConnector::from(Arc::new(config.with_no_client_auth()));
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    let stream = connector.connect(address.ip().into(), stream).await?;
    let (connection, driver) = http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(driver);
    Ok(connection)
}

async fn post(connection: &mut Connection, call: &Call) -> anyhow::Result<Bytes> {
    let request = hyper::Request::post(&call.path)
        .header("host", "localhost")
        .header("content-type", "application/json");
    connection.ready().await?;
    let response = connection.send_request(request.body(Full::new(call.body.clone()))?).await?;
    ensure!(response.status() == 200, "{} answered with HTTP {}", call.address, response.status());
    Ok(response.into_body().collect().await?.to_bytes())
}

/// The `response` to one call.
pub async fn once(call: &Call) -> anyhow::Result<Value> {
    let answer = post(&mut connect(call.address).await?, call).await?;
    Ok(serde_json::from_slice::<Value>(&answer)?["response"].take())
}

/// Runs on a thread of its own, and so on one core at most, leaving the rest to the server.
pub async fn run(call: &Call, pace: Pace, length: Duration) -> anyhow::Result<Latencies> {
    let call = call.clone();
    let generate = move || {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let connections =
                futures::future::try_join_all((0..CONNECTIONS).map(|_| connect(call.address))).await?;
            let start = Instant::now();
            let callers = connections.into_iter().zip(0..).map(|(connection, turn)| {
                tokio::spawn(keep_calling(connection, call.clone(), pace, turn, start..start + length))
            });
            let results = futures::future::try_join_all(callers).await?;
            Ok(results.into_iter().collect::<anyhow::Result<Vec<_>>>()?.into_iter().flatten().collect())
        })
    };
    tokio::task::spawn_blocking(generate).await.context("the load generator failed")?
}

async fn keep_calling(
    mut connection: Connection,
    call: Call,
    pace: Pace,
    mut turn: u32,
    period: std::ops::Range<Instant>,
) -> anyhow::Result<Vec<Duration>> {
    let mut latencies = Vec::new();
    loop {
        if let Pace::PerSecond(rate) = pace {
            let due = period.start + Duration::from_secs_f64(f64::from(turn) / rate);
            tokio::time::sleep_until(due.min(period.end).into()).await;
            turn += CONNECTIONS;
        }
        let sent = Instant::now();
        if sent >= period.end {
            return Ok(latencies);
        }
        post(&mut connection, &call).await?;
        latencies.push(sent.elapsed());
    }
}
