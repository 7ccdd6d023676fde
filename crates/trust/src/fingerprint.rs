//! The identity of a set of certificates, in the `nvcf-trust-bundle-v1` scheme.

use std::collections::BTreeSet;

use derive_more::Display;
use gatewright_k8s::sha256_hex;

const SCHEME: &str = "nvcf-trust-bundle-v1";
const HEX_DIGITS: usize = 64;

/// Prints as `sha256:` and 64 lower-case hex digits.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display)]
#[display("sha256:{_0}")]
pub struct Fingerprint(String);

impl Fingerprint {
    /// Neither order nor repeats matter.
    pub(crate) fn of_certificates(ders: &[Vec<u8>]) -> Self {
        let hashes: BTreeSet<String> = ders.iter().map(sha256_hex).collect();
        let listing = hashes.iter().fold(format!("{SCHEME}\n"), |listing, hash| listing + hash + "\n");
        Self(sha256_hex(listing))
    }

    /// Ignores case and surrounding space.
    pub fn parse(text: &str) -> Option<Self> {
        Self::from_hex(text.trim().to_ascii_lowercase().strip_prefix("sha256:")?)
    }

    pub(crate) fn hex(&self) -> &str {
        &self.0
    }

    /// Enough digits to tell bundles apart in a message.
    pub(crate) fn short(&self) -> String {
        format!("sha256:{}...", &self.0[..12])
    }

    /// The ConfigMap key that holds this bundle, and never another.
    pub fn key(&self) -> String {
        format!("sha256-{}.pem", self.0)
    }

    /// The inverse of [`Fingerprint::key`]. `None` for any other key.
    pub fn from_key(key: &str) -> Option<Self> {
        Self::from_hex(key.strip_prefix("sha256-")?.strip_suffix(".pem")?)
    }

    pub(crate) fn from_hex(hex: &str) -> Option<Self> {
        let well_formed =
            hex.len() == HEX_DIGITS && hex.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
        well_formed.then(|| Self(hex.to_owned()))
    }
}
