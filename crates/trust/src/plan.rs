//! Which ConfigMap keys must exist, as writes.
//!
//! A pod's pin never changes, and a node reboot reruns its installer. So each bundle has a key of its own,
//! which stays while any pod pins it, and a copy in our namespace from which it can be restored.

mod archive;
mod pin_counts;

use std::collections::{BTreeMap, BTreeSet};

use gatewright_k8s::{Event, Metadata, ObjectRef, Plan, Precondition, Step, Write, listed};
use serde::Deserialize;
use serde_json::{Map, Value, json};

pub use self::archive::{ArchiveEntry, CURRENT_KEY, plan_archive};
pub use self::pin_counts::{Need, PinCounts, PodPin};
use crate::{Bundle, Fingerprint};

/// The most bundles that one event names. Tenants control how many there are, so events are not per bundle.
const MAX_NAMED: usize = 3;
/// Limits on copying bundles from tenants' namespaces, which could otherwise fill our memory and archive.
const ADOPTION_LIMIT: usize = 64;
const ADOPTION_BYTES: usize = 4 << 20;

/// The bundles that can be written: the configured one, and earlier ones.
#[derive(Clone, Debug, Default)]
pub struct KnownBundles {
    current: Option<Fingerprint>,
    bundles: BTreeMap<Fingerprint, Bundle>,
}

impl KnownBundles {
    /// Starts with the configured bundle, which is `None` while trust is off.
    pub fn new(current: Option<Bundle>) -> Self {
        let mut known =
            Self { current: current.as_ref().map(|bundle| bundle.fingerprint().clone()), ..Self::default() };
        current.inspect(|bundle| known.add(bundle));
        known
    }

    /// A fingerprint that is already known keeps its first text.
    pub fn add(&mut self, bundle: &Bundle) {
        self.bundles.entry(bundle.fingerprint().clone()).or_insert_with(|| bundle.clone());
    }

    /// Whether there is room for a bundle that only a tenant's namespace still has.
    pub fn can_adopt(&self) -> bool {
        self.count() < ADOPTION_LIMIT
            && self.bundles.values().map(|bundle| bundle.pem().len()).sum::<usize>() < ADOPTION_BYTES
    }

    /// `None` means that the bundle cannot be written anywhere.
    pub fn get(&self, fingerprint: &Fingerprint) -> Option<&Bundle> {
        self.bundles.get(fingerprint)
    }

    /// The configured bundle's fingerprint.
    pub fn current(&self) -> Option<&Fingerprint> {
        self.current.as_ref()
    }

    /// It never falls, so a change means that a bundle was added.
    pub fn count(&self) -> usize {
        self.bundles.len()
    }
}

/// A ConfigMap as the API server sends it.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ConfigMap {
    /// Its `resourceVersion` is the precondition of a patch.
    pub metadata: Metadata,
    /// Without `binaryData`, which we never write.
    pub data: BTreeMap<String, String>,
}

impl ConfigMap {
    /// The bundle under this fingerprint's key, unless it is absent or was edited.
    pub fn bundle(&self, fingerprint: &Fingerprint) -> Option<Bundle> {
        let pem = self.data.get(&fingerprint.key())?;
        Bundle::parse(pem.as_bytes()).ok().filter(|bundle| bundle.fingerprint() == fingerprint)
    }
}

/// Our keys in one namespace's ConfigMap. Their text is dropped, since every namespace has the same.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Copies {
    version: String,
    uid: String,
    intact: BTreeSet<Fingerprint>,
    damaged: BTreeSet<Fingerprint>,
}

impl Copies {
    /// Parses the bundle under each of our keys, to find those that were edited.
    pub fn of(config_map: ConfigMap) -> Self {
        let keys = config_map.data.keys().filter_map(|key| Fingerprint::from_key(key));
        let (intact, damaged) = keys.partition(|fingerprint| config_map.bundle(fingerprint).is_some());
        Self { version: config_map.metadata.resource_version, uid: config_map.metadata.uid, intact, damaged }
    }

    /// Whether this bundle's key exists and its content matches the fingerprint.
    pub fn holds(&self, fingerprint: &Fingerprint) -> bool {
        self.intact.contains(fingerprint)
    }

    /// The keys that no pod needs. The configured bundle's stays, ready for the next pod.
    pub fn unused<'a>(
        &'a self,
        needs: &'a BTreeMap<Fingerprint, Need>,
        known: &'a KnownBundles,
    ) -> impl Iterator<Item = &'a Fingerprint> {
        let earlier = self.intact.iter().filter(|fingerprint| known.current() != Some(fingerprint));
        earlier.chain(&self.damaged).filter(|fingerprint| !needs.contains_key(fingerprint))
    }
}

/// Brings one namespace's ConfigMap in line with its pods. Keys that are not named after a fingerprint,
/// NVCA's among them, are never touched, and the ConfigMap is never deleted.
pub fn plan_namespace(
    target: &ObjectRef,
    needs: &BTreeMap<Fingerprint, Need>,
    copies: Option<&Copies>,
    known: &KnownBundles,
) -> Plan {
    let uid = copies.map_or("", |copies| &copies.uid);
    let mut plan = Plan::default();
    let mut data = Map::new();
    let (mut placed, mut repaired, mut retired, mut lost) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (pin, _) in needs.iter().filter(|(_, need)| **need == Need::Present) {
        if copies.is_some_and(|copies| copies.holds(pin)) {
            continue;
        }
        let Some(bundle) = known.get(pin) else {
            lost.push(pin.to_string());
            continue;
        };
        data.insert(pin.key(), bundle.pem().into());
        let was_edited = copies.is_some_and(|copies| copies.damaged.contains(pin));
        if was_edited { &mut repaired } else { &mut placed }.push(pin.to_string());
    }
    for unused in copies.into_iter().flat_map(|copies| copies.unused(needs, known)) {
        data.insert(unused.key(), Value::Null);
        retired.push(unused.to_string());
    }
    if !lost.is_empty() {
        let message = format!(
            "Pods pin {}, which is neither configured nor archived, so their installer cannot run. \
             Recreate the pods that `gatewright trust status` marks as stale, or configure that bundle again",
            listed(lost, MAX_NAMED)
        );
        plan.ongoing.push(Event::warning(target.clone(), uid, "TrustBundleLost", message));
    }
    if !data.is_empty() {
        let write = upsert(target.clone(), copies.map(|copies| &*copies.version), json!({"data": data}));
        let changes = [
            (placed, "TrustBundlePlaced", "Added, since a pod pins it"),
            (repaired, "TrustBundleRepaired", "Restored, since it was edited"),
            (retired, "TrustBundleRetired", "Removed, since no pod pins it"),
        ];
        let events =
            changes.into_iter().filter(|(bundles, ..)| !bundles.is_empty()).map(|(bundles, reason, what)| {
                Event::normal(target.clone(), uid, reason, format!("{what}: {}", listed(bundles, MAX_NAMED)))
            });
        plan.push(Step { writes: vec![write], events: events.collect() });
    }
    plan
}

/// `version` is that of the object, if it exists.
fn upsert(target: ObjectRef, version: Option<&str>, body: Value) -> Write {
    match version {
        Some(version) => Write::patch(target, Precondition::Version(version.to_owned()), body),
        None => Write::create(target, body),
    }
}
