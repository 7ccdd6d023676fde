//! The loop that every controller runs in: wake on a change, plan, write, let the cache catch up, repeat.
//!
//! kube's `Controller` is not used: its unit of work is one object, it needs caches of whole objects, and
//! it plans again before the cache shows the last writes.

mod queue;
mod round;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use gatewright_cluster::cache::Caches;
use gatewright_k8s::Plan;
use queue::Queue;
use round::{Expectation, History};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use crate::{Context, Writer, events};

/// How many units of work may have writes in flight.
const CONCURRENT_KEYS: usize = 32;
/// After this long a plan is made even from a cache that lacks our writes. Their preconditions guard it.
const CACHE_LIMIT: Duration = Duration::from_secs(5);
const UNREADABLE_RECHECK: Duration = Duration::from_secs(5);
const CACHE_POLL: Duration = Duration::from_millis(10);

pub trait Controller: Send {
    /// A unit of work, such as a node or a namespace. It is never planned while its writes are in flight.
    type Key: Ord + Clone + Display + Send + Sync + 'static;
    const NAME: &'static str;

    /// Waits for units of work that need a new plan. It must be cancel-safe, and first name them all.
    fn changed(&mut self) -> impl Future<Output = Vec<Self::Key>> + Send;

    /// The next writes that are safe. It is asked again once the cache shows them.
    /// An `Unreadable` error becomes an event on that object.
    fn plan(&mut self, key: &Self::Key) -> impl Future<Output = anyhow::Result<Plan>> + Send;
}

/// A unit of work whose writes the cache has yet to show.
struct Awaited<K> {
    key: K,
    expectations: Vec<Expectation>,
    limit: Instant,
}

struct Runner<C: Controller> {
    controller: C,
    caches: Caches,
    writer: Writer,
    queue: Queue<C::Key>,
    histories: BTreeMap<C::Key, History>,
    rounds: JoinSet<(C::Key, History, Vec<Expectation>)>,
    awaited: Vec<Awaited<C::Key>>,
}

/// Runs a controller for as long as it is polled. It plans only while this replica leads.
/// `caches` must hold every object that it writes.
pub async fn run<C: Controller>(context: Context, caches: Caches, controller: C) {
    let leadership = context.writer.leadership.clone();
    let mut runner = Runner {
        controller,
        caches,
        writer: context.writer,
        queue: Queue::default(),
        histories: BTreeMap::new(),
        rounds: JoinSet::new(),
        awaited: Vec::new(),
    };
    loop {
        runner.requeue_confirmed();
        let next_poll = (!runner.awaited.is_empty()).then(|| Instant::now() + CACHE_POLL);
        let wake_at = [next_poll, runner.queue.add_due()].into_iter().flatten().min();
        let can_start = runner.queue.has_ready() && runner.rounds.len() < CONCURRENT_KEYS;
        tokio::select! {
            keys = runner.controller.changed() => keys.into_iter().for_each(|key| runner.queue.add(key)),
            Some(round) = runner.rounds.join_next() => match round {
                Ok((key, history, expectations)) => runner.finish(key, history, expectations),
                Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
                Err(_runtime_is_ending) => return,
            },
            () = leadership.leading(), if can_start => runner.start_next().await,
            () = sleep_until(wake_at.unwrap_or_else(Instant::now)), if wake_at.is_some() => {}
        }
    }
}

impl<C: Controller> Runner<C> {
    async fn start_next(&mut self) {
        // A long queue of plans without writes must not keep the Lease's task waiting.
        tokio::task::coop::consume_budget().await;
        let Some(key) = self.queue.take() else { return };
        let mut history = self.histories.remove(&key).unwrap_or_default();
        let labels = [("controller", C::NAME)];
        self.writer.metrics.plans.get_or_create(&labels).inc();
        let planned = self.controller.plan(&key).await.or_else(|error| {
            self.writer.metrics.plan_errors.get_or_create(&labels).inc();
            let ongoing = vec![events::unreadable(error.downcast()?)];
            anyhow::Ok(Plan { ongoing, requeue_after: Some(UNREADABLE_RECHECK), ..Plan::default() })
        });
        match planned {
            Ok(plan) => {
                let round = history.select(plan, &self.writer, &self.caches);
                let writer = self.writer.clone();
                self.rounds.spawn(async move {
                    let expectations = round.run(&writer, C::NAME, &mut history).await;
                    (key, history, expectations)
                });
            }
            Err(error) => {
                tracing::warn!(controller = C::NAME, %key, error = format!("{error:#}"), "cannot plan");
                history.plan_failed();
                self.finish(key, history, Vec::new());
            }
        }
    }

    fn finish(&mut self, key: C::Key, history: History, expectations: Vec<Expectation>) {
        if let Some(wake_at) = history.next_wake() {
            self.queue.add_at(key.clone(), wake_at);
        }
        if !history.is_empty() {
            self.histories.insert(key.clone(), history);
        }
        if expectations.is_empty() {
            self.queue.done(&key);
        } else {
            self.awaited.push(Awaited { key, expectations, limit: Instant::now() + CACHE_LIMIT });
        }
    }

    /// Queues again each unit of work whose writes have reached the cache.
    fn requeue_confirmed(&mut self) {
        let now = Instant::now();
        self.awaited.retain_mut(|Awaited { key, expectations, limit }| {
            let is_seen = |expectation: &mut Expectation| {
                expectation.is_shown_by(self.caches.version(&expectation.target).as_deref())
            };
            while expectations.pop_if(is_seen).is_some() {}
            let waits = !expectations.is_empty() && now < *limit;
            if !waits {
                self.queue.add(key.clone());
                self.queue.done(key);
            }
            waits
        });
    }
}
