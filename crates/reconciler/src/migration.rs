//! The migration's controller.
//!
//! Caches only tell whether there is anything to write. Each write is tied to its own object's
//! version, but also depends on other objects, and those are read live before it is planned.

mod metrics;

use std::collections::BTreeMap;
use std::time::Duration;

use gatewright_api::Kind;
use gatewright_cluster::cache::Caches;
use gatewright_cluster::migration::{SnapshotWatch, refresh_nodes_and_config_maps, refresh_objects};
use gatewright_k8s::{ObjectRef, Plan, Step, Write};
use gatewright_migration::{Migration, Options, Snapshot, plan, simulate};
use jiff::Timestamp;
use prometheus_client::registry::Registry;
use tokio::time::{Instant, sleep_until};

use self::metrics::Metrics;
use crate::{Context, Controller, controller};

/// Thousands of nodes are written in about this many passes, each after a fresh look at the operator.
const PASSES_OVER_NODES: usize = 8;
const MIN_STEPS: usize = 200;
/// A busy operator changes something all the time. After a plan that writes nothing, the controller
/// waits this many times as long as the plan took, up to a limit.
const REST_FACTOR: u32 = 20;
const LONGEST_REST: Duration = Duration::from_secs(1);

struct Migrator {
    context: Context,
    watch: SnapshotWatch,
    metrics: Metrics,
    rests_until: Instant,
}

pub fn start(context: Context, registry: &mut Registry) -> impl Future<Output = ()> + Send + use<> {
    let metrics = Metrics::register(registry);
    async move {
        let mut caches = Caches::new(&context.client);
        let watch = SnapshotWatch::start(&context.client, &mut caches, &context.settings.operator).await;
        let migrator = Migrator { context: context.clone(), watch, metrics, rests_until: Instant::now() };
        controller::run(context, caches, migrator).await;
    }
}

impl Migrator {
    fn options(&self, cluster: &Snapshot) -> Options<'_> {
        Options {
            now: Timestamp::now(),
            cleanup_delay: *self.context.settings.migration.legacy_cleanup_delay,
            operator_namespaces: &self.context.settings.operator.namespaces,
            max_steps: MIN_STEPS.max((cluster.nodes.len() + cluster.config_maps.len()) / PASSES_OVER_NODES),
        }
    }

    /// Plans on what is live now, as far as the writes need it.
    async fn confirm(&self, mut cluster: Snapshot, decides: bool) -> anyhow::Result<Migration> {
        let client = &self.context.client;
        refresh_objects(client, &self.context.settings.operator, &mut cluster).await?;
        if !decides {
            let migration = plan(&cluster, self.options(&cluster));
            if !decides_on_nodes(&migration) {
                return Ok(migration);
            }
        }
        refresh_nodes_and_config_maps(client, &mut cluster).await?;
        Ok(plan(&cluster, self.options(&cluster)))
    }

    /// A dry run changes nothing, so it would never get past the first pass. One step per object
    /// has each write logged once.
    fn dry_run_steps(&self, cluster: Snapshot) -> Vec<Step> {
        let mut writes = BTreeMap::<ObjectRef, Vec<Write>>::new();
        let options = self.options(&cluster);
        simulate(cluster, options, |step| {
            for write in step.writes {
                writes.entry(write.target.clone()).or_default().push(write);
            }
        });
        writes.into_values().map(Step::of).collect()
    }
}

/// A write to a NodeWright or a Skyhook, such as unparking, depends on every node and ConfigMap.
fn decides_on_nodes(migration: &Migration) -> bool {
    let kinds = [Kind::NodeWright, Kind::Skyhook].map(Kind::name);
    migration.plan.writes().any(|write| kinds.contains(&write.target.resource.kind))
}

impl Controller for Migrator {
    type Key = &'static str;
    const NAME: &'static str = "migration";

    async fn changed(&mut self) -> Vec<Self::Key> {
        sleep_until(self.rests_until).await;
        self.watch.changed().await;
        vec!["cluster"]
    }

    async fn plan(&mut self, _: &Self::Key) -> anyhow::Result<Plan> {
        let started = Instant::now();
        self.metrics.set_mode(self.watch.mode());
        let cluster = self.watch.snapshot().inspect_err(|_| self.metrics.set_blocked())?;
        let mut migration = plan(&cluster, self.options(&cluster));
        self.metrics.set(&migration);
        let is_idle = migration.plan.steps.is_empty();
        if self.context.writer.is_dry_run {
            migration.plan.steps = self.dry_run_steps(cluster);
        } else if !is_idle {
            let decides = decides_on_nodes(&migration);
            drop(migration);
            return Ok(self.confirm(cluster, decides).await?.plan);
        }
        self.rests_until = Instant::now() + LONGEST_REST.min(started.elapsed() * REST_FACTOR);
        Ok(migration.plan)
    }
}
