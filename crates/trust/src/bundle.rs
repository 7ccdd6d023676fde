//! Reading a PEM file of root certificates.
//!
//! The reader is stricter than general PEM libraries, which skip what they do not understand. The whole
//! file reaches the worker, so every byte of it must be covered by the fingerprint or be harmless.

use std::io;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use gatewright_k8s::quoted;

use crate::Fingerprint;

/// What a ConfigMap can hold.
const MAX_BYTES: usize = 1 << 20;
const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const END: &str = "-----END CERTIFICATE-----";

/// One or more well-formed certificates, kept as the text that they came in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bundle {
    pem: String,
    fingerprint: Fingerprint,
}

/// Why text is not a bundle. It gives line numbers, from 1, but no content: the file may hold a private key.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BundleError {
    /// Checked before anything is parsed.
    #[error("it is larger than 1 MiB, the most that a ConfigMap holds")]
    TooLarge,
    /// Such as DER or UTF-16.
    #[error("it is not UTF-8 text; save it as UTF-8, or convert a DER file with `openssl x509 -inform der`")]
    NotText,
    /// Some Windows editors add one.
    #[error("it starts with a byte order mark; save it as UTF-8 without one")]
    ByteOrderMark,
    /// There is nothing but white space.
    #[error("it holds no certificate")]
    Empty,
    /// The fingerprint would not cover this text.
    #[error("line {0} is text outside a certificate; remove it, even if it is a comment")]
    StrayText(usize),
    /// Only LF and CRLF end a line.
    #[error("line {0} ends in a bare carriage return; save the file with LF or CRLF line endings")]
    BareCarriageReturn(usize),
    /// There is white space before `-----BEGIN CERTIFICATE-----`.
    #[error("line {0} is indented; start it in the first column")]
    Indented(usize),
    /// Also holds the block's label, in quotes.
    #[error("line {0} opens a {1} block; only CERTIFICATE blocks belong in a bundle")]
    OtherBlock(usize, String),
    /// The text ends, or another PEM boundary comes first.
    #[error("the certificate on line {0} is not closed by `{END}` on a line of its own")]
    Unclosed(usize),
    /// White space and PEM headers are ignored, but padding is required.
    #[error("the certificate on line {0} is not valid base64")]
    BadBase64(usize),
    /// Includes a valid certificate that has more bytes after it.
    #[error("the block on line {0} is not one well-formed X.509 certificate")]
    BadCertificate(usize),
    /// RFC 5280 forbids it.
    #[error("the certificate on line {0} has a negative serial number")]
    NegativeSerial(usize),
}

/// Why a file gives no bundle.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// It could not be opened or read.
    #[error("cannot read {0}: {1}")]
    Unreadable(PathBuf, io::Error),
    /// It was read, but did not parse.
    #[error("{0} is not a trust bundle: {1}")]
    Invalid(PathBuf, BundleError),
}

impl Bundle {
    /// Accepts only certificate blocks and blank lines. Expiry and signatures are not checked.
    pub fn parse(bytes: &[u8]) -> Result<Self, BundleError> {
        if bytes.len() > MAX_BYTES {
            return Err(BundleError::TooLarge);
        }
        let pem = str::from_utf8(bytes).map_err(|_| BundleError::NotText)?;
        if pem.starts_with('\u{feff}') {
            return Err(BundleError::ByteOrderMark);
        }
        let mut lines = (1..).zip(pem.lines().map(str::trim_ascii_end)).filter(|(_, line)| !line.is_empty());
        let mut certificates = Vec::new();
        while let Some((number, line)) = lines.next() {
            if line != BEGIN {
                return Err(unexpected_line(number, line));
            }
            certificates.push(certificate(number, &mut lines)?);
        }
        if certificates.is_empty() {
            return Err(BundleError::Empty);
        }
        Ok(Self { pem: pem.to_owned(), fingerprint: Fingerprint::of_certificates(&certificates) })
    }

    /// Parses a file, without reading far past the size limit.
    pub fn read(path: &Path) -> Result<Self, ReadError> {
        let bytes = gatewright_files::read_file(path, MAX_BYTES)
            .map_err(|cause| ReadError::Unreadable(path.to_owned(), cause))?;
        Self::parse(&bytes).map_err(|cause| ReadError::Invalid(path.to_owned(), cause))
    }

    /// The text exactly as it was given.
    pub fn pem(&self) -> &str {
        &self.pem
    }

    /// It depends on the set of certificates, not on their order or formatting.
    pub fn fingerprint(&self) -> &Fingerprint {
        &self.fingerprint
    }
}

fn unexpected_line(number: usize, line: &str) -> BundleError {
    if line.contains('\r') {
        return BundleError::BareCarriageReturn(number);
    }
    if line.trim_ascii_start() == BEGIN {
        return BundleError::Indented(number);
    }
    let label = line.strip_prefix("-----BEGIN ").and_then(|rest| rest.strip_suffix("-----"));
    // A label with dashes in it is a whole block on one line.
    match label.filter(|label| !label.contains("--")) {
        Some(label) => BundleError::OtherBlock(number, quoted(label)),
        None => BundleError::StrayText(number),
    }
}

/// Reads the rest of the block that was opened on line `opened`, and returns its DER.
fn certificate<'a>(
    opened: usize,
    lines: impl Iterator<Item = (usize, &'a str)>,
) -> Result<Vec<u8>, BundleError> {
    let mut encoded = Vec::new();
    for (_, line) in lines {
        if line == END {
            return decode(opened, &encoded);
        }
        if line.contains("-----") {
            break;
        }
        let is_header = encoded.is_empty() && line.contains(':');
        if !is_header {
            encoded.extend(line.bytes().filter(|byte| !byte.is_ascii_whitespace()));
        }
    }
    Err(BundleError::Unclosed(opened))
}

fn decode(opened: usize, encoded: &[u8]) -> Result<Vec<u8>, BundleError> {
    let der = BASE64_STANDARD.decode(encoded).map_err(|_| BundleError::BadBase64(opened))?;
    let Ok(([], certificate)) = x509_parser::parse_x509_certificate(&der) else {
        return Err(BundleError::BadCertificate(opened));
    };
    if certificate.raw_serial().first().is_some_and(|byte| byte & 0x80 != 0) {
        return Err(BundleError::NegativeSerial(opened));
    }
    Ok(der)
}
