//! Finding and following which of NVIDIA's operators runs.

use std::time::Duration;

use gatewright_api::{DetectedOperator, Mode, OPERATOR_SELECTOR, Operator, OperatorSettings, Workload};
use gatewright_k8s::{Objects, Resource};
use gatewright_runtime::tasks;
use kube::Client;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::Source;
use crate::cache::{Cache, Caches};

/// A look-up that takes longer has failed. The webhook must not stay unready over it.
const FIRST_LOOK: Duration = Duration::from_secs(10);

/// Deployments come first: a pod outlives its Deployment's scaling down, so read in this order, an
/// operator that is stopping cannot be missed by both.
fn sources() -> [Source; 2] {
    [Resource::DEPLOYMENT, Resource::POD].map(|resource| Source::new(resource).labels(OPERATOR_SELECTOR))
}

/// Looks once, past every cache. `None` if no operator runs; if the look-up fails, the mode is unknown.
pub async fn find_operator(client: &Client, settings: &OperatorSettings) -> Option<DetectedOperator> {
    let mut workloads: Vec<Workload> = Vec::new();
    for source in sources() {
        match source.list(client).await {
            Ok(listed) => workloads.extend(listed.into_iter().flatten()),
            Err(error) => return Some(DetectedOperator::failed(error)),
        }
    }
    workloads.iter().filter_map(|workload| DetectedOperator::of(workload, settings)).min()
}

#[derive(Clone, PartialEq)]
struct State {
    detected: Option<DetectedOperator>,
    last_known: Option<Mode>,
    has_looked: bool,
}

/// Follows the operator's pods and Deployments.
#[derive(Clone)]
pub struct OperatorWatch(watch::Receiver<State>);

impl OperatorWatch {
    /// The mode is unknown until the first look has succeeded.
    pub fn start(client: &Client, settings: &OperatorSettings) -> Self {
        let (mut caches, [deployments, pods]) = (Caches::new(client), sources());
        let workloads =
            [("operator-deployments", deployments), ("operator-pods", pods)].map(|(name, source)| {
                let settings = settings.clone();
                caches.watch(name, source, move |workload| DetectedOperator::of(&workload, &settings))
            });
        let detected = Some(DetectedOperator::failed("the first list has not arrived"));
        let (sender, state) = watch::channel(State { detected, last_known: None, has_looked: false });
        tasks::spawn("operator watch", follow(caches, workloads, sender));
        Self(state)
    }

    /// Whether the first look has succeeded or timed out.
    pub fn is_synced(&self) -> bool {
        self.0.borrow().has_looked
    }

    /// Waits until [`OperatorWatch::is_synced`].
    pub async fn synced(&self) {
        _ = self.0.clone().wait_for(|state| state.has_looked).await;
    }

    /// The mode, as the admission rules take it.
    pub fn current(&self) -> Operator {
        let state = self.0.borrow();
        Operator { mode: DetectedOperator::mode(state.detected.as_ref()), last_known: state.last_known }
    }

    /// The workload that decides the mode, or `None` if no operator runs.
    pub fn detected(&self) -> Option<DetectedOperator> {
        self.0.borrow().detected.clone()
    }

    /// Waits for a change. Cancelling the call loses nothing.
    pub async fn changed(&mut self) {
        if self.0.changed().await.is_err() {
            std::future::pending::<()>().await;
        }
    }
}

async fn follow(
    caches: Caches,
    workloads: [Cache<Objects<DetectedOperator>>; 2],
    sender: watch::Sender<State>,
) {
    if timeout(FIRST_LOOK, caches.synced()).await.is_err() {
        tracing::warn!("cannot list pods and Deployments, so the operator's mode is unknown");
        sender.send_modify(|state| state.has_looked = true);
        caches.synced().await;
    }
    let mut last_known = None;
    loop {
        caches.changed().await;
        let detected = match workloads.each_ref().map(Cache::all) {
            _ if !caches.is_current() => Some(DetectedOperator::failed("a watch is broken")),
            [Ok(deployments), Ok(pods)] => {
                deployments.values().chain(pods.values()).min().map(|it| (**it).clone())
            }
            [Err(unreadable), _] | [_, Err(unreadable)] => Some(DetectedOperator::failed(unreadable)),
        };
        let mode = DetectedOperator::mode(detected.as_ref());
        if mode != Mode::Unknown {
            last_known = Some(mode);
        }
        let state = State { detected, last_known, has_looked: true };
        if *sender.borrow() != state {
            let evidence = state.detected.as_ref().map_or("No operator runs.", |detected| &detected.evidence);
            tracing::info!(%mode, evidence, "operator mode");
            sender.send_replace(state);
        }
    }
}
