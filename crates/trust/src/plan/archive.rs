//! The ConfigMaps in our own namespace: one per bundle, and one that names the configured bundle.

use std::collections::{BTreeMap, BTreeSet};

use gatewright_k8s::{Event, Plan, Resource, Step};
use serde_json::json;

use super::{ConfigMap, KnownBundles, upsert};
use crate::names::{ARCHIVE, CURRENT, LABEL};
use crate::{Bundle, Fingerprint};

const CURRENT_NAME: &str = "gatewright-trust";
/// The data key that holds the configured fingerprint. Its value is empty once trust is turned off.
pub const CURRENT_KEY: &str = "fingerprint";

/// One of our ConfigMaps in our own namespace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArchiveEntry {
    version: String,
    /// `None` if the bundle was edited, and for the ConfigMap that only names the configured one.
    pub bundle: Option<Bundle>,
    current: Option<String>,
}

impl ArchiveEntry {
    /// `None` for the namespace's other ConfigMaps.
    pub fn of(mut config_map: ConfigMap) -> Option<Self> {
        let bundle = match config_map.metadata.name.strip_prefix(CURRENT_NAME)? {
            "" => None,
            suffix => config_map.bundle(&Fingerprint::from_hex(suffix.strip_prefix('-')?)?),
        };
        let is_labelled = config_map.metadata.label(LABEL) == Some(CURRENT);
        let current = config_map.data.remove(CURRENT_KEY).filter(|_| is_labelled);
        Some(Self { version: config_map.metadata.resource_version, bundle, current })
    }
}

/// Archives the configured bundle and every pinned one. `stored` is by name.
///
/// Nothing is removed: a webhook replica with older settings may yet pin an earlier bundle.
pub fn plan_archive<'a>(
    namespace: &str,
    stored: &BTreeMap<&str, &ArchiveEntry>,
    pinned: impl IntoIterator<Item = &'a Fingerprint>,
    known: &'a KnownBundles,
) -> Plan {
    let mut plan = Plan::default();
    let wanted: BTreeSet<_> = pinned.into_iter().chain(known.current()).collect();
    for bundle in wanted.into_iter().filter_map(|fingerprint| known.get(fingerprint)) {
        let fingerprint = bundle.fingerprint();
        let target = Resource::CONFIG_MAP.within(namespace, format!("{CURRENT_NAME}-{}", fingerprint.hex()));
        let entry = stored.get(&*target.name);
        if entry.is_none_or(|entry| entry.bundle.is_none()) {
            let body =
                json!({"metadata": {"labels": {LABEL: ARCHIVE}}, "data": {fingerprint.key(): bundle.pem()}});
            let write = upsert(target.clone(), entry.map(|entry| &*entry.version), body);
            let message = format!("Archived bundle {fingerprint}");
            plan.push(Step::from(write).with_event(Event::normal(
                target,
                "",
                "TrustBundleArchived",
                message,
            )));
        }
    }
    let current = known.current().map(ToString::to_string).unwrap_or_default();
    let record = stored.get(CURRENT_NAME);
    if record.map_or(!current.is_empty(), |record| record.current.as_ref() != Some(&current)) {
        let target = Resource::CONFIG_MAP.within(namespace, CURRENT_NAME);
        let message =
            format!("The configured bundle is {}", if current.is_empty() { "unset" } else { &current });
        let body = json!({"metadata": {"labels": {LABEL: CURRENT}}, "data": {CURRENT_KEY: current}});
        let write = upsert(target.clone(), record.map(|record| &*record.version), body);
        plan.push(Step::from(write).with_event(Event::normal(target, "", "TrustBundleConfigured", message)));
    }
    plan
}
