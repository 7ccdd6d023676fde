//! The load generator: HTTP/1.1 over kept-alive TLS connections, as the API server calls a webhook.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use bytes::Bytes;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, SignatureScheme};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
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
    Unthrottled,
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

type Connection = tokio_rustls::client::TlsStream<TcpStream>;

async fn connect(address: SocketAddr) -> anyhow::Result<Connection> {
    let config = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(AnyCertificate));
    let connector = tokio_rustls::TlsConnector::from(Arc::new(config.with_no_client_auth()));
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    Ok(connector.connect(address.ip().into(), stream).await?)
}

impl Call {
    fn request(&self, http_version: &str) -> Vec<u8> {
        let Self { path, body, .. } = self;
        let headers =
            format!("host: localhost\r\ncontent-type: application/json\r\ncontent-length: {}", body.len());
        [format!("POST {path} HTTP/{http_version}\r\n{headers}\r\n\r\n").as_bytes(), body].concat()
    }
}

/// Returns where the body starts in `answer`. A full HTTP client costs more per call than the fastest
/// servers here, and would leave them idle.
async fn post(connection: &mut Connection, request: &[u8], answer: &mut Vec<u8>) -> anyhow::Result<usize> {
    connection.write_all(request).await?;
    connection.flush().await?;
    answer.clear();
    loop {
        let is_closed = connection.read_buf(answer).await? == 0;
        let mut headers = [httparse::EMPTY_HEADER; 16];
        let mut head = httparse::Response::new(&mut headers);
        if let httparse::Status::Complete(start) = head.parse(answer)? {
            ensure!(head.code == Some(200), "a server answered with HTTP {:?}", head.code);
            let length =
                head.headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length"));
            let is_whole = match length {
                Some(length) => answer.len() - start == str::from_utf8(length.value)?.parse::<usize>()?,
                None => is_closed || answer.ends_with(b"\r\n0\r\n\r\n"),
            };
            if is_whole {
                return Ok(start);
            }
        }
        ensure!(!is_closed, "a server closed the connection without an answer");
    }
}

/// The `response` to one call. HTTP/1.0 rules out a chunked one.
pub async fn once(call: &Call) -> anyhow::Result<Value> {
    let mut answer = Vec::new();
    let start = post(&mut connect(call.address).await?, &call.request("1.0"), &mut answer).await?;
    Ok(serde_json::from_slice::<Value>(&answer[start..])?["response"].take())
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
                #[expect(clippy::disallowed_methods, reason = "only the two programs supervise their tasks")]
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
    let (request, mut answer, mut latencies) =
        (call.request("1.1"), Vec::with_capacity(16 << 10), Vec::new());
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
        post(&mut connection, &request, &mut answer).await?;
        latencies.push(sent.elapsed());
    }
}
