//! Reads cliques by running `nvidia-smi -q` in the device plugin's pods.
//!
//! The runs go on beside the plans, so that a hung driver delays nothing else.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, anyhow, bail, ensure};
use gatewright_cluster::Source;
use gatewright_cluster::cache::{Cache, Caches};
use gatewright_gpu::clique::plugin::{Container, DaemonSet, Location, Pod};
use gatewright_gpu::clique::{Membership, Reading, smi};
use gatewright_k8s::names::is_dns_label;
use gatewright_k8s::{Objects, Resource, quoted};
use gatewright_runtime::Backoff;
use gatewright_runtime::request::describe;
use k8s_openapi::api::core::v1;
use kube::api::{Api, AttachParams};
use tokio::io::AsyncReadExt;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use super::ByNode;

pub const DAEMON_SET: Resource = Resource::new("apps/v1", "DaemonSet", "daemonsets");
const TIME_LIMIT: Duration = Duration::from_secs(30);
/// A GPU takes about 15 kB.
const OUTPUT_LIMIT_MIB: u64 = 2;
const CONCURRENT_RUNS: usize = 16;
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LAST_RETRY: Duration = Duration::from_mins(5);

/// The readings from one run of one container.
struct Probe {
    container: Container,
    reading: Reading,
    /// `None` while a run is under way, or if none is to follow.
    next: Option<Instant>,
    backoff: Backoff,
}

struct Watches {
    daemon_sets: Cache<Objects<DaemonSet>>,
    pods: Cache<ByNode<Pod>>,
}

pub struct Prober {
    location: Location,
    api: Api<v1::Pod>,
    /// `None` for a namespace that cannot exist.
    watches: Option<Watches>,
    period: Option<Duration>,
    probes: HashMap<String, Probe>,
    runs: JoinSet<(String, Container, Reading)>,
    slots: Arc<Semaphore>,
}

impl Prober {
    pub fn watch(
        client: &kube::Client,
        caches: &mut Caches,
        location: Location,
        period: Option<Duration>,
    ) -> Self {
        let within = |resource| Source::new(resource).namespace(&location.namespace);
        let watches = is_dns_label(&location.namespace).then(|| Watches {
            daemon_sets: caches.watch("plugin-daemonsets", within(DAEMON_SET), Some),
            pods: ByNode::watch(caches, "plugin-pods", within(Resource::POD), Pod::node),
        });
        Self {
            api: Api::namespaced(client.clone(), &location.namespace),
            location,
            watches,
            period,
            probes: HashMap::new(),
            runs: JoinSet::new(),
            slots: Arc::new(Semaphore::new(CONCURRENT_RUNS)),
        }
    }

    /// Waits for a run to end, and returns its node. Cancelling the call loses nothing.
    pub async fn finished(&mut self) -> Option<String> {
        let ended = self.runs.join_next().await?;
        let (node, container, reading) = ended.expect("a run neither panics nor is cancelled");
        if let Some(probe) = self.probes.get_mut(&node).filter(|probe| probe.container == container) {
            probe.record(reading, self.period);
        }
        Some(node)
    }

    pub fn is_synced(&self) -> bool {
        self.watches
            .as_ref()
            .is_none_or(|watches| watches.daemon_sets.is_synced() && watches.pods.is_synced())
    }

    /// The nodes whose plugin pods changed since the last call.
    pub fn take_touched(&self) -> BTreeSet<String> {
        self.watches.as_ref().map(|watches| watches.pods.read().take_touched()).unwrap_or_default()
    }

    pub fn forget(&mut self, node: &str) {
        self.probes.remove(node);
    }

    /// The latest reading, and how soon to ask again. It starts a run if one is due.
    pub fn read(&mut self, node: &str) -> (Reading, Option<Duration>) {
        let container = match self.choose(node) {
            Ok(container) => container,
            Err(reading) => {
                self.forget(node);
                return (reading, None);
            }
        };
        let now = Instant::now();
        let mut probe =
            self.probes.remove(node).filter(|probe| probe.container == container).unwrap_or(Probe {
                container: container.clone(),
                reading: Reading::default(),
                next: Some(now),
                backoff: Backoff::new(FIRST_RETRY, LAST_RETRY),
            });
        if probe.next.take_if(|next| *next <= now).is_some() {
            let (api, slots, node) = (self.api.clone(), Arc::clone(&self.slots), node.to_owned());
            self.runs.spawn(async move {
                let _slot = slots.acquire().await;
                let reading = run(&api, &container).await;
                (node, container, reading)
            });
        }
        let answer = (probe.reading.clone(), probe.next.map(|next| next - now));
        self.probes.insert(node.to_owned(), probe);
        answer
    }

    /// The container to run in, or the reading to use if there is none.
    fn choose(&self, node: &str) -> Result<Container, Reading> {
        let (mut daemon_set, mut on_node) = (None, Vec::new());
        if !self.is_synced() {
            return Err(Reading::default());
        }
        if let Some(Watches { daemon_sets, pods }) = &self.watches {
            let key = DAEMON_SET.within(&self.location.namespace, &self.location.name);
            daemon_set = daemon_sets.get(&key).map_err(Reading::unavailable)?;
            on_node = pods.read().on(node);
        }
        self.location
            .choose(daemon_set.as_deref(), on_node.iter().map(Arc::as_ref))
            .map_err(Reading::unavailable)
    }
}

impl Probe {
    fn record(&mut self, reading: Reading, period: Option<Duration>) {
        // A warning often means that the NVLink fabric is still starting, so the run is repeated.
        let retry = (reading.membership == Membership::Unknown || reading.warning.is_some())
            .then(|| self.backoff.next_delay());
        if retry.is_none() {
            self.backoff = Backoff::new(FIRST_RETRY, LAST_RETRY);
        }
        self.next = retry.into_iter().chain(period).min().and_then(|delay| Instant::now().checked_add(delay));
        self.reading = reading;
    }
}

async fn run(api: &Api<v1::Pod>, container: &Container) -> Reading {
    let output = timeout(TIME_LIMIT, exec(api, container)).await;
    match output.unwrap_or_else(|_| Err(anyhow!("no end within {TIME_LIMIT:?}"))) {
        Ok(output) => smi::read(&output),
        Err(error) => Reading::unavailable(format!("nvidia-smi -q in the pod {}: {error:#}", container.pod)),
    }
}

async fn exec(api: &Api<v1::Pod>, container: &Container) -> anyhow::Result<String> {
    let params = AttachParams::default().container(&container.name).stderr(false);
    let started = api.exec(&container.pod, ["nvidia-smi", "-q"], &params).await;
    let mut process = started.map_err(|error| anyhow!(describe(&error)))?;
    let (stdout, status) = process.stdout().zip(process.take_status()).context("the stream has no output")?;
    let mut output = Vec::new();
    let mut limited = stdout.take((OUTPUT_LIMIT_MIB << 20) + 1);
    limited.read_to_end(&mut output).await?;
    ensure!(limited.limit() > 0, "more than {OUTPUT_LIMIT_MIB} MiB of output");
    // Without a status the output may be cut short, and some GPUs missing from it.
    let status = status.await.context("the connection closed before the command ended")?;
    if status.status.as_deref() != Some("Success") {
        bail!("it failed with {}", quoted(&status.message.unwrap_or_default()));
    }
    Ok(String::from_utf8_lossy(&output).into_owned())
}
