//! Making certificates. Keys are ECDSA P-384.

use std::time::Duration;

use jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyPair, KeyUsagePurpose, PublicKeyData,
};
use time::OffsetDateTime;

use super::x509::{Certificate, has_name};

const NAME: &str = "Gatewright";

/// An API server whose clock is behind ours must still accept a new certificate.
const BACKDATING: Duration = Duration::from_hours(1);

/// A certificate chain and its key, in PEM.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Pair {
    pub chain: Vec<u8>,
    pub key: Vec<u8>,
}

pub(super) struct Authority {
    pub certificate: Certificate,
    key: KeyPair,
}

/// Whether we made the first certificate in a PEM text.
pub(super) fn is_ours(pem: &[u8]) -> bool {
    Certificate::all(pem)
        .first()
        .is_some_and(|certificate| has_name(&certificate.der, |name| name.starts_with(NAME)))
}

fn date(at: Timestamp) -> OffsetDateTime {
    OffsetDateTime::from_unix_timestamp(at.as_second()).unwrap_or(OffsetDateTime::UNIX_EPOCH)
}

fn params(
    name: String,
    now: Timestamp,
    lifetime: Duration,
    hosts: &[String],
) -> Result<CertificateParams, rcgen::Error> {
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before = date(now) - BACKDATING;
    params.not_after = date(now) + lifetime;
    Ok(params)
}

impl Authority {
    pub fn generate(now: Timestamp, lifetime: Duration) -> Result<Self, rcgen::Error> {
        let key = KeyPair::generate()?;
        // Two CAs share a bundle during a rotation, so their names differ.
        let mut params = params(format!("{NAME} CA {now}"), now, lifetime, &[])?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let certificate = Certificate::all(params.self_signed(&key)?.pem().as_bytes()).pop();
        Ok(Self { certificate: certificate.ok_or(rcgen::Error::CouldNotParseCertificate)?, key })
    }

    /// The CA among `candidates` that `key` belongs to.
    pub fn find(key: &[u8], candidates: &[Certificate]) -> Option<Self> {
        let key = KeyPair::from_pem(std::str::from_utf8(key).ok()?).ok()?;
        let certificate =
            candidates.iter().find(|candidate| candidate.public_key == key.der_bytes())?.clone();
        Some(Self { certificate, key })
    }

    pub fn key_pem(&self) -> Vec<u8> {
        self.key.serialize_pem().into_bytes()
    }

    /// A serving certificate, which does not outlive this CA.
    pub fn issue(&self, hosts: &[String], now: Timestamp, lifetime: Duration) -> Result<Pair, rcgen::Error> {
        let key = KeyPair::generate()?;
        let mut params = params(NAME.to_owned(), now, lifetime, hosts)?;
        params.not_after = params.not_after.min(date(self.certificate.not_after));
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let leaf = params.signed_by(&key, &Issuer::from_ca_cert_der(&self.certificate.der, &self.key)?)?;
        Ok(Pair { chain: leaf.pem().into_bytes(), key: key.serialize_pem().into_bytes() })
    }
}
