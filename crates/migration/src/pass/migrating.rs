//! From a Skyhook to a running NodeWright: copy node state, create it parked, copy status, verify, unpark.

use gatewright_api::Kind;
use gatewright_api::keys::{ABANDON, MIRRORED_FROM, PARKED, PAUSE};
use gatewright_k8s::{Event, MetadataEdit, Step, counted, listed, quoted};
use gatewright_policy::Finding;

use super::Pass;
use crate::carry::carry_status;
use crate::config_maps::transfer;
use crate::mirror::{Drift, Mirror};
use crate::parking::{
    initial_annotations, is_parked_for_rollback, park, pause_and_disable, restored_pause, unpark,
};
use crate::related::{RelatedObjects, Situation};
use crate::snapshot::Object;
use crate::status::{SHOWN, State};
use crate::verify::Verifier;

/// The state and message of an object that gets no further in this pass.
type Wait = (State, String);

const COPYING: &str = "Copying its state on the nodes. A node that refuses the write gets an event.";

pub(super) fn refusal_message(faults: &[Finding]) -> String {
    let first = faults.first().map(ToString::to_string).unwrap_or_default();
    format!("The new group refuses it, for {}. The first: {first}", counted(faults.len(), "fault"))
}

pub(super) fn conflict_message(kind: Kind, name: &str) -> String {
    format!(
        "Its spec has changed, and so has that of {} {name} in the new group, which is left as it is. Make the two equal, or \
         keep the new one by removing its annotation {MIRRORED_FROM}.",
        kind.name()
    )
}

fn take_over_advice(target: &Object) -> String {
    let resume = if restored_pause(target) == Some("true") { String::new() } else { format!(" {PAUSE}-") };
    format!("take over: kubectl annotate nodewright {} {PARKED}-{resume}", target.name())
}

fn refusal_advice(name: &str) -> String {
    format!(
        "Create a corrected NodeWright {name} with the annotations {PAUSE}=true and {PARKED}=false, or leave the Skyhook out: \
         kubectl annotate skyhook {name} {ABANDON}=true."
    )
}

