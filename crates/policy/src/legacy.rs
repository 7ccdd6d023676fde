//! Legacy objects are deprecated, and read-only unless a pre-rename operator still runs them.

use gatewright_api::equality::spec_changes;
use gatewright_api::{Group, Kind, Mode, keys};
use gatewright_k8s::{Path, Segment, quoted};
use serde_json::Value;

use crate::codes::legacy::{LEGACY_DEPRECATED, LEGACY_READ_ONLY};
use crate::decode;
use crate::findings::Findings;
use crate::{Facts, Finding, Object};

pub(crate) fn deprecation(kind: Kind, is_live: bool) -> Finding {
    let message = format!(
        "{} in {} is deprecated and will be removed; its replacement is {} in {}",
        kind.name(),
        Group::Legacy.api_version(),
        kind.counterpart().name(),
        Group::Current.api_version(),
    );
    let finding = LEGACY_DEPRECATED.at(Path::root(), message);
    if is_live { finding.remedy("It stays writable while the old operator runs.") } else { finding }
}

pub(crate) fn read_only(
    kind: Kind,
    new: &Object<'_>,
    old: &Object<'_>,
    facts: &Facts,
    findings: &mut Findings,
) {
    if new.is_terminating {
        return;
    }
    let edit = |path: Path, instead: &str| {
        let message =
            format!("cannot be changed, because {} {} is read-only", kind.name(), quoted(&old.name));
        let counterpart = kind.counterpart();
        let remedy = format!(
            "{instead} {} {} ({}) instead.",
            counterpart.name(),
            quoted(&old.name),
            counterpart.crd_name()
        );
        LEGACY_READ_ONLY.at(path, message).remedy(remedy)
    };
    if old.spec != new.spec {
        if let Some((old, new)) = decode::tree(old).zip(decode::tree(new)) {
            for segments in spec_changes(kind, &old, &new) {
                let hint = if only_adds_tag(&segments, &old, &new) { TAG_HINT } else { "" };
                findings.add(edit(Path::from_iter(segments), &format!("{hint}Edit")));
            }
        } else {
            findings.add(edit(Path::of("spec"), "Edit"));
        }
    }
    if kind == Kind::Skyhook {
        let (old, new) = (&old.annotations, &new.annotations);
        // An old operator may be running unseen, and pausing is the emergency stop.
        let is_emergency_stop = new.legacy_pause == "true"
            && facts.operator.is_some_and(|operator| operator.mode == Mode::Unknown);
        if old.legacy_pause != new.legacy_pause && !is_emergency_stop {
            findings.add(edit(Path::annotation(keys::LEGACY_PAUSE), &format!("Set {} on", keys::PAUSE)));
        }
        if old.legacy_disable != new.legacy_disable {
            findings.add(edit(Path::annotation(keys::LEGACY_DISABLE), &format!("Set {} on", keys::DISABLE)));
        }
    }
}

const TAG_HINT: &str = "If the manifest is unchanged, remove the tag from it: the stored copy has none. ";

/// Whether the change only adds a tag to an image. The old webhook removed tags before storing an object.
fn only_adds_tag(segments: &[Segment], old: &Value, new: &Value) -> bool {
    let [_, _, Segment::Key(package), Segment::Key(field)] = segments else { return false };
    let [old, new] = [old, new].map(|spec| spec["packages"][package]["image"].as_str().unwrap_or_default());
    field == "image" && new.split_once(':').is_some_and(|(repository, _)| repository == old)
}
