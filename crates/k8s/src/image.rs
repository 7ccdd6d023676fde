//! Container image references.

use crate::names::{is_key_byte, is_word};

/// `REPOSITORY[:TAG][@DIGEST]`, split but not checked.
pub struct ImageRef<'a> {
    /// With the registry's host and port, if it names one.
    pub repository: &'a str,
    /// Without the colon.
    pub tag: Option<&'a str>,
    /// With its algorithm, as in `sha256:...`.
    pub digest: Option<&'a str>,
}

impl<'a> ImageRef<'a> {
    /// A colon before the last slash starts a port, not a tag.
    pub fn split(image: &'a str) -> Self {
        let (named, digest) =
            image.split_once('@').map_or((image, None), |(named, digest)| (named, Some(digest)));
        match named.bytes().rposition(|byte| matches!(byte, b':' | b'/')) {
            Some(colon) if named.as_bytes()[colon] == b':' => {
                Self { repository: &named[..colon], tag: Some(&named[colon + 1..]), digest }
            }
            _ => Self { repository: named, tag: None, digest },
        }
    }

    /// Whether it has the syntax that container runtimes accept. No registry is asked.
    pub fn can_be_pulled(&self) -> bool {
        let is_tag = |tag: &str| {
            (1..=128).contains(&tag.len()) && !tag.starts_with(['.', '-']) && tag.bytes().all(is_key_byte)
        };
        let is_digest = |digest: &str| {
            let (algorithm, hex) = digest.split_once(':').unwrap_or_default();
            !algorithm.is_empty() && hex.len() >= 32 && hex.bytes().all(|byte| byte.is_ascii_hexdigit())
        };
        self.has_valid_repository() && self.tag.is_none_or(is_tag) && self.digest.is_none_or(is_digest)
    }

    /// Like [`ImageRef::can_be_pulled`], for the repository alone.
    pub fn has_valid_repository(&self) -> bool {
        let repository = self.repository;
        let mut parts = repository.as_bytes().split(|byte| *byte == b'/');
        let first = parts.next().unwrap_or_default();
        let has_host = first.len() < repository.len() && is_host(first);
        repository.len() <= 255 && (has_host || is_path_part(first)) && parts.all(is_path_part)
    }
}

fn is_host(host: &[u8]) -> bool {
    let port = host.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let name = host[..host.len() - port].strip_suffix(b":").filter(|_| port > 0).unwrap_or(host);
    let is_label_byte = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';
    match name {
        [b'[', address @ .., b']'] => address.iter().all(|byte| byte.is_ascii_hexdigit() || *byte == b':'),
        _ => name.split(|byte| *byte == b'.').all(|label| is_word(label, is_label_byte)),
    }
}

/// Lower-case words, joined by a dot, one or two underscores, or any number of dashes.
fn is_path_part(part: &[u8]) -> bool {
    let is_plain = |byte: &u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9');
    part.first().is_some_and(is_plain)
        && part.last().is_some_and(is_plain)
        && (part.iter().all(is_plain) || part.split(is_plain).all(is_separator))
}

fn is_separator(separator: &[u8]) -> bool {
    matches!(separator, b"." | b"_" | b"__") || separator.iter().all(|byte| *byte == b'-')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_what_a_runtime_can_pull() {
        let digest = format!("a:v1@sha256:{}", "0".repeat(64));
        for image in ["a", "Host.io:5000/a__b/c--d.e", "[::1]:5000/a", "localhost/a:V_1.0-x", &digest] {
            assert!(ImageRef::split(image).can_be_pulled(), "{image}");
        }
        for image in
            ["", "A", "host.io/A", "https://host.io/a", "a//b", "a/", "a..b", "a_-b", "a:", "a:-1", "a@b"]
        {
            assert!(!ImageRef::split(image).can_be_pulled(), "{image}");
        }
    }
}
