//! Which bundles pods pin, counted so that planning a namespace does not walk its pods.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use gatewright_k8s::json::JsonError;

use crate::{Fingerprint, InjectedBy, Worker};

/// What pods require of a bundle's key, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// Keep the key, but do not create it: only terminating pods pin it, and a terminating namespace refuses
    /// new objects.
    KeepIfPresent,
    /// Create or repair the key.
    Present,
}

/// A pod's pin, and what it requires of our ConfigMap in the pod's namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PodPin {
    /// The bundle that the pod mounts.
    pub fingerprint: Fingerprint,
    /// Weaker once the pod is terminating.
    pub need: Need,
}

impl PodPin {
    /// `None` unless Gatewright injected the pod and it mounts `config_map`. A pod's author must not be able
    /// to choose where we write.
    pub fn read(pod_json: &str, config_map: &str) -> Result<Option<Self>, JsonError> {
        let Some(Worker { pin: Some(pin), terminating, .. }) = Worker::read(pod_json)? else {
            return Ok(None);
        };
        let need = if terminating { Need::KeepIfPresent } else { Need::Present };
        let is_ours = pin.by == InjectedBy::Gatewright && pin.config_map == config_map;
        Ok(is_ours.then_some(Self { fingerprint: pin.fingerprint, need }))
    }
}

/// The pins of all live pods.
#[derive(Debug, Default)]
pub struct PinCounts {
    namespaces: BTreeMap<String, Namespace>,
    pods_by_fingerprint: BTreeMap<Fingerprint, usize>,
}

#[derive(Debug, Default)]
struct Namespace {
    pods: BTreeMap<String, PodPin>,
    pods_by_pin: BTreeMap<PodPin, usize>,
}

impl PinCounts {
    /// Records a pod's pin, or that it has none. Returns whether its namespace may need other keys now.
    pub fn set(&mut self, namespace: &str, pod: &str, pod_pin: Option<PodPin>) -> bool {
        let counts = self.namespaces.entry(namespace.to_owned()).or_default();
        let mut changed = false;
        let former = counts.pods.remove(pod);
        if let Some(pod_pin) = pod_pin {
            *self.pods_by_fingerprint.entry(pod_pin.fingerprint.clone()).or_default() += 1;
            changed |= !counts.pods_by_pin.contains_key(&pod_pin);
            *counts.pods_by_pin.entry(pod_pin.clone()).or_default() += 1;
            counts.pods.insert(pod.to_owned(), pod_pin);
        }
        if let Some(former) = former {
            decrement(&mut self.pods_by_fingerprint, former.fingerprint.clone());
            changed |= decrement(&mut counts.pods_by_pin, former);
        }
        if counts.pods.is_empty() {
            self.namespaces.remove(namespace);
        }
        changed
    }

    /// The strongest need for each bundle that the namespace's pods pin.
    pub fn needs(&self, namespace: &str) -> BTreeMap<Fingerprint, Need> {
        let pod_pins =
            self.namespaces.get(namespace).into_iter().flat_map(|counts| counts.pods_by_pin.keys());
        // Pins are sorted, so a fingerprint's strongest need comes last and overwrites the other.
        pod_pins.map(|pod_pin| (pod_pin.fingerprint.clone(), pod_pin.need)).collect()
    }

    /// Those with at least one pin.
    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.namespaces.keys().map(String::as_str)
    }

    /// Each fingerprint that any pod in the cluster pins, once.
    pub fn pins(&self) -> impl Iterator<Item = &Fingerprint> {
        self.pods_by_fingerprint.keys()
    }

    /// Across the cluster, including terminating pods.
    pub fn pods_pinning(&self, fingerprint: &Fingerprint) -> usize {
        self.pods_by_fingerprint.get(fingerprint).copied().unwrap_or_default()
    }

    /// How many pods have a pin.
    pub fn pods(&self) -> usize {
        self.pods_by_fingerprint.values().sum()
    }
}

/// Removes a count that reaches zero, and returns whether it did.
fn decrement<K: Ord>(counts: &mut BTreeMap<K, usize>, key: K) -> bool {
    let Entry::Occupied(mut count) = counts.entry(key) else { return false };
    *count.get_mut() -= 1;
    let was_last = *count.get() == 0;
    if was_last {
        count.remove();
    }
    was_last
}
