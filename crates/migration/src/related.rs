//! Everything that goes by one Skyhook's name, and which part of the migration it is in.

use std::collections::BTreeMap;

use gatewright_api::Kind;
use gatewright_api::keys::{ABANDON, LEGACY_MIGRATED_AT, MIGRATE_PAUSED, PARKED};
use gatewright_k8s::listed;

use crate::config_maps::has_legacy_owner;
use crate::copy_state::{CopyState, NodeKeys};
use crate::keys::{FOR_MIGRATION, FOR_ROLLBACK, MIRRORED_SPEC, PARKED_FOR};
use crate::mirror::{Drift, Mirror, is_mirrored};
use crate::parking::{is_in_flight, is_parked, is_taken_over, migrates_paused};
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
pub(crate) enum Role<'a> {
    Abandoned {
        source: &'a Object,
    },
    ToCreate {
        source: &'a Object,
    },
    /// The target runs free although its state is incomplete. Without a cause, it has only lost its pause.
    ToPark {
        target: &'a Object,
        cause: Option<&'static str>,
    },
    Parked {
        target: &'a Object,
    },
    /// We parked it, and its source is no longer there to verify it against.
    Stranded,
    Unparked {
        target: &'a Object,
    },
    /// The target is going or gone, and is not to be created now.
    TargetDeleted,
    /// Only keys on nodes are left.
    Orphaned,
}

impl<'a> RelatedObjects<'a> {
    pub fn all(cluster: &'a Snapshot, operator_namespaces: &[String]) -> Vec<Self> {
        let mut all_related = BTreeMap::<&str, Self>::new();
        for (name, nodes) in NodeKeys::by_name(cluster) {
            all_related.entry(name).or_default().nodes = nodes;
        }
        for source in cluster.all(Kind::Skyhook) {
            all_related.entry(source.name()).or_default().source = Some(source);
        }
        for target in cluster.all(Kind::NodeWright) {
            all_related.entry(target.name()).or_default().target = Some(target);
        }
        for config_map in cluster.config_maps.values() {
            if let Some(related) =
                config_map.belongs_to(operator_namespaces).and_then(|name| all_related.get_mut(name))
            {
                related.config_maps.push(config_map);
            }
        }
        for pod in cluster.pods.values() {
            if let Some(related) =
                pod.belongs_to(operator_namespaces).and_then(|name| all_related.get_mut(name))
            {
                related.pods.push(pod);
            }
        }
        all_related.into_iter().map(|(name, related)| Self { name, ..related }).collect()
    }

    pub fn role(&self) -> Role<'a> {
        match (self.source, self.target) {
            (Some(source), _) if source.metadata.is_set(ABANDON) => Role::Abandoned { source },
            (_, Some(target)) if target.metadata.is_terminating() => Role::TargetDeleted,
            (None, Some(target)) if is_parked(target) && target.metadata.annotation(PARKED_FOR).is_some() => {
                Role::Stranded
            }
            (_, Some(target)) if is_parked(target) => Role::Parked { target },
            (_, Some(target)) if target.metadata.annotation(PARKED).is_some() => {
                Role::ToPark { target, cause: None }
            }
            (_, Some(target)) => match self.cause_to_park(target) {
                None => Role::Unparked { target },
                cause => Role::ToPark { target, cause },
            },
            (Some(source), None) if source.metadata.is_terminating() && !self.was_never_migrated() => {
                Role::TargetDeleted
            }
            (Some(source), None) => Role::ToCreate { source },
            (None, None) => Role::Orphaned,
        }
    }

    fn cause_to_park(&self, target: &Object) -> Option<&'static str> {
        let source = self.source.filter(|_| !is_taken_over(target))?;
        let any = |test: fn(&NodeKeys<'a>) -> bool| self.nodes.iter().any(test);
        let lacks_copy = any(NodeKeys::lacks_copy);
        // An old operator has worked while we were not running to see it.
        let missed_a_rollback = any(|keys| keys.copy_state == CopyState::LegacyMoved)
            || (lacks_copy && any(|keys| keys.record.is_some()))
            || (!source.status.is_empty()
                && Mirror { kind: Kind::NodeWright, source }.drift(target) == Drift::Spec);
        // Upstream's bridge creates targets even while its hold keeps it from copying any node.
        let bridge_gave_up = lacks_copy
            && is_mirrored(target)
            && target.phase().is_empty()
            && [LEGACY_MIGRATED_AT, MIRRORED_SPEC]
                .iter()
                .all(|key| target.metadata.annotation(key).is_none())
            && !any(|keys| keys.current.state.is_some());
        missed_a_rollback.then_some(FOR_ROLLBACK).or(bridge_gave_up.then_some(FOR_MIGRATION))
    }

    /// Whether the source still has something to hand over that no target has ever had.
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

    pub fn has_legacy_remains(&self) -> bool {
        self.has_legacy_keys() || !self.config_maps.is_empty() || !self.pods.is_empty()
    }

    /// Why nothing may be migrated yet, with the way out.
    pub fn hold(&self) -> Option<String> {
        let name = self.name;
        let in_flight = self.source.filter(|source| is_in_flight(source) && !migrates_paused(source)).map(|source| {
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
        in_flight.into_iter().chain(running).reduce(|first, second| format!("{first} {second}"))
    }
}
