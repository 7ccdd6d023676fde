//! The lower bound for any webhook: axum and rustls reading a body, and nothing else.

use std::path::PathBuf;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

#[derive(clap::Args)]
pub struct Args {
    certificates: PathBuf,
}

pub async fn run(Args { certificates }: &Args) -> anyhow::Result<()> {
    let chain = vec![CertificateDer::from_pem_file(certificates.join("tls.crt"))?];
    let key = PrivateKeyDer::from_pem_file(certificates.join("tls.key"))?;
    let config =
        rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, key)?;
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config));
    let answer = async |_: Bytes| r#"{"response":{"allowed":true}}"#;
    let router = axum::Router::new().fallback(answer).layer(DefaultBodyLimit::disable());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("{}", serde_json::json!({"message": "listening", "address": listener.local_addr()?}));
    loop {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        let (handshake, service) = (acceptor.accept(stream), TowerToHyperService::new(router.clone()));
        #[expect(clippy::disallowed_methods, reason = "only the two programs supervise their tasks")]
        tokio::spawn(async move {
            let stream = TokioIo::new(handshake.await?);
            anyhow::Ok(hyper::server::conn::http1::Builder::new().serve_connection(stream, service).await?)
        });
    }
}
