//! The `gatewright-reconciler` program: flags, start-up and shutdown.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use clap::Parser;
use futures::future::BoxFuture;
use gatewright_api::GoDuration;
use gatewright_cluster::ClusterArgs;
use gatewright_gpu::CliqueSource;
use gatewright_gpu::clique::plugin::Location;
use gatewright_k8s::printable;
use gatewright_runtime::admin::{Admin, Readiness};
use gatewright_runtime::lease::{self, Elector, Leadership};
use gatewright_runtime::metrics::register;
use gatewright_runtime::request::describe;
use gatewright_runtime::shutdown::Shutdown;
use gatewright_runtime::{logs, tasks};
use gatewright_settings::Settings;
use prometheus_client::registry::Registry;

use crate::metrics::Metrics;
use crate::{Context, Writer, inventory};

/// How long a shutdown waits for writes that were already sent.
const DRAIN_LIMIT: Duration = Duration::from_secs(5);

/// Migrates Skyhooks to NodeWrights, keeps trust bundles in place and inventories GPUs
#[derive(Parser)]
#[command(name = "gatewright-reconciler", version, args_override_self = true)]
struct Args {
    /// The settings file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8081")]
    admin_listen: SocketAddr,
    /// Make no write; log each one's verb, object and field paths
    #[arg(long)]
    dry_run: bool,
    /// How long legacy state is kept after the migration, as a Go duration [default: 24h]
    #[arg(long, env = "LEGACY_CLEANUP_DELAY", value_name = "DURATION", allow_hyphen_values = true)]
    legacy_cleanup_delay: Option<GoDuration>,
    /// The PEM bundle to keep in place, instead of the one in the settings
    #[arg(long, value_name = "FILE")]
    trust_bundle: Option<PathBuf>,
    /// Keep an inventory of the GPUs, and annotate nodes with their NVLink clique
    #[arg(long)]
    gpu_inventory: bool,
    /// Where the clique source Exec finds the device plugin: gpu-operator-namespace=NAME or
    /// device-plugin-daemonset=NAME
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    #[command(flatten)]
    logs: logs::LogArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
}

impl Args {
    fn apply(&self, settings: &mut Settings) {
        settings.trust.bundle_flag.clone_from(&self.trust_bundle);
        if let Some(delay) = self.legacy_cleanup_delay {
            settings.migration.legacy_cleanup_delay = delay;
        }
    }

    /// The controllers that are switched on. None of them is polled before this replica leads.
    fn controllers(
        &self,
        context: &Context,
        plugin: Location,
        registry: &mut Registry,
    ) -> anyhow::Result<Vec<BoxFuture<'static, ()>>> {
        let mut controllers: Vec<BoxFuture<()>> = Vec::new();
        let execs = self.gpu_inventory && context.settings.inventory.clique_source == CliqueSource::Exec;
        if !self.set.is_empty() && !execs {
            tracing::warn!("--set has no effect without --gpu-inventory and inventory.cliqueSource: Exec");
        }
        let bundle = context.settings.trust.load_bundle()?;
        controllers.push(Box::pin(crate::trust::start(context.clone(), bundle, registry)));
        if context.settings.migration.enabled {
            controllers.push(Box::pin(crate::migration::start(context.clone(), registry)));
        }
        if self.gpu_inventory {
            controllers.push(Box::pin(inventory::start(context.clone(), plugin, registry)));
        }
        Ok(controllers)
    }
}

pub fn main() -> ExitCode {
    let args = Args::parse();
    logs::init(args.logs);
    match run(&args) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let lines: Vec<String> = format!("{error:#}").lines().map(printable).collect();
            eprintln!("gatewright-reconciler: {}", lines.join("\n"));
            ExitCode::FAILURE
        }
    }
}

// Two threads even under a CPU limit of one, so that a long plan cannot hold up the Lease's renewal.
#[tokio::main(worker_threads = 2)]
async fn run(args: &Args) -> anyhow::Result<()> {
    let plugin = Location::parse(&args.set)?;
    let settings = Arc::new(Settings::load(args.config.as_deref(), |settings| args.apply(settings))?);
    let mut shutdown = Shutdown::listen().context("cannot listen for signals")?;
    let client = args.cluster.connect().await?;
    let namespace = client.default_namespace().to_owned();
    let mut elector = (!args.dry_run).then(|| Elector::new(client.clone(), &namespace));
    let leadership = elector.as_ref().map_or(Leadership::Open, Elector::leadership);
    let mut registry = Registry::default();
    let leader = register(&mut registry, "gatewright_leader", "Whether this replica holds the Lease");
    let writer = Writer::new(client.clone(), leadership, Metrics::register(&mut registry));
    gatewright_cluster::cache::register_metrics(&mut registry);
    let context = Context { client, settings, namespace, writer: writer.clone() };
    let controllers = args.controllers(&context, plugin, &mut registry)?;
    let admin =
        Admin::bind(args.admin_listen).with_context(|| format!("cannot listen on {}", args.admin_listen))?;
    tracing::info!(admin_address = %admin.address(), namespace = context.namespace, dry_run = args.dry_run, "listening");
    // A standby is ready too, or a rollout would wait for it for ever.
    admin.spawn(registry, Readiness::default());

    for controller in controllers {
        let leadership = writer.leadership.clone();
        tasks::spawn("controller", async move {
            leadership.leading().await;
            controller.await;
        });
    }
    if elector.is_some() {
        tasks::spawn("leader gauge", lease::report(writer.leadership.clone(), leader));
    }
    let campaign = async {
        match &mut elector {
            Some(elector) => elector.campaign().await,
            None => std::future::pending().await,
        }
    };
    let outcome = tokio::select! {
        stop = shutdown.next() => stop.map(drop),
        never = campaign => match never {},
    };
    release_lease(&writer, elector).await;
    Ok(outcome?)
}

/// Releases the Lease, unless a write of ours could still land after a successor has started.
async fn release_lease(writer: &Writer, elector: Option<Elector>) {
    if tokio::time::timeout(DRAIN_LIMIT, writer.close()).await.is_err() {
        tracing::warn!("a write is still in flight, so the Lease is left to expire");
    } else if let Some(elector) = elector
        && let Err(error) = elector.release().await
    {
        tracing::warn!(error = describe(&error), "cannot release the Lease, so it is left to expire");
    }
    tracing::info!("stopped");
}
