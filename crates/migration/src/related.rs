//! The objects that share one Skyhook's name, and what the migration has to do with them.

use std::collections::BTreeMap;

use gatewright_api::Kind;
use gatewright_api::keys::{ABANDON, LEGACY_MIGRATED_AT, MIGRATE_PAUSED, PARKED};
use gatewright_k8s::listed;

use crate::config_maps::has_legacy_owner;
use crate::copy_state::{CopyState, NodeKeys};
use crate::keys::{FOR_MIGRATION, FOR_ROLLBACK, MIRRORED_SPEC, PARKED_FOR};
use crate::mirror::{Drift, Mirror, is_mirrored};
use crate::parking::{is_parked, is_taken_over, is_unfinished, migrates_paused};
use crate::snapshot::{Dependent, Object, Snapshot};

#[derive(Default)]
pub(crate) struct RelatedObjects<'a> {
    pub name: &'a str,
    pub source: Option<&'a Object>,
    pub target: Option<&'a Object>,
    pub nodes: Vec<NodeKeys<'a>>,
    pub config_maps: Vec<&'a Dependent>,
    pub pods: Vec<&'a Dependent>,
}

#[derive(Clone, Copy)]
pub(crate) enum Situation<'a> {
    /// A user has left the source out.
    Abandoned { source: &'a Object },
    /// There is no target yet.
    ToCreate { source: &'a Object },
    /// The target is not paused, but its state is incomplete. No cause means that it only lost its pause.
    ToPark { target: &'a Object, cause: Option<&'static str> },
    /// The target's state may be written.
    Parked { target: &'a Object },
    /// We parked the target, and its source is no longer there to verify it against.
    SourceGone,
    /// The operator may be working on the target.
    Unparked { target: &'a Object },
    /// The target is terminating or gone, and is not to be created now.
    TargetDeleted,
    /// Only keys on nodes are left.
    Orphaned,
}

impl<'a> RelatedObjects<'a> {
    pub fn all(snapshot: &'a Snapshot, operator_namespaces: &[String]) -> Vec<Self> {
        let mut all_related = BTreeMap::<&str, Self>::new();
        for (name, nodes) in NodeKeys::by_name(snapshot) {
            all_related.entry(name).or_default().nodes = nodes;
        }
        for source in snapshot.all(Kind::Skyhook) {
            all_related.entry(source.name()).or_default().source = Some(source);
        }
        for target in snapshot.all(Kind::NodeWright) {
            all_related.entry(target.name()).or_default().target = Some(target);
        }
        for config_map in snapshot.config_maps.values() {
            if let Some(related) =
                config_map.belongs_to(operator_namespaces).and_then(|name| all_related.get_mut(name))
            {
                related.config_maps.push(config_map);
            }
        }
        for pod in snapshot.pods.values() {
            if let Some(related) =
                pod.belongs_to(operator_namespaces).and_then(|name| all_related.get_mut(name))
            {
                related.pods.push(pod);
            }
        }
        all_related.into_iter().map(|(name, related)| Self { name, ..related }).collect()
    }

    pub fn situation(&self) -> Situation<'a> {
        match (self.source, self.target) {
            (Some(source), _) if source.metadata.is_set(ABANDON) => Situation::Abandoned { source },
            (_, Some(target)) if target.metadata.is_terminating() => Situation::TargetDeleted,
            (None, Some(target)) if is_parked(target) && target.metadata.annotation(PARKED_FOR).is_some() => {
                Situation::SourceGone
            }
            (_, Some(target)) if is_parked(target) => Situation::Parked { target },
            (_, Some(target)) if target.metadata.annotation(PARKED).is_some() => {
                Situation::ToPark { target, cause: None }
            }
            (_, Some(target)) => match self.cause_to_park(target) {
                None => Situation::Unparked { target },
                cause => Situation::ToPark { target, cause },
            },
            (Some(source), None) if source.metadata.is_terminating() && !self.was_never_migrated() => {
                Situation::TargetDeleted
            }
            (Some(source), None) => Situation::ToCreate { source },
            (None, None) => Situation::Orphaned,
        }
    }

    fn cause_to_park(&self, target: &Object) -> Option<&'static str> {
        let source = self.source.filter(|_| !is_taken_over(target))?;
        let any = |test: fn(&NodeKeys<'a>) -> bool| self.nodes.iter().any(test);
        let lacks_copy = any(NodeKeys::lacks_copy);
        // An old operator ran while the reconciler was down.
        let missed_a_rollback = any(|keys| keys.copy_state == CopyState::LegacyChanged)
            || (lacks_copy && any(|keys| keys.record.is_some()))
            || (!source.status.is_empty()
                && Mirror { kind: Kind::NodeWright, source }.drift(target) == Drift::Spec);
        // The bridge creates targets even while an unfinished Skyhook keeps it from copying node state.
        let bridge_copied_nothing = lacks_copy
            && is_mirrored(target)
            && target.phase().is_empty()
            && [LEGACY_MIGRATED_AT, MIRRORED_SPEC]
                .iter()
                .all(|key| target.metadata.annotation(key).is_none())
            && !any(|keys| keys.current.state.is_some());
        missed_a_rollback.then_some(FOR_ROLLBACK).or(bridge_copied_nothing.then_some(FOR_MIGRATION))
    }

    /// Whether the source has ConfigMaps or node state that no target has ever been given.
    fn was_never_migrated(&self) -> bool {
        let is_copied = |keys: &NodeKeys<'_>| keys.record.is_some() || keys.current.state.is_some();
        self.has_legacy_config_maps() || !(self.nodes.is_empty() || self.nodes.iter().any(is_copied))
    }

    pub fn has_legacy_config_maps(&self) -> bool {
        self.config_maps.iter().any(|config_map| has_legacy_owner(config_map))
    }

    pub fn has_legacy_keys(&self) -> bool {
        self.nodes.iter().any(|keys| keys.legacy.has_keys || keys.record.is_some())
    }

    pub fn has_legacy_state(&self) -> bool {
        self.has_legacy_keys() || !self.config_maps.is_empty() || !self.pods.is_empty()
    }

    /// Why this Skyhook keeps every object from being migrated, with the remedy.
    pub fn hold(&self) -> Option<String> {
        let name = self.name;
        let rollout = self.source.filter(|source| is_unfinished(source) && !migrates_paused(source)).map(|source| {
            format!(
                "Skyhook {name} is {}. Let the old operator finish it, or migrate it as it stands, paused: \
                 kubectl annotate skyhook {name} {MIGRATE_PAUSED}=true.",
                source.phase()
            )
        });
        let unfinished = self.pods.iter().filter(|pod| !matches!(&*pod.status.phase, "Succeeded" | "Failed"));
        let pods =
            listed(unfinished.map(|pod| format!("{}/{}", pod.metadata.namespace, pod.metadata.name)), 3);
        let running = (!pods.is_empty())
            .then(|| format!("Package pods of {name} have not ended: {pods}. Wait for them, or delete a pod that will never finish."));
        rollout.into_iter().chain(running).reduce(|first, second| format!("{first} {second}"))
    }
}
