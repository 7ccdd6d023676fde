//! A package's image references.

use gatewright_k8s::{ImageRef, quoted};

use super::package::Named;
use crate::codes::nodewright::{IMAGE_INLINE_DIGEST, IMAGE_INLINE_TAG, IMAGE_SYNTAX};
use crate::findings::Findings;

pub fn check(named: &Named<'_>, findings: &mut Findings) {
    let image = &*named.package.image;
    let reference = ImageRef::split(image);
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
    for (field, text, is_valid) in [
        ("image", image, reference.has_valid_repository()),
        ("agentImageOverride", agent, agent.is_empty() || ImageRef::split(agent).can_be_pulled()),
    ] {
        if !is_valid {
            findings.add(IMAGE_SYNTAX.at(named.at(field), format!("{} is no image reference", quoted(text))));
        }
    }
}
