//! While another operator runs or a CRD is missing: reporting why nothing is migrated, and rollbacks.

use gatewright_api::keys::{ABANDON, PARKED};
use gatewright_api::{Kind, Mode};

use super::Pass;
use super::maintenance::migrated_advice;
use crate::carry::was_carried;
use crate::copy_state::CopyState;
use crate::keys::FOR_ROLLBACK;
use crate::node_edit::Operation;
use crate::parking::{is_parked, is_unfinished, park};
use crate::related::{RelatedObjects, Situation};
use crate::status::State;

impl<'a> Pass<'a> {
    /// Why objects of a new-group kind cannot be written now, with the remedy.
    pub(super) fn why_blocked(&self, kind: Kind) -> Option<(State, String)> {
        let evidence = self.snapshot.operator.as_ref().map_or("", |detected| &detected.evidence);
        Some(match self.snapshot.mode() {
            Mode::Old => (
                State::OldOperator,
                format!("{evidence} To migrate, let its rollouts finish and scale it to zero."),
            ),
            Mode::Unknown => (State::UnknownOperator, format!("Cannot tell which operator runs. {evidence}")),
            Mode::Bridged => (
                State::LeftToBridge,
                format!(
                    "{evidence} That release migrates by itself. To have Gatewright do it, scale it to zero."
                ),
            ),
            Mode::Ours if self.snapshot.serves(kind) => return None,
            Mode::Ours => (
                State::MissingCrd,
                format!(
                    "The cluster does not serve {}. Apply NVIDIA's CRDs for the new group.",
                    kind.crd_name()
                ),
            ),
        })
    }

    pub(super) fn report_waiting(&mut self, related: &RelatedObjects<'a>, situation: Situation<'a>) {
        let Some((state, mut message)) = self.why_blocked(Kind::NodeWright) else { return };
        let name = related.name;
        if state == State::LeftToBridge && self.report_if_finished(related, situation) {
            return;
        }
        match situation {
            Situation::Abandoned { .. } => return self.report_abandoned(related),
            Situation::Orphaned => return self.report_orphan(related),
            _ => {}
        }
        if state == State::OldOperator && related.source.is_some() {
            self.roll_back(related);
        }
        let is_parked = related.target.is_some_and(|target| target.metadata.annotation(PARKED).is_some());
        if is_parked {
            message = format!("{message} NodeWright {name} stays parked until then.");
        } else if state == State::LeftToBridge && related.source.is_some_and(is_unfinished) {
            message = format!(
                "Skyhook {name} is unfinished, which halts upstream's bridge for every object. {message}"
            );
        }
        if related.source.is_some() || is_parked || related.has_legacy_keys() {
            self.report(related, state, message);
        }
    }

    /// Reports an object that we have finished with before a bridge started. Returns whether this is one.
    fn report_if_finished(&mut self, related: &RelatedObjects<'a>, situation: Situation<'a>) -> bool {
        let is_unparked = matches!(situation, Situation::Unparked { target } if was_carried(target));
        match related.source {
            Some(source)
                if is_unfinished(source)
                    && (is_unparked || matches!(situation, Situation::Abandoned { .. })) =>
            {
                let message = format!(
                    "Skyhook {0} is unfinished, which halts this release of the operator for every object. Delete it, \
                     with the ConfigMaps that it still owns: kubectl delete skyhook {0}.",
                    related.name
                );
                self.report(related, State::HaltsOperator, message);
            }
            Some(source) if is_unparked => self.report(related, State::Migrated, migrated_advice(source)),
            _ => return is_unparked,
        }
        true
    }

    pub(super) fn report_abandoned(&mut self, related: &RelatedObjects<'a>) {
        self.report(
            related,
            State::Abandoned,
            format!("Left out of the migration. A parked NodeWright stays parked. Remove the annotation {ABANDON} to take it in again."),
        );
    }

    /// The old operator runs again. Parks the target, then removes each copy whose original has changed, so
    /// that the next migration, ours or the bridge's, copies it again.
    fn roll_back(&mut self, related: &RelatedObjects<'a>) {
        if let Some(target) = related.target.filter(|target| !is_parked(target)) {
            let message = "Parked, since an operator from before the rename runs.";
            self.write(park(related.source, target, Some(FOR_ROLLBACK)), Some(target), "Parked", message);
            return;
        }
        self.edit_nodes(related, |keys| match keys.copy_state {
            CopyState::Unrecorded => Some(Operation::Record),
            CopyState::LegacyChanged => Some(Operation::RemoveCopy),
            _ => None,
        });
    }
}
