//! Mirroring policies, which have no state and so are never parked.

use gatewright_api::Kind;
use gatewright_api::keys::ABANDON;
use gatewright_k8s::MetadataEdit;

use super::Pass;
use super::migrating::{conflict_message, refusal_message};
use crate::mirror::{Drift, Mirror, is_mirrored};
use crate::snapshot::{Keys, Object};
use crate::status::{ObjectStatus, State};

const MIGRATED_ADVICE: &str = "Delete it once no Skyhook names it.";

impl<'a> Pass<'a> {
    pub(super) fn mirror_policies(&mut self) {
        for source in self.snapshot.all(Kind::LegacyPolicy).filter(|source| !source.metadata.is_terminating())
        {
            let has_target = self.snapshot.find(Kind::Policy, source.name()).is_some_and(is_mirrored);
            let (state, message) = match self.why_blocked(Kind::Policy) {
                Some((State::LeftToBridge, _)) if has_target => (State::Migrated, MIGRATED_ADVICE.into()),
                blocked => blocked.unwrap_or_else(|| self.mirror_policy(source)),
            };
            let status = ObjectStatus::new(Kind::LegacyPolicy.resource(), &source.metadata, state, message);
            self.migration.statuses.push(status);
        }
    }

    fn mirror_policy(&mut self, source: &'a Object) -> (State, String) {
        if source.metadata.is_set(ABANDON) {
            return (State::Abandoned, format!("Left out by the annotation {ABANDON}."));
        }
        let mirror = Mirror { kind: Kind::Policy, source };
        let target = self.snapshot.find(Kind::Policy, source.name());
        let (write, state, reason) = match target.map(|target| (target, mirror.drift(target))) {
            Some((target, Drift::None)) if self.hand_over(Kind::Policy, target) => {
                return (State::Syncing, "Being mirrored.".into());
            }
            Some((_, Drift::None)) => return (State::Migrated, MIGRATED_ADVICE.into()),
            Some((_, Drift::Conflict)) => {
                return (State::Conflict, conflict_message(Kind::Policy, source.name()));
            }
            Some((target, drift)) => {
                let mut edit = MetadataEdit::of(&target.metadata);
                mirror.sync(target, drift, &mut edit);
                (edit.write(Kind::Policy.resource()), State::Syncing, "Synced")
            }
            None => match mirror.create(Keys::new()) {
                Ok(write) => (Some(write), State::Creating, "Created"),
                Err(faults) => {
                    let remedy = "Create a corrected policy of this name in the new group.";
                    return (State::Refused, format!("{} {remedy}", refusal_message(&faults)));
                }
            },
        };
        if let Some(message) = self.held_message() {
            return (State::Held, message);
        }
        self.pending_policies.insert(source.name());
        self.write(write, target, reason, "Mirrored from the legacy DeploymentPolicy.");
        (state, "Being mirrored.".into())
    }
}