impl<'a> Pass<'a> {
    /// Plans the next writes for one Skyhook name. Returns its target once that can be unparked.
    pub(super) fn advance(
        &mut self,
        related: &RelatedObjects<'a>,
        situation: Situation<'a>,
    ) -> Option<&'a Object> {
        let own_hold = self
            .migration
            .holds
            .get(related.name)
            .map(|hold| (State::Holding, format!("Holds the whole migration. {hold}")));
        let hold = own_hold.or_else(|| Some((State::Held, self.held_message()?)));
        let (state, message) = match (situation, hold) {
            (Situation::ToPark { target, cause }, _) => {
                let message = "Parked, since its state is not complete.";
                self.write(park(related.source, target, cause), Some(target), "Parked", message);
                (State::Parking, message.into())
            }
            (_, Some(wait)) => wait,
            (Situation::ToCreate { source }, None) => self.create(related, source),
            (Situation::Parked { target }, None) => {
                match self.populate_parked(related, target).or_else(|| self.verify(related, target)) {
                    Some(wait) => wait,
                    None => return Some(target),
                }
            }
            (_, None) => return None,
        };
        self.report(related, state, message);
        None
    }

    pub(super) fn held_message(&self) -> Option<String> {
        let holds = &self.migration.holds;
        (!holds.is_empty()).then(|| {
            format!(
                "Held up by {}. Their events, and gatewright status, name the way out.",
                listed(holds.keys(), SHOWN)
            )
        })
    }

    fn create(&mut self, related: &RelatedObjects<'a>, source: &'a Object) -> Wait {
        // Copied node state with no target looks as if the target was deleted, and a terminating source's
        // target is not recreated. ConfigMaps that the source still owns show otherwise, if it has any.
        let must_create_first = source.metadata.is_terminating() && !related.has_legacy_config_maps();
        let is_copying = !must_create_first && self.copy_node_state(related);
        let write = match (Mirror { kind: Kind::NodeWright, source }).create(initial_annotations(source)) {
            Ok(write) => write,
            Err(faults) => {
                return (
                    State::Refused,
                    format!("{} {}", refusal_advice(related.name), refusal_message(&faults)),
                );
            }
        };
        if is_copying || self.lacks_shared_keys {
            return (State::CopyingState, COPYING.into());
        }
        self.await_policy(source).unwrap_or_else(|| {
            let reference = source.metadata.reference(Kind::Skyhook.resource());
            let event =
                Event::normal(reference, &source.metadata.uid, "Created", "Created its NodeWright, parked.");
            self.migration.plan.push(Step::from(write).with_event(event));
            (
                State::Creating,
                format!(
                    "Creating its NodeWright. If an event says that this is refused: {}",
                    refusal_advice(related.name)
                ),
            )
        })
    }

    fn await_policy(&self, object: &Object) -> Option<Wait> {
        let policy = object.spec["deploymentPolicy"].as_str().filter(|policy| !policy.is_empty())?;
        let shown = quoted(policy);
        if self.pending_policies.contains(policy) {
            return Some((
                State::Syncing,
                format!("Waits until DeploymentPolicy {shown} has been mirrored."),
            ));
        }
        self.snapshot.find(Kind::Policy, policy).is_none().then(|| {
            let remedy =
                format!("Create it there, or leave the Skyhook out with the annotation {ABANDON}=true.");
            (
                State::MissingPolicy,
                format!("DeploymentPolicy {shown} does not exist in the new group. {remedy}"),
            )
        })
    }

    /// Gives a parked target the node state, spec, status and ConfigMaps. `None` means that it has them all.
    fn populate_parked(&mut self, related: &RelatedObjects<'a>, target: &'a Object) -> Option<Wait> {
        let is_copying = self.copy_node_state(related) || self.lacks_shared_keys;
        if let Some(wait) = related.source.and_then(|source| self.sync_parked(source, target)) {
            return Some(wait);
        }
        if is_copying {
            return Some((State::CopyingState, COPYING.into()));
        }
        // A status patch takes about the memory of one step per node, so the limit on steps applies.
        let has_room = self.carried_nodes < self.options.max_steps;
        let status = (related.source.filter(|_| has_room))
            .and_then(|source| carry_status(self.snapshot, source, target, &related.nodes, self.options.now));
        self.carried_nodes += status.as_ref().map_or(0, |_| related.nodes.len());
        let is_carrying =
            self.write(status, Some(target), "StatusCarried", "Carried over the Skyhook's status.")
                || !has_room;
        if self.transfer_config_maps(related, target) || is_carrying {
            return Some((
                State::CarryingOver,
                "Handing its status and ConfigMaps to the NodeWright.".into(),
            ));
        }
        self.await_policy(target)
    }

    pub(super) fn transfer_config_maps(&mut self, related: &RelatedObjects<'a>, target: &Object) -> bool {
        self.write_many(related.config_maps.iter().filter_map(|config_map| transfer(config_map, target)))
    }

    fn sync_parked(&mut self, source: &Object, target: &Object) -> Option<Wait> {
        let mirror = Mirror { kind: Kind::NodeWright, source };
        let drift = mirror.drift(target);
        if drift == Drift::Conflict {
            return Some((State::Conflict, conflict_message(Kind::NodeWright, target.name())));
        }
        if let Some(wait) = self.await_policy(source).filter(|_| drift == Drift::Spec) {
            return Some(wait);
        }
        let mut edit = MetadataEdit::of(&target.metadata);
        mirror.sync(target, drift, &mut edit);
        for (key, value) in pause_and_disable(source, &target.metadata.annotations) {
            edit.annotate(key, value.as_deref());
        }
        let message = "Took the Skyhook's present spec, pause and disable.";
        self.write(edit.write(Kind::NodeWright.resource()), Some(target), "Synced", message).then(|| {
            let remedy = format!("If an event says that this is refused, correct the NodeWright and remove its annotation {MIRRORED_FROM}.");
            (State::Syncing, format!("Bringing its NodeWright up to date. {remedy}"))
        })
    }

    fn verify(&self, related: &RelatedObjects<'a>, target: &'a Object) -> Option<Wait> {
        let name = related.name;
        let verifier = Verifier::new(related.source, target);
        let reruns = if is_parked_for_rollback(target) {
            verifier.check_existing_target(&related.nodes)
        } else {
            let recorded = related.source.map(|source| source.status_field("nodeState")).unwrap_or_default();
            verifier.check_new_target(self.snapshot, recorded, &related.nodes)
        };
        if let Some(reruns) = reruns.describe() {
            let remedy = format!(
                "Correct its spec or the nodes' state, or accept that and {}.",
                take_over_advice(target)
            );
            return Some((
                State::WouldRunAgain,
                format!(
                    "NodeWright {name} stays parked, since packages would run again. {remedy} They are: {reruns}."
                ),
            ));
        }
        (self.snapshot.operator.is_some() && target.phase() != "paused").then(|| {
            let remedy =
                format!("If it never does, scale the operator to zero, or {}.", take_over_advice(target));
            (
                State::AwaitingOperator,
                format!("Waits until the operator has marked NodeWright {name} as paused. {remedy}"),
            )
        })
    }

    /// Priorities order the NodeWrights against each other, so none is unparked until all are verified.
    pub(super) fn unpark_together(
        &mut self,
        mut verified: Vec<(&RelatedObjects<'a>, &'a Object)>,
        unfinished: &[&str],
    ) {
        verified.sort_by_key(|(_, target)| target.spec["priority"].as_i64());
        for (related, target) in verified {
            if unfinished.is_empty() {
                let stays = if restored_pause(target) == Some("true") {
                    " It stays paused, as its Skyhook or a user asked."
                } else {
                    ""
                };
                let message = format!("Released: every package that was done is still done.{stays}");
                self.write(unpark(target, self.options.now), Some(target), "Released", message);
                self.report(related, State::Releasing, "Verified, and being released.");
            } else {
                let remedy = format!("To go on without one, annotate its Skyhook with {ABANDON}=true.");
                let message = format!(
                    "Verified. Waits to be released together with {}. {remedy}",
                    listed(unfinished, SHOWN)
                );
                self.report(related, State::Verified, message);
            }
        }
    }
}
