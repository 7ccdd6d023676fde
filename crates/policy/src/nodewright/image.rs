//! Image references.

use gatewright_k8s::quoted;

use super::package::Named;
use crate::codes::nodewright::{IMAGE_INLINE_DIGEST, IMAGE_INLINE_TAG, IMAGE_SYNTAX};
use crate::findings::Findings;

/// `repository[:tag][@digest]`
struct Reference<'a> {
    repository: &'a str,
    tag: Option<&'a str>,
    digest: Option<&'a str>,
}

impl<'a> Reference<'a> {
    fn split(image: &'a str) -> Self {
        let (named, digest) =
            image.split_once('@').map_or((image, None), |(named, digest)| (named, Some(digest)));
        match named.bytes().rposition(|byte| matches!(byte, b':' | b'/')) {
            Some(colon) if named.as_bytes()[colon] == b':' => {
                Self { repository: &named[..colon], tag: Some(&named[colon + 1..]), digest }
            }
            _ => Self { repository: named, tag: None, digest },
        }
    }

    /// By the grammar that container runtimes share.
    fn can_be_pulled(&self) -> bool {
        let is_tag = |tag: &str| {
            (1..=128).contains(&tag.len())
                && !tag.starts_with(['.', '-'])
                && tag.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
        };
        let is_digest = |digest: &str| {
            let (algorithm, hex) = digest.split_once(':').unwrap_or_default();
            !algorithm.is_empty() && hex.len() >= 32 && hex.bytes().all(|byte| byte.is_ascii_hexdigit())
        };
        is_repository(self.repository) && self.tag.is_none_or(is_tag) && self.digest.is_none_or(is_digest)
    }
}

fn is_repository(repository: &str) -> bool {
    let mut parts = repository.as_bytes().split(|byte| *byte == b'/');
    let first = parts.next().unwrap_or_default();
    let has_host = first.len() < repository.len() && is_host(first);
    repository.len() <= 255 && (has_host || is_path_part(first)) && parts.all(is_path_part)
}

fn is_host(host: &[u8]) -> bool {
    let port = host.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let name = host[..host.len() - port].strip_suffix(b":").filter(|_| port > 0).unwrap_or(host);
    match name {
        [b'[', address @ .., b']'] => address.iter().all(|byte| byte.is_ascii_hexdigit() || *byte == b':'),
        _ => name.split(|byte| *byte == b'.').all(|label| {
            !matches!(label, [] | [b'-', ..] | [.., b'-'])
                && label.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'-')
        }),
    }
}

/// Lower-case words, joined by a dot, one or two underscores, or any number of dashes.
fn is_path_part(part: &[u8]) -> bool {
    let is_word = |byte: &u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9');
    part.first().is_some_and(is_word)
        && part.last().is_some_and(is_word)
        && (part.iter().all(is_word) || part.split(is_word).all(is_joint))
}

fn is_joint(joint: &[u8]) -> bool {
    matches!(joint, b"." | b"_" | b"__") || joint.iter().all(|byte| *byte == b'-')
}

pub fn check(named: &Named<'_>, findings: &mut Findings) {
    let image = &*named.package.image;
    let reference = Reference::split(image);
    let instead = |part| format!("Use image {} and put the {part}.", quoted(reference.repository));
    if reference.digest.is_some() {
        let finding = IMAGE_INLINE_DIGEST.at(named.at("image"), "contains a digest");
        findings.add(finding.remedy(instead("digest in containerSHA")).offender(image));
    }
    if let Some(tag) = reference.tag {
        let finding = IMAGE_INLINE_TAG.at(named.at("image"), format!("contains the tag {}", quoted(tag)));
        findings.add(finding.remedy(instead("tag in version")).offender(image));
    }
    let agent = &*named.package.agent_image_override;
    for (field, text, is_sound) in [
        ("image", image, is_repository(reference.repository)),
        ("agentImageOverride", agent, agent.is_empty() || Reference::split(agent).can_be_pulled()),
    ] {
        if !is_sound {
            findings.add(IMAGE_SYNTAX.at(named.at(field), format!("{} is no image reference", quoted(text))));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_what_a_runtime_can_pull() {
        let digest = format!("a:v1@sha256:{}", "0".repeat(64));
        for image in ["a", "Host.io:5000/a__b/c--d.e", "[::1]:5000/a", "localhost/a:V_1.0-x", &digest] {
            assert!(Reference::split(image).can_be_pulled(), "{image}");
        }
        for image in
            ["", "A", "host.io/A", "https://host.io/a", "a//b", "a/", "a..b", "a_-b", "a:", "a:-1", "a@b"]
        {
            assert!(!Reference::split(image).can_be_pulled(), "{image}");
        }
    }
}
