//! The serving certificate: where it comes from, how it is replaced, and who trusts it.
//!
//! `rotation` decides what to store and is pure. `files` and `secret` keep `Tls` supplied,
//! and `registrations` keeps each webhook's `caBundle` in step.

pub(crate) mod files;
mod issue;
pub(crate) mod local;
mod metrics;
pub(crate) mod registrations;
mod rotation;
pub(crate) mod secret;
mod tls;
mod unchanged_for;
mod x509;

use std::path::PathBuf;

pub(crate) use self::metrics::Metrics;
pub(crate) use self::tls::Tls;
pub(crate) use self::x509::expiry;
pub use self::x509::verify;

/// No variant holds key material.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("it holds no PEM certificate")]
    NoCertificate,
    #[error("the key is not an unencrypted PEM private key")]
    NoKey,
    #[error("the key does not belong to the certificate")]
    KeyMismatch,
    #[error("the certificate is valid only from {from} to {until}")]
    OutOfDate { from: jiff::Timestamp, until: jiff::Timestamp },
    #[error("the certificate is not for the name {0}")]
    WrongName(String),
    #[error("no valid CA in the bundle has signed the certificate")]
    Untrusted,
    #[error("the certificate cannot be used: {0}")]
    Unusable(rustls::Error),
    #[error("cannot issue a certificate: {0}")]
    Issue(rcgen::Error),
    #[error(
        "its certificates were not made by gatewright. Name them with --tls-cert and --tls-key, or choose another --cert-dir"
    )]
    Foreign,
    #[error("{0}")]
    Io(std::io::Error),
    #[error("{0}")]
    Cluster(String),
    #[error("{}: {fault}", path.display())]
    File { path: PathBuf, fault: Box<Error> },
}

impl Error {
    fn in_file(self, path: impl Into<PathBuf>) -> Self {
        Self::File { path: path.into(), fault: Box::new(self) }
    }
}
