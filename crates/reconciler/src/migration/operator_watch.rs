//! Following which of NVIDIA's operators runs.

use std::sync::Arc;
use std::time::Duration;

use gatewright_api::{Mode, Operator};
use gatewright_migration::{DetectedOperator, OPERATOR_SELECTOR, OperatorSettings, Workload};
use gatewright_runtime::Source;
use gatewright_runtime::cache::{Cache, Objects, Watch};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Pod;
use kube::Client;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

/// A look-up that takes longer has failed. The webhook must not stay unready over it.
const FIRST_LOOK: Duration = Duration::from_secs(10);

/// Deployments come first: a pod outlives its Deployment's scaling down, so read in this order, an
/// operator that is stopping cannot be missed by both.
pub(super) fn sources() -> [Source; 2] {
    [Source::of::<Deployment>(), Source::of::<Pod>()].map(|source| source.labels(OPERATOR_SELECTOR))
}

#[derive(Clone, PartialEq)]
struct Seen {
    deciding: Option<DetectedOperator>,
    last_known: Option<Mode>,
    has_looked: bool,
}

#[derive(Clone)]
pub struct OperatorWatch {
    seen: watch::Receiver<Seen>,
    _task: Arc<AbortOnDropHandle<()>>,
}

impl OperatorWatch {
    pub fn start(client: &Client, settings: &OperatorSettings) -> Self {
        let start = |name, source| {
            let settings = settings.clone();
            Watch::start(client, name, source, move |workload: Workload| {
                DetectedOperator::of(&workload, &settings)
            })
        };
        let [deployments, pods] = sources();
        let watches = [start("operator-deployments", deployments), start("operator-pods", pods)];
        let deciding = Some(DetectedOperator::failed("the first list has not arrived"));
        let (sender, seen) = watch::channel(Seen { deciding, last_known: None, has_looked: false });
        Self { seen, _task: Arc::new(AbortOnDropHandle::new(tokio::spawn(follow(watches, sender)))) }
    }

    /// Waits for the first look. If that fails, the mode is unknown until a later one succeeds.
    pub async fn synced(&self) {
        let mut seen = self.seen.clone();
        if tokio::time::timeout(FIRST_LOOK, seen.wait_for(|seen| seen.has_looked)).await.is_err() {
            tracing::warn!("cannot list pods and Deployments, so the operator's mode is unknown");
        }
    }

    pub fn current(&self) -> Operator {
        let seen = self.seen.borrow();
        Operator { mode: DetectedOperator::mode(seen.deciding.as_ref()), last_known: seen.last_known }
    }

    /// The sighting that decides the mode, or none if no operator runs.
    pub fn detected(&self) -> Option<DetectedOperator> {
        self.seen.borrow().deciding.clone()
    }

    /// Cancelling the call loses nothing.
    pub async fn changed(&mut self) {
        if self.seen.changed().await.is_err() {
            std::future::pending::<()>().await;
        }
    }
}

async fn follow([deployments, pods]: [Watch<Objects<DetectedOperator>>; 2], sender: watch::Sender<Seen>) {
    let caches = [deployments.synced().await, pods.synced().await];
    let [mut deployment_changes, mut pod_changes] = caches.each_ref().map(Cache::changes);
    let mut last_known = None;
    loop {
        let deciding = if caches.iter().all(Cache::is_current) {
            caches
                .iter()
                .filter_map(|cache| cache.read().values().min().map(|least| DetectedOperator::clone(least)))
                .min()
        } else {
            Some(DetectedOperator::failed("a watch is broken"))
        };
        let mode = DetectedOperator::mode(deciding.as_ref());
        if mode != Mode::Unknown {
            last_known = Some(mode);
        }
        let seen = Seen { deciding, last_known, has_looked: true };
        if *sender.borrow() != seen {
            let evidence = seen.deciding.as_ref().map_or("No operator runs.", |detected| &detected.evidence);
            tracing::info!(?mode, evidence, "operator mode");
            sender.send_replace(seen);
        }
        tokio::select! {
            _ = deployment_changes.next() => {}
            _ = pod_changes.next() => {}
        }
    }
}
