//! Putting the server together. Whatever can be wrong with the settings fails before it listens.

use std::cell::Cell;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use gatewright_cluster::{ClusterArgs, in_pod, resource_of};
use gatewright_runtime::admin::{Admin, Readiness, listen};
use gatewright_runtime::request::{describe, within};
use gatewright_runtime::shutdown::Shutdown;
use gatewright_runtime::tasks;
use gatewright_settings::Settings;
use gatewright_settings::webhook::CertificateSettings;
use k8s_openapi::api::core::v1::Secret;
use kube::Client;
use prometheus_client::registry::Registry;
use tokio::runtime::{Builder, Handle, LocalOptions};

use super::connection::Server;
use super::listener::{self, Drain};
use super::metrics::ConnectionMetrics;
use super::router;
use super::traces::Tracer;
use crate::webhook::certs::files::{Mounted, follow_client_authorities};
use crate::webhook::certs::local::Folder;
use crate::webhook::certs::registrations::Registrations;
use crate::webhook::certs::{self, Tls};
use crate::webhook::facts::FactSource;
use crate::webhook::review::Reviewer;

/// The API server closes an idle connection after 90 s.
const CLUSTER_DRAIN: Drain = Drain { delay: Duration::from_secs(15), timeout: Duration::from_secs(95) };
const FIRST_CONTACT: Duration = Duration::from_secs(10);
const LAST_EXPORT: Duration = Duration::from_secs(2);
/// How many tasks run between two looks at the sockets. Each piece of a large body is one run, so
/// this bounds how long large bodies can keep a small call waiting.
const EVENT_INTERVAL: u32 = 16;

pub struct Options {
    pub settings: Settings,

    /// `None` when standalone.
    pub cluster: Option<ClusterArgs>,
    /// Where a standalone server that is given no certificate keeps its own.
    pub cert_dir: PathBuf,
}

/// Serves until a signal, then drains. Fails if a background task panics.
pub fn run(options: Options) -> anyhow::Result<()> {
    let Options { mut settings, cluster, cert_dir } = options;
    let mut reviewer = Reviewer::new(&settings)?;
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
    gatewright_cluster::cache::register_metrics(&mut registry);
    reviewer.cluster = client.map(|client| FactSource::watch(client, &settings.operator));
    if let Some(facts) = reviewer.cluster.clone() {
        let hold = readiness.hold("caches");
        tasks::spawn("first lists", async move {
            facts.synced().await;
            drop(hold);
        });
    }
    let (tracer, exporter) = Tracer::new(&settings.tracing)?
        .map(|(tracer, export)| (tracer, tasks::spawn("trace export", export)))
        .unzip();

    let usual = if cluster.is_some() { CLUSTER_DRAIN } else { Drain::default() };
    let drain = Drain {
        delay: settings.server.drain_delay.map_or(usual.delay, |delay| *delay),
        timeout: settings.server.drain_timeout.map_or(usual.timeout, |timeout| *timeout),
    };
    let server = Rc::new(Server {
        router: router(reviewer, &settings.server, &mut registry, tracer, worker),
        metrics: ConnectionMetrics::register(&mut registry),
        settings: settings.server,
        draining: Cell::new(false),
        tls,
    });
    let admin = Admin::bind(server.settings.admin_listen).context("--admin-listen")?;
    let admin_address = admin.address();
    let listening = readiness.hold("listener");
    admin.spawn(registry, readiness.clone());

    foreground.block_on(async {
        let mut shutdown = Shutdown::listen()?;
        let listener = listen(server.settings.listen).context("--listen")?;
        drop(listening);
        tracing::info!(address = %listener.local_addr()?, %admin_address, "listening");
        listener::serve(listener, server, drain, &mut shutdown, &readiness).await?;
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
            tasks::spawn("local certificates", Folder::open(cert_dir, settings)?.keep_fresh(metrics.clone()));
            tracing::info!(ca = %cert_dir.join("ca.crt").display(), "clients must trust this CA");
        }
    }
    let tls = Arc::new(Tls::new(settings, metrics));
    if let Some(file) = settings.client_ca_file.clone() {
        tasks::spawn(
            "client CAs",
            follow_client_authorities(file, Arc::clone(&tls)).context("certificates.clientCaFile")?,
        );
    }

    let registrations = client.cloned().map(|client| {
        let (settings, hold) = (settings.clone(), readiness.hold("certificate and caBundle"));
        async move { Registrations::watch(&client, &settings, hold).await }
    });
    if let Some(mounted) = Mounted::load(settings, Arc::clone(&tls))? {
        tasks::spawn("certificate files", mounted.follow(futures::future::OptionFuture::from(registrations)));
        return Ok(tls);
    }
    let (Some(client), Some(registrations), Some(namespace), Some(name)) =
        (client.cloned(), registrations, &settings.namespace, &settings.secret)
    else {
        anyhow::bail!("there is no certificate: pass --tls-cert and --tls-key, or set certificates.secret");
    };
    let (key, settings, kept) =
        (resource_of::<Secret>().within(namespace, name), settings.clone(), Arc::clone(&tls));
    tasks::spawn("certificate Secret", async move {
        certs::secret::keep(client, key, &settings, registrations.await, kept).await;
    });
    Ok(tls)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The panic stays on record for the whole process, so no other unit test may run a server.
    #[test]
    fn a_panic_in_a_background_task_stops_the_server() {
        let folder = tempfile::tempdir().unwrap();
        let yaml = "server: {listen: '127.0.0.1:0', adminListen: '127.0.0.1:0', drainDelay: 1h}";
        let settings = Settings::parse(yaml.as_bytes(), |_| ()).unwrap();
        let options = Options { settings, cluster: None, cert_dir: folder.path().to_owned() };
        let (ended, outcome) = std::sync::mpsc::channel();
        std::thread::spawn(move || ended.send(run(options)));

        let runtime = runtime_thread("test").unwrap();
        let _entered = runtime.enter();
        tasks::spawn("finishing", async {});
        assert!(outcome.recv_timeout(Duration::from_secs(1)).is_err(), "a task may end without a panic");
        tasks::spawn("renewing", async { panic!("on purpose") });
        let error = outcome.recv_timeout(Duration::from_secs(20)).unwrap().unwrap_err();
        assert_eq!(error.to_string(), "the task `renewing` panicked");
    }
}
