//! The two moments at which a user's write could make a migration run packages again.

use gatewright_api::{Mode, Operator, keys};
use gatewright_k8s::{Path, quoted};

use crate::codes::legacy::{MIGRATION_EARLY_CREATE, MIGRATION_EARLY_UNPAUSE};
use crate::findings::Findings;
use crate::{Facts, Object};

/// Whether creating this NodeWright would be early if its Skyhook were still unmigrated. When it would
/// not, nobody needs to find out [`Facts::awaits_migration`].
pub fn could_start_early(new: &Object<'_>, operator: Option<Operator>) -> bool {
    let annotations = &new.annotations;
    let is_stamped = !annotations.mirrored_from.is_empty() && annotations.mirrored_from == new.name;
    let is_parked = annotations.is_parked && annotations.pause == "true";
    !is_stamped && !is_parked && operator.is_none_or(|operator| operator.mode != Mode::Bridged)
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
