//! The TLS configuration in force, which can be replaced while connections are being accepted.

use std::sync::Arc;

use gatewright_settings::webhook::CertificateSettings;
use jiff::Timestamp;
use parking_lot::Mutex;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{RootCertStore, ServerConfig, ServerConnection};
use rustls_pki_types::PrivateKeyDer;
use rustls_pki_types::pem::PemObject;

use super::issue::Pair;
use super::x509::{Certificate, has_name};
use super::{Error, Metrics};

/// AES-128 comes first, as in Go: it decrypts large reviews fastest.
fn provider() -> Arc<CryptoProvider> {
    let mut provider = aws_lc_rs::default_provider();
    provider
        .cipher_suites
        .sort_by_key(|suite| !suite.suite().as_str().is_some_and(|name| name.contains("AES_128")));
    Arc::new(provider)
}

pub(super) fn signing_key(pair: &Pair) -> Result<CertifiedKey, Error> {
    let chain: Vec<_> =
        Certificate::all(&pair.chain).into_iter().map(|certificate| certificate.der).collect();
    if chain.is_empty() {
        return Err(Error::NoCertificate);
    }
    let key = PrivateKeyDer::from_pem_slice(&pair.key).map_err(|_| Error::NoKey)?;
    CertifiedKey::from_der(chain, key, &provider()).map_err(|error| match error {
        rustls::Error::InconsistentKeys(_) => Error::KeyMismatch,
        other => Error::Unusable(other),
    })
}

#[derive(Default)]
struct InForce {
    pair: Option<Pair>,
    client_bundle: Option<Vec<u8>>,
    config: Option<Arc<ServerConfig>>,
}

pub struct Tls {
    in_force: Mutex<InForce>,
    host: Option<String>,
    client_names: Vec<String>,
    pub(super) metrics: Metrics,
}

impl Tls {
    pub fn new(settings: &CertificateSettings, metrics: Metrics) -> Self {
        Self {
            in_force: Mutex::default(),
            host: settings.service_host(),
            client_names: settings.client_names.clone(),
            metrics,
        }
    }

    /// `None` until there is a certificate.
    pub fn config(&self) -> Option<Arc<ServerConfig>> {
        self.in_force.lock().config.clone()
    }

    /// The handshake has verified the client's chain, if one is required. This checks its name.
    pub fn admits(&self, connection: &ServerConnection) -> bool {
        self.client_names.is_empty()
            || connection.peer_certificates().and_then(<[_]>::first).is_some_and(|leaf| {
                has_name(leaf, |name| self.client_names.iter().any(|allowed| allowed == name))
            })
    }

    pub(super) fn pair(&self) -> Option<Pair> {
        self.in_force.lock().pair.clone()
    }

    /// The leaf of a pair that is fit to be served.
    pub(super) fn check(&self, pair: &Pair) -> Result<Certificate, Error> {
        signing_key(pair)?;
        let leaf = Certificate::all(&pair.chain).into_iter().next().ok_or(Error::NoCertificate)?;
        leaf.check_dates(Timestamp::now())?;
        self.host.as_ref().map_or(Ok(()), |host| leaf.check_name(host))?;
        Ok(leaf)
    }

    /// Serves `pair` from the next handshake on. After an error the last good pair stays.
    pub(super) fn serve(&self, pair: &Pair) -> Result<(), Error> {
        if self.pair().as_ref() == Some(pair) {
            return Ok(());
        }
        let leaf = self.check(pair)?;
        let mut in_force = self.in_force.lock();
        in_force.config = Some(config(pair, verifier(in_force.client_bundle.as_deref())?)?);
        in_force.pair = Some(pair.clone());
        drop(in_force);
        self.metrics.expiry.set(leaf.not_after.as_second());
        tracing::info!(expires = %leaf.not_after, "serving a new certificate");
        Ok(())
    }

    /// Requires of every client a certificate from one of these CAs.
    pub(super) fn require_clients_from(&self, bundle: Vec<u8>) -> Result<(), Error> {
        let mut in_force = self.in_force.lock();
        if in_force.client_bundle.as_ref() != Some(&bundle) {
            let verifier = verifier(Some(&bundle))?;
            in_force.config = in_force.pair.as_ref().map(|pair| config(pair, verifier)).transpose()?;
            in_force.client_bundle = Some(bundle);
        }
        Ok(())
    }
}

fn verifier(bundle: Option<&[u8]>) -> Result<Arc<dyn ClientCertVerifier>, Error> {
    let Some(bundle) = bundle else { return Ok(WebPkiClientVerifier::no_client_auth()) };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(Certificate::all(bundle).into_iter().map(|ca| ca.der));
    WebPkiClientVerifier::builder_with_provider(Arc::new(roots), provider())
        .build()
        .map_err(|_| Error::NoCertificate)
}

fn config(pair: &Pair, clients: Arc<dyn ClientCertVerifier>) -> Result<Arc<ServerConfig>, Error> {
    let mut config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(Error::Unusable)?
        .with_client_cert_verifier(clients)
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(signing_key(pair)?)));
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    config.ignore_client_order = true;
    // The API server does not resume sessions.
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = 0;
    Ok(Arc::new(config))
}
