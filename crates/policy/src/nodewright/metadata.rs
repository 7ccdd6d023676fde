//! The object's name and its pause and disable annotations.

use gatewright_api::{Kind, keys, node_keys};
use gatewright_k8s::names::LONGEST_LABEL;
use gatewright_k8s::{Path, quoted};

use crate::Object;
use crate::codes::nodewright::{LEGACY_ANNOTATION_IGNORED, NAME_LONG, NAME_TOO_LONG, PAUSE_DISABLE_VALUE};
use crate::findings::Findings;

/// The operator puts the name into node annotation keys, after these prefixes among others.
const LONGEST_NAME: usize = LONGEST_LABEL - node_keys::STATE.len();
const LONGEST_NAME_FOR_DRAINS: usize = LONGEST_LABEL - node_keys::DRAIN_BLOCKED.len();

pub fn check(kind: Kind, object: &Object<'_>, findings: &mut Findings) {
    let length = object.name.len();
    if length > LONGEST_NAME {
        let message = format!(
            "the name has {length} characters, and node state can be kept for at most {LONGEST_NAME}"
        );
        findings.add(NAME_TOO_LONG.at(Path::of("metadata.name"), message).offender(&*object.name));
    } else if length > LONGEST_NAME_FOR_DRAINS {
        let message = format!(
            "the name has {length} characters, and above {LONGEST_NAME_FOR_DRAINS} a drain cannot be recorded"
        );
        findings.add(NAME_LONG.at(Path::of("metadata.name"), message));
    }

    let annotations = &object.annotations;
    let current = [(keys::PAUSE, &annotations.pause), (keys::DISABLE, &annotations.disable)];
    let legacy = [
        (keys::LEGACY_PAUSE, &annotations.legacy_pause),
        (keys::LEGACY_DISABLE, &annotations.legacy_disable),
    ];
    for (key, value) in if kind == Kind::Skyhook { legacy } else { current } {
        if !matches!(&**value, "" | "true" | "false") {
            findings.add(
                PAUSE_DISABLE_VALUE.at(Path::annotation(key), format!("{} has no effect", quoted(value))),
            );
        }
    }
    for ((key, value), (replacement, _)) in legacy.into_iter().zip(current) {
        if kind == Kind::NodeWright && !value.is_empty() {
            let finding = LEGACY_ANNOTATION_IGNORED.at(Path::annotation(key), "does nothing on a NodeWright");
            findings.add(finding.remedy(format!("Use {replacement}.")));
        }
    }
}
