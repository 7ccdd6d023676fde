//! Putting the server together. Whatever can be wrong with the settings fails before it listens.

use std::cell::Cell;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use gatewright_runtime::admin::{Admin, Readiness, listen};
use gatewright_runtime::cache::Key;
use gatewright_runtime::client::{ClusterArgs, describe, in_pod, within};
use gatewright_runtime::shutdown::Signals;
use gatewright_settings::Settings;
use gatewright_settings::webhook::{AdmissionMode, CertificateSettings};
use kube::Client;
use prometheus_client::registry::Registry;
use tokio::runtime::{Builder, Handle, LocalOptions};

use super::budget::Budget;
use super::call::Server;
use super::listener::{self, Drain};
use super::metrics::Metrics;
use super::traces::Tracer;
use crate::certs::files::{Mounted, follow_client_authorities};
use crate::certs::local::Folder;
use crate::certs::registrations::Registrations;
use crate::certs::{self, Tls};
use crate::facts::Cluster;
use crate::review::{ReviewOptions, Reviewer};

/// The API server closes an idle connection after 90 s.
const CLUSTER_DRAIN: Drain = Drain { delay: Duration::from_secs(15), timeout: Duration::from_secs(95) };
const FIRST_CONTACT: Duration = Duration::from_secs(10);
const LAST_EXPORT: Duration = Duration::from_secs(2);
/// How many tasks run between two looks at the sockets. Each piece of a large body is one run, so
/// this bounds how long large bodies can keep a small call waiting.
const EVENT_INTERVAL: u32 = 16;

pub struct Options {
    pub settings: Settings,
    pub trust_bundle: Option<PathBuf>,
    /// `None` when standalone.
    pub cluster: Option<ClusterArgs>,
    /// Where a standalone server that is given no certificate keeps its own.
    pub cert_dir: PathBuf,
}

/// Serves until a signal, then drains.
pub fn run(options: Options) -> anyhow::Result<()> {
    let Options { mut settings, trust_bundle, cluster, cert_dir } = options;
    let review = ReviewOptions {
        warn_only: settings.admission.mode == AdmissionMode::Warn,
        trust: settings.trust.injector(trust_bundle.as_deref())?,
        placement: settings.placement.placement(),
    };
    if let Some(injector) = &review.trust {
        tracing::info!(fingerprint = %injector.fingerprint(), "injecting trust");
    }
    let foreground = Builder::new_current_thread()
        .enable_all()
        .event_interval(EVENT_INTERVAL)
        .build_local(LocalOptions::default())?;
    let worker = runtime_thread("large-reviews")?;
    let background = runtime_thread("background")?;
    // Whatever is spawned or bound from here on, outside `foreground`, runs in the background.
    let _background = background.enter();

    let client = cluster.as_ref().map(|cluster| background.block_on(connect(cluster))).transpose()?;
    let mut registry = Registry::default();
    let readiness = Readiness::default();
    let tls = start_certificates(
        &mut settings.certificates,
        client.as_ref(),
        &cert_dir,
        &mut registry,
        &readiness,
    )?;
    let facts = client.map(|client| Cluster::watch(client, &settings.operator));
    if let Some(facts) = facts.clone() {
        let hold = readiness.hold("caches");
        tokio::spawn(async move {
            facts.synced().await;
            drop(hold);
        });
    }
    let (tracer, exporter) =
        Tracer::new(&settings.tracing)?.map(|(tracer, export)| (tracer, tokio::spawn(export))).unzip();

    let usual = if cluster.is_some() { CLUSTER_DRAIN } else { Drain::default() };
    let drain = Drain {
        delay: settings.server.drain_delay.unwrap_or(usual.delay),
        timeout: settings.server.drain_timeout.unwrap_or(usual.timeout),
    };
    let metrics = Metrics::register(&mut registry);
    let server = Rc::new(Server {
        budget: Budget::new(&settings.server, &metrics.buffered_bytes),
        settings: settings.server,
        reviewer: Arc::new(Reviewer::new(review, facts)),
        draining: Cell::new(false),
        tls,
        metrics,
        tracer,
        worker,
    });
    let admin = Admin::bind(server.settings.admin_listen).context("--admin-listen")?;
    let admin_address = admin.address();
    let listening = readiness.hold("listener");
    admin.spawn(registry, readiness.clone());

    foreground.block_on(async {
        let mut signals = Signals::listen()?;
        let listener = listen(server.settings.listen).context("--listen")?;
        drop(listening);
        tracing::info!(address = %listener.local_addr()?, %admin_address, "listening");
        listener::serve(listener, server, drain, &mut signals, &readiness).await;
        if let Some(exporter) = exporter {
            let _ = tokio::time::timeout(LAST_EXPORT, exporter).await;
        }
        tracing::info!("stopped");
        Ok(())
    })
}

fn runtime_thread(name: &str) -> std::io::Result<Handle> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    std::thread::Builder::new()
        .name(name.to_owned())
        .spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    Ok(handle)
}

async fn connect(cluster: &ClusterArgs) -> anyhow::Result<Client> {
    let hint = |error| anyhow!("{error}. To run without a cluster, pass --standalone");
    let client = cluster.connect().await.map_err(|error| hint(error.to_string()))?;
    // A pod waits, unready: a crash loop's back-off would outlast the API server's outage.
    if !in_pod() {
        within(FIRST_CONTACT, client.apiserver_version()).await.map_err(|error| hint(describe(&error)))?;
    }
    Ok(client)
}

fn start_certificates(
    settings: &mut CertificateSettings,
    client: Option<&Client>,
    cert_dir: &std::path::Path,
    registry: &mut Registry,
    readiness: &Readiness,
) -> anyhow::Result<Arc<Tls>> {
    let metrics = certs::Metrics::register(registry);
    if client.is_none() {
        ensure!(
            settings.secret.is_none() && !settings.names_webhooks(),
            "certificates.secret, validatingWebhooks and mutatingWebhooks need a cluster, which --standalone does not use"
        );
        if settings.cert_file.is_none() {
            tokio::spawn(Folder::open(cert_dir, settings)?.keep_fresh(metrics.clone()));
            tracing::info!(ca = %cert_dir.join("ca.crt").display(), "clients must trust this CA");
        }
    }
    let tls = Arc::new(Tls::new(settings, metrics));
    if let Some(file) = settings.client_ca_file.clone() {
        tokio::spawn(follow_client_authorities(file, Arc::clone(&tls)).context("certificates.clientCaFile")?);
    }

    let registrations = client.cloned().map(|client| {
        let (settings, hold) = (settings.clone(), readiness.hold("certificate and caBundle"));
        async move { Registrations::watch(&client, &settings, hold).await }
    });
    if let Some(mounted) = Mounted::load(settings, Arc::clone(&tls))? {
        tokio::spawn(mounted.follow(futures::future::OptionFuture::from(registrations)));
        return Ok(tls);
    }
    let (Some(client), Some(registrations), Some(namespace), Some(name)) =
        (client.cloned(), registrations, &settings.namespace, &settings.secret)
    else {
        anyhow::bail!("there is no certificate: pass --tls-cert and --tls-key, or set certificates.secret");
    };
    let (key, settings, kept) = (Key::namespaced(namespace, name), settings.clone(), Arc::clone(&tls));
    tokio::spawn(async move { certs::secret::keep(client, key, &settings, registrations.await, kept).await });
    Ok(tls)
}
