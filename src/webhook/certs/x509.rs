//! Reading certificates, and judging them as the API server does.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, RootCertStore};
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, ServerName, UnixTime};
use x509_parser::prelude::{GeneralName, X509Certificate};

use super::Error;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Certificate {
    pub der: CertificateDer<'static>,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
    pub public_key: Vec<u8>,
}

fn parse(der: &[u8]) -> Option<X509Certificate<'_>> {
    x509_parser::parse_x509_certificate(der).ok().map(|(_, certificate)| certificate)
}

impl Certificate {
    /// The certificates in a PEM text. Anything else is passed over, as Go does in a bundle.
    pub fn all(pem: &[u8]) -> Vec<Self> {
        CertificateDer::pem_slice_iter(pem).flatten().filter_map(Self::from_der).collect()
    }

    fn from_der(der: CertificateDer<'static>) -> Option<Self> {
        let parsed = parse(&der)?;
        // "Never expires" is written as the last second of 9999, which is past jiff's range.
        let time = |seconds| Timestamp::from_second(seconds).unwrap_or(Timestamp::MAX);
        Some(Self {
            not_before: time(parsed.validity().not_before.timestamp()),
            not_after: time(parsed.validity().not_after.timestamp()),
            public_key: parsed.public_key().subject_public_key.data.to_vec(),
            der,
        })
    }

    pub fn check_dates(&self, now: Timestamp) -> Result<(), Error> {
        if (self.not_before..=self.not_after).contains(&now) {
            Ok(())
        } else {
            Err(Error::OutOfDate { from: self.not_before, until: self.not_after })
        }
    }

    pub fn check_name(&self, host: &str) -> Result<(), Error> {
        let wrong = || Error::WrongName(host.to_owned());
        let parsed = ParsedCertificate::try_from(&self.der).map_err(Error::Unusable)?;
        verify_server_name(&parsed, &ServerName::try_from(host).map_err(|_| wrong())?).map_err(|_| wrong())
    }

    pub fn time_left(&self, now: Timestamp) -> Duration {
        self.not_after.duration_since(now).try_into().unwrap_or_default()
    }

    fn pem(&self) -> String {
        let lines: Vec<String> = self.der.chunks(48).map(|line| STANDARD.encode(line)).collect();
        format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", lines.join("\n"))
    }
}

/// The unexpired certificates as one bundle, in order, each once.
pub(super) fn bundle_of(certificates: impl IntoIterator<Item = Certificate>, now: Timestamp) -> Vec<u8> {
    let mut seen = std::collections::HashSet::new();
    let kept = certificates.into_iter().filter(|it| it.not_after >= now && seen.insert(it.der.to_vec()));
    kept.flat_map(|certificate| certificate.pem().into_bytes()).collect()
}

/// Whether one of a certificate's common names or DNS names is `wanted`.
pub(super) fn has_name(der: &[u8], wanted: impl Fn(&str) -> bool) -> bool {
    let Some(certificate) = parse(der) else { return false };
    let alternatives = certificate.subject_alternative_name().ok().flatten();
    let dns_names = alternatives
        .iter()
        .flat_map(|extension| &extension.value.general_names)
        .filter_map(|name| if let GeneralName::DNSName(name) = name { Some(*name) } else { None });
    let common_names = certificate.subject().iter_common_name().filter_map(|name| name.as_str().ok());
    common_names.chain(dns_names).any(wanted)
}

/// When the first certificate in a PEM text expires.
pub fn expiry(pem: &[u8]) -> Result<Timestamp, Error> {
    Certificate::all(pem).first().map(|leaf| leaf.not_after).ok_or(Error::NoCertificate)
}

/// Whether a client that trusts `bundle` would accept `chain` from `host` now. Both are PEM.
pub fn verify(
    chain: &[u8],
    bundle: &[u8],
    host: &str,
) -> Result<(), impl std::error::Error + Send + Sync + use<>> {
    verify_at(chain, &Certificate::all(bundle), host, Timestamp::now())
}

pub(super) fn verify_at(
    chain: &[u8],
    authorities: &[Certificate],
    host: &str,
    now: Timestamp,
) -> Result<(), Error> {
    let chain = Certificate::all(chain);
    let (leaf, intermediates) = chain.split_first().ok_or(Error::NoCertificate)?;
    leaf.check_dates(now)?;
    leaf.check_name(host)?;
    // Go, unlike webpki, accepts a leaf that is itself in the bundle and checks the dates of a root.
    if authorities.contains(leaf) {
        return Ok(());
    }
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(
        authorities.iter().filter(|ca| ca.check_dates(now).is_ok()).map(|ca| ca.der.clone()),
    );
    verify_server_cert_signed_by_trust_anchor(
        &ParsedCertificate::try_from(&leaf.der).map_err(Error::Unusable)?,
        &roots,
        &intermediates.iter().map(|it| it.der.clone()).collect::<Vec<_>>(),
        UnixTime::since_unix_epoch(now.as_duration().unsigned_abs()),
        rustls::crypto::aws_lc_rs::default_provider().signature_verification_algorithms.all,
    )
    .map_err(|error| match error {
        rustls::Error::InvalidCertificate(
            CertificateError::UnknownIssuer | CertificateError::BadSignature,
        ) => Error::Untrusted,
        other => Error::Unusable(other),
    })
}
