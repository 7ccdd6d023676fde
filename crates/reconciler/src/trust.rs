//! Keeps each trust bundle in the namespaces whose pods pin it, and a copy in our own.

mod pods;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use derive_more::Display;
use gatewright_cluster::Source;
use gatewright_cluster::cache::{Cache, Caches, Unreadable};
use gatewright_k8s::{ObjectRef, Objects, Plan, Resource};
use gatewright_trust::names::{INJECTED, LABEL};
use gatewright_trust::plan::{
    self, ArchiveEntry, Copies, KnownBundles, Need, PodPin, plan_archive, plan_namespace,
};
use gatewright_trust::{Bundle, Fingerprint, LIVE_PODS};
use prometheus_client::registry::Registry;

use self::pods::PinnedPods;
use crate::{Context, Controller, controller, events};

/// No watch tells us when a pod that has lost our label is gone.
const UNLABELLED_RECHECK: Duration = Duration::from_mins(1);

/// Runs even without a `configured` bundle, since pods may still pin earlier ones.
pub fn start(
    context: Context,
    configured: Option<Bundle>,
    registry: &mut Registry,
) -> impl Future<Output = ()> + Send + use<> {
    let known = KnownBundles::new(configured);
    let store = PinnedPods::new(known.current().cloned(), registry);
    async move {
        let (name, mut caches) =
            (context.settings.trust.config_map_name.clone(), Caches::new(&context.client));
        let config_maps = || Source::new(Resource::CONFIG_MAP);
        let pods = Source::new(Resource::POD).labels(format!("{LABEL}={INJECTED}")).fields(LIVE_PODS);
        let mut trust = TrustController {
            copies: caches
                .watch("trust-copies", config_maps().named(&name), |stored| Some(Copies::of(stored))),
            archive: caches.watch(
                "trust-archive",
                config_maps().namespace(&context.namespace),
                ArchiveEntry::of,
            ),
            pods: caches.watch_into("trust-pods", pods, store, move |json| {
                PodPin::read(json, &name).map_err(serde::de::Error::custom)
            }),
            caches: caches.clone(),
            context: context.clone(),
            known,
            bundles_planned: None,
        };
        caches.synced().await;
        trust.absorb_archive();
        controller::run(context, caches, trust).await;
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Display)]
enum Work {
    #[display("the archive")]
    Archive,
    #[display("namespace {_0}")]
    Namespace(String),
}

struct TrustController {
    context: Context,
    pods: Cache<PinnedPods>,
    copies: Cache<Objects<Copies>>,
    archive: Cache<Objects<ArchiveEntry>>,
    caches: Caches,
    /// It only grows, so a deleted archive entry can be written again.
    known: KnownBundles,
    /// How many bundles were known when every namespace was last planned.
    bundles_planned: Option<usize>,
}

impl Controller for TrustController {
    type Key = Work;
    const NAME: &'static str = "trust";

    async fn changed(&mut self) -> Vec<Work> {
        if self.bundles_planned != Some(self.known.count()) {
            self.bundles_planned = Some(self.known.count());
            let pods = self.pods.read();
            let all = pods.pin_counts.namespaces().map(|name| Work::Namespace(name.to_owned()));
            return [Work::Archive].into_iter().chain(all).collect();
        }
        let keys = self.caches.changed().await;
        if keys.iter().any(|key| key.namespace == self.context.namespace) {
            self.absorb_archive();
        }
        keys.into_iter().map(|key| Work::Namespace(key.namespace)).chain([Work::Archive]).collect()
    }

    async fn plan(&mut self, work: &Work) -> anyhow::Result<Plan> {
        match work {
            Work::Archive => Ok(self.plan_archive()?),
            Work::Namespace(namespace) => self.plan_namespace(namespace).await,
        }
    }
}

impl TrustController {
    fn absorb_archive(&mut self) {
        for bundle in self.archive.read().values().filter_map(|entry| entry.bundle.as_ref()) {
            self.known.add(bundle);
        }
    }

    fn plan_archive(&self) -> Result<Plan, Unreadable> {
        let entries = self.archive.all()?;
        let stored = entries.iter().map(|(key, entry)| (&*key.name, &**entry)).collect();
        Ok(plan_archive(&self.context.namespace, &stored, self.pods.read().pin_counts.pins(), &self.known))
    }

    async fn plan_namespace(&mut self, namespace: &str) -> anyhow::Result<Plan> {
        let target = Resource::CONFIG_MAP.within(namespace, &self.context.settings.trust.config_map_name);
        let copies = self.copies.get(&target)?;
        let mut needs = self.pods.read().pin_counts.needs(namespace);
        let mut requeue_after = None;
        if let Some(copies) = &copies {
            let unused: Vec<_> = copies.unused(&needs, &self.known).cloned().collect();
            if !unused.is_empty() {
                // The cache may be behind, and it misses pods whose label was removed.
                for PodPin { fingerprint, need } in self.live_pins(&target, &unused).await? {
                    if needs.get(&fingerprint) < Some(&need) {
                        needs.insert(fingerprint, need);
                        requeue_after = Some(UNLABELLED_RECHECK);
                    }
                }
            }
            self.adopt(&target, copies, &needs).await?;
        }
        let mut plan =
            Plan { requeue_after, ..plan_namespace(&target, &needs, copies.as_deref(), &self.known) };
        plan.ongoing.extend(
            self.pods.require_readable(|pod| pod.namespace == namespace).err().map(events::unreadable),
        );
        Ok(plan)
    }

    /// A pod that cannot be decoded may pin any bundle, so it keeps all that look `unused`.
    async fn live_pins(
        &self,
        target: &ObjectRef,
        unused: &[Fingerprint],
    ) -> anyhow::Result<BTreeSet<PodPin>> {
        let mut pod_pins = BTreeSet::new();
        let pods = Source::new(Resource::POD).namespace(&target.namespace).fields(LIVE_PODS);
        pods.for_each(&self.context.client, |json| match PodPin::read(json, &target.name) {
            Ok(pod_pin) => pod_pins.extend(pod_pin),
            Err(_) => pod_pins.extend(
                unused.iter().map(|pin| PodPin { fingerprint: pin.clone(), need: Need::KeepIfPresent }),
            ),
        })
        .await?;
        Ok(pod_pins)
    }

    /// Takes a pinned bundle that the archive has lost, as after a reinstall, from a namespace's intact copy.
    async fn adopt(
        &mut self,
        target: &ObjectRef,
        copies: &Copies,
        needs: &BTreeMap<Fingerprint, Need>,
    ) -> anyhow::Result<()> {
        let unknown = needs.keys().find(|pin| copies.holds(pin) && self.known.get(pin).is_none());
        // One is enough: after each new bundle, every namespace is planned again.
        let Some(pin) = unknown.filter(|_| self.known.can_adopt()) else {
            return Ok(());
        };
        let source = Source::new(Resource::CONFIG_MAP).namespace(&target.namespace);
        let stored: Option<plan::ConfigMap> = source.get(&self.context.client, &target.name).await?;
        if let Some(bundle) = stored.and_then(|stored| stored.bundle(pin)) {
            self.known.add(&bundle);
        }
        Ok(())
    }
}
