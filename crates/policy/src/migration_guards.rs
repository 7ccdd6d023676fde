//! Denies creating or unpausing a NodeWright before its state is migrated, which would run packages again.

use gatewright_api::{Mode, Operator, keys};
use gatewright_k8s::{Path, quoted};

use crate::codes::legacy::{MIGRATION_EARLY_CREATE, MIGRATION_EARLY_UNPAUSE};
use crate::findings::Findings;
use crate::{Facts, Object};

/// Whether the operator could start on this new NodeWright before its state is migrated. If not,
/// [`Facts::awaits_migration`] need not be looked up.
pub fn could_start_early(new: &Object<'_>, operator: Option<Operator>) -> bool {
    let annotations = &new.annotations;
    let is_mirrored = !annotations.mirrored_from.is_empty() && annotations.mirrored_from == new.name;
    let is_parked = annotations.is_parked && annotations.pause == "true";
    !is_mirrored && !is_parked && operator.is_none_or(|operator| operator.mode != Mode::Bridged)
}

pub(crate) fn check(new: &Object<'_>, old: Option<&Object<'_>>, facts: &Facts, findings: &mut Findings) {
    match old {
        None if facts.awaits_migration && could_start_early(new, facts.operator) => {
            let message = format!(
                "Skyhook {} has not been migrated yet, so this NodeWright would run every package again",
                quoted(&new.name)
            );
            findings.add(MIGRATION_EARLY_CREATE.at(Path::of("metadata.name"), message));
        }
        Some(old)
            if old.annotations.pause == "true"
                && new.annotations.pause != "true"
                && new.annotations.is_parked =>
        {
            let message = "the pause cannot be lifted while the migration is still carrying state over";
            findings.add(MIGRATION_EARLY_UNPAUSE.at(Path::annotation(keys::PAUSE), message));
        }
        _ => {}
    }
}
