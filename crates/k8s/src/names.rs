//! The syntax of Kubernetes names and keys.

/// The longest label value, name part of a key, or DNS label.
pub const LONGEST_LABEL: usize = 63;
const LONGEST_SUBDOMAIN: usize = 253;

pub(crate) fn is_key_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.')
}

fn is_dns_byte(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')
}

/// Not empty, made of `inner` bytes, with a letter or digit at each end.
pub(crate) fn is_word(text: impl AsRef<[u8]>, inner: impl Fn(u8) -> bool) -> bool {
    let bytes = text.as_ref();
    bytes.first().is_some_and(u8::is_ascii_alphanumeric)
        && bytes.last().is_some_and(u8::is_ascii_alphanumeric)
        && bytes.iter().copied().all(inner)
}

/// Empty, or up to 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end.
pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || (text.len() <= LONGEST_LABEL && is_word(text, is_key_byte))
}

/// `[PREFIX/]NAME`, which is also the syntax of annotation and taint keys.
pub fn is_label_key(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_dns_subdomain) && !name.is_empty() && is_label_value(name)
}

/// An RFC 1123 label, as the name of a namespace must be.
pub fn is_dns_label(text: &str) -> bool {
    text.len() <= LONGEST_LABEL && is_word(text, is_dns_byte)
}

/// An RFC 1123 subdomain, as most names must be. Kubernetes does not limit the length of each part.
pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= LONGEST_SUBDOMAIN && text.split('.').all(|part| is_word(part, is_dns_byte))
}

/// Keys become file names, so `.` and a leading `..` are refused.
pub fn is_config_map_key(text: &str) -> bool {
    (1..=LONGEST_SUBDOMAIN).contains(&text.len())
        && text.bytes().all(is_key_byte)
        && text != "."
        && !text.starts_with("..")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(rule: fn(&str) -> bool, valid: &[&str], invalid: &[&str]) {
        for text in valid {
            assert!(rule(text), "{text:?} should pass");
        }
        for text in invalid {
            assert!(!rule(text), "{text:?} should fail");
        }
    }

    #[test]
    fn follows_kubernetes() {
        let long = "a".repeat(64);
        check(is_label_value, &["", "a", "A_b.c-1", &long[1..]], &["-a", "a.", "a b", "é", &long]);
        check(
            is_label_key,
            &["a", "nvidia.com/gpu.present", &format!("{long}.io/a")],
            &["", "/a", "a/", "a/b/c", "A.io/b", "a..b/c"],
        );
        check(is_config_map_key, &[".a", "a..b", "-", "_x.conf"], &["", ".", "..", "..a", "a/b", "a b"]);
    }
}
