//! While migrating is not our job, or not possible: reports, and the answer to a rollback.

use gatewright_api::keys::{ABANDON, PARKED};
use gatewright_api::{Kind, Mode};

use super::Pass;
use super::afterwards::whats_next;
use crate::carry::was_carried;
use crate::copy_state::CopyState;
use crate::keys::FOR_ROLLBACK;
use crate::node_edit::Operation;
use crate::parking::{is_in_flight, is_parked, park};
use crate::related::{RelatedObjects, Role};
use crate::status::State;

impl<'a> Pass<'a> {
    /// Why objects of a new-group kind cannot be written now, with the way out.
    pub(super) fn obstacle(&self, kind: Kind) -> Option<(State, String)> {
        let evidence = self.cluster.operator.as_ref().map_or("", |detected| &detected.evidence);
        Some(match self.cluster.mode() {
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
            Mode::Ours if self.cluster.serves(kind) => return None,
            Mode::Ours => (
                State::MissingCrd,
                format!(
                    "The cluster does not serve {}. Apply NVIDIA's CRDs for the new group.",
                    kind.crd_name()
                ),
            ),
        })
    }

    pub(super) fn report_waiting(&mut self, related: &RelatedObjects<'a>, role: Role<'a>) {
        let Some((state, mut message)) = self.obstacle(Kind::NodeWright) else { return };
        let name = related.name;
        if state == State::LeftToBridge && self.report_to_bridge(related, role) {
            return;
        }
        match role {
            Role::Abandoned { .. } => return self.report_abandoned(related),
            Role::Orphaned => return self.report_orphan(related),
            _ => {}
        }
        if state == State::OldOperator && related.source.is_some() {
            self.roll_back(related);
        }
        let is_parked = related.target.is_some_and(|target| target.metadata.annotation(PARKED).is_some());
        if is_parked {
            message = format!("{message} NodeWright {name} stays parked until then.");
        } else if state == State::LeftToBridge && related.source.is_some_and(is_in_flight) {
            message = format!(
                "Skyhook {name} is unfinished, which halts upstream's bridge for every object. {message}"
            );
        }
        if related.source.is_some() || is_parked || related.has_legacy_keys() {
            self.report(related, state, message);
        }
    }

    /// Reports a name that we have finished with, for which stopping the operator would change nothing.
    fn report_to_bridge(&mut self, related: &RelatedObjects<'a>, role: Role<'a>) -> bool {
        let is_unparked = matches!(role, Role::Unparked { target } if was_carried(target));
        match related.source {
            Some(source)
                if is_in_flight(source) && (is_unparked || matches!(role, Role::Abandoned { .. })) =>
            {
                let message = format!(
                    "Skyhook {0} is unfinished, which halts this release of the operator for every object. Delete it, \
                     with the ConfigMaps that it still owns: kubectl delete skyhook {0}.",
                    related.name
                );
                self.report(related, State::HaltsOperator, message);
            }
            Some(source) if is_unparked => self.report(related, State::Migrated, whats_next(source)),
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

    /// The legacy side is live again. Copies that it overtakes are withdrawn, so that whichever bridge
    /// comes next copies afresh.
    fn roll_back(&mut self, related: &RelatedObjects<'a>) {
        if let Some(target) = related.target.filter(|target| !is_parked(target)) {
            let message = "Parked, since an operator from before the rename runs.";
            self.write(park(related.source, target, Some(FOR_ROLLBACK)), Some(target), "Parked", message);
            return;
        }
        self.edit_nodes(related, |keys| match keys.copy_state {
            CopyState::Unrecorded => Some(Operation::Record),
            CopyState::LegacyMoved => Some(Operation::Withdraw),
            _ => None,
        });
    }
}
