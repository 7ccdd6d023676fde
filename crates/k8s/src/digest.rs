//! The digest that we store in annotations and names.

use aws_lc_rs::digest::{SHA256, digest};

/// SHA-256 as 64 lower-case hexadecimal digits.
pub fn sha256_hex(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(digest(&SHA256, bytes.as_ref()))
}
