//! Keeps each trust bundle in the namespaces whose pods pin it, and a copy in our own.

mod pods;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use gatewright_k8s::{ObjectRef, Plan, Resource};
use gatewright_runtime::Source;
use gatewright_runtime::cache::{Cache, Changes, Key, Objects, Watch};
use gatewright_trust::names::{INJECTED, LABEL};
use gatewright_trust::plan::{
    self, ArchiveEntry, Claim, Copies, Library, Need, plan_archive, plan_namespace,
};
use gatewright_trust::{Bundle, Fingerprint, LIVE_PODS};
use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use prometheus_client::registry::Registry;

use self::pods::PinnedPods;
use crate::{Context, Controller, controller};

/// No watch tells us when a pod that has lost our label is gone.
const UNLABELLED_RECHECK: Duration = Duration::from_mins(1);

/// Runs even without a `configured` bundle, since pods may still pin earlier ones.
pub fn start(
    context: Context,
    configured: Option<Bundle>,
    registry: &mut Registry,
) -> impl Future<Output = ()> + Send + use<> {
    let library = Library::new(configured);
    let store = PinnedPods::new(library.current().cloned(), registry);
    async move {
        let name = context.settings.trust.config_map_name.clone();
        let source = Source::of::<ConfigMap>().named(&name);
        let copies = Watch::start(&context.client, "trust-copies", source, |stored| Some(Copies::of(stored)));
        let source = Source::of::<ConfigMap>().namespace(&context.namespace);
        let archive = Watch::start(&context.client, "trust-archive", source, ArchiveEntry::of);
        let source = Source::of::<Pod>().labels(format!("{LABEL}={INJECTED}")).fields(LIVE_PODS);
        let pods = Watch::start_into(&context.client, "trust-pods", source, store, move |json| {
            Claim::read(json, &name).map_err(serde::de::Error::custom)
        });
        let (pods, copies, archive) = tokio::join!(pods.synced(), copies.synced(), archive.synced());
        let mut trust = TrustController {
            context: context.clone(),
            changes: [pods.changes(), copies.changes(), archive.changes()],
            pods,
            copies,
            archive,
            library,
            bundles_planned: None,
        };
        trust.absorb_archive();
        controller::run(context, trust).await;
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Work {
    Archive,
    Namespace(String),
}

impl fmt::Display for Work {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Archive => out.write_str("the archive"),
            Self::Namespace(name) => write!(out, "namespace {name}"),
        }
    }
}

struct TrustController {
    context: Context,
    pods: Cache<PinnedPods>,
    copies: Cache<Objects<Copies>>,
    archive: Cache<Objects<ArchiveEntry>>,
    changes: [Changes; 3],
    /// It only grows, so a deleted archive entry can be written again.
    library: Library,
    /// The library's size when every namespace was last planned.
    bundles_planned: Option<usize>,
}

impl Controller for TrustController {
    type Key = Work;
    const NAME: &'static str = "trust";

    async fn changed(&mut self) -> Vec<Work> {
        let namespaces = |keys: BTreeSet<Key>| keys.into_iter().map(|key| Work::Namespace(key.namespace));
        if self.bundles_planned != Some(self.library.count()) {
            self.bundles_planned = Some(self.library.count());
            let pods = self.pods.read();
            let all = pods.demand.namespaces().map(|name| Work::Namespace(name.to_owned()));
            return [Work::Archive].into_iter().chain(all).collect();
        }
        let [pods, copies, archive] = &mut self.changes;
        tokio::select! {
            keys = pods.next() => namespaces(keys).chain([Work::Archive]).collect(),
            keys = copies.next() => namespaces(keys).collect(),
            _ = archive.next() => {
                self.absorb_archive();
                vec![Work::Archive]
            }
        }
    }

    async fn plan(&mut self, work: &Work) -> anyhow::Result<Plan> {
        match work {
            Work::Archive => Ok(self.plan_archive()),
            Work::Namespace(namespace) => self.plan_namespace(namespace).await,
        }
    }

    fn cached_version(&self, target: &ObjectRef) -> Option<String> {
        let key = Key::namespaced(&target.namespace, &target.name);
        let copy = self.copies.get(&key).map(|copies| copies.version.clone());
        copy.or_else(|| self.archive.get(&key).map(|entry| entry.version.clone()))
    }
}

impl TrustController {
    fn absorb_archive(&mut self) {
        for bundle in self.archive.read().values().filter_map(|entry| entry.bundle.as_ref()) {
            self.library.add(bundle);
        }
    }

    fn plan_archive(&self) -> Plan {
        let entries = self.archive.snapshot();
        let stored = entries.iter().map(|(key, entry)| (&*key.name, &**entry)).collect();
        plan_archive(&self.context.namespace, &stored, self.pods.read().demand.pins(), &self.library)
    }

    async fn plan_namespace(&mut self, namespace: &str) -> anyhow::Result<Plan> {
        let target = Resource::CONFIG_MAP.within(namespace, &self.context.settings.trust.config_map_name);
        let copies = self.copies.get(&Key::namespaced(namespace, &target.name));
        let mut needs = self.pods.read().demand.needs(namespace);
        let mut revisit = None;
        if let Some(copies) = &copies {
            if copies.unused(&needs, &self.library).next().is_some() {
                // The cache may be behind, and it misses pods whose label was removed.
                for Claim { fingerprint, need } in self.live_claims(&target).await? {
                    if needs.get(&fingerprint) < Some(&need) {
                        needs.insert(fingerprint, need);
                        revisit = Some(UNLABELLED_RECHECK);
                    }
                }
            }
            self.adopt(&target, copies, &needs).await?;
        }
        Ok(Plan { revisit, ..plan_namespace(&target, &needs, copies.as_deref(), &self.library) })
    }

    async fn live_claims(&self, target: &ObjectRef) -> anyhow::Result<BTreeSet<Claim>> {
        let mut claims = BTreeSet::new();
        let pods = Source::of::<Pod>().namespace(&target.namespace).fields(LIVE_PODS);
        pods.for_each(&self.context.client, |json| {
            claims.extend(Claim::read(json, &target.name).ok().flatten());
        })
        .await?;
        Ok(claims)
    }

    /// Takes a pinned bundle that the archive has lost, as after a reinstall, from a namespace's intact copy.
    async fn adopt(
        &mut self,
        target: &ObjectRef,
        copies: &Copies,
        needs: &BTreeMap<Fingerprint, Need>,
    ) -> anyhow::Result<()> {
        let unknown = needs.keys().find(|pin| copies.holds(pin) && self.library.get(pin).is_none());
        // One at a time: a larger library has every namespace planned again.
        let Some(pin) = unknown.filter(|_| self.library.can_adopt()) else {
            return Ok(());
        };
        let source = Source::of::<ConfigMap>().namespace(&target.namespace);
        if let Some(json) = source.get(&self.context.client, &target.name).await? {
            let stored: plan::ConfigMap = serde_json::from_str(&json)?;
            if let Some(bundle) = stored.bundle(pin) {
                self.library.add(&bundle);
            }
        }
        Ok(())
    }
}
