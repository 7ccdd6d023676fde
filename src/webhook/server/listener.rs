//! Accepting connections, keeping their number capped, and draining them.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use gatewright_runtime::admin::{Readiness, accept};
use gatewright_runtime::metrics::gauge_value;
use gatewright_runtime::shutdown::{Shutdown, Stop};
use gatewright_runtime::tasks;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, Id, JoinSet};
use tokio::time::{sleep, timeout};

use super::connection::{self, Activity, Server};
use super::metrics::Dropped;

/// File descriptors kept for watches, probes and certificate files.
const SPARE_DESCRIPTORS: u64 = 160;
/// The last wait, for calls in flight.
const LAST_CALLS: Duration = Duration::from_secs(4);
const LAST_CALLS_POLL: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Default)]
pub struct Drain {
    /// How long to go on accepting, while the Service's endpoints catch up.
    pub delay: Duration,
    /// How long then to wait for clients to close their connections.
    pub timeout: Duration,
}

struct Connections {
    server: Rc<Server>,
    most: usize,
    tasks: JoinSet<()>,
    open: HashMap<Id, (Rc<Activity>, AbortHandle)>,
}

/// Serves until a signal or a panic. Only SIGTERM gets the whole drain, since a restart is the cure for a panic.
pub async fn serve(
    listener: TcpListener,
    server: Rc<Server>,
    drain: Drain,
    shutdown: &mut Shutdown,
    readiness: &Readiness,
) -> Result<(), tasks::Panicked> {
    let most = connection_cap(server.settings.max_connections);
    let mut connections = Connections { server, most, tasks: JoinSet::new(), open: HashMap::new() };
    let stop = connections.accept_until(&listener, shutdown.next()).await;

    let _unready = readiness.hold("shutting down");
    connections.server.draining.set(true);
    let drain = if stop == Ok(Stop::Terminate) { drain } else { Drain::default() };
    tracing::info!(accepting_for = ?drain.delay, "draining");
    let draining = async {
        connections.accept_until(&listener, sleep(drain.delay)).await;
        drop(listener);
        tracing::info!(connections = connections.open.len(), "no longer accepting");
        // Closing an idle connection races with its next call, so its client is left to do that.
        let _ = timeout(drain.timeout, async { while connections.reap().await.is_some() {} }).await;
    };
    tokio::select! {
        () = draining => {}
        _ = shutdown.next() => {}
    }
    let last_calls = async {
        while connections.open.values().any(|(activity, _)| activity.is_in_call()) {
            let _ = timeout(LAST_CALLS_POLL, connections.reap()).await;
        }
    };
    let _ = timeout(LAST_CALLS, last_calls).await;
    stop.map(drop)
}

/// Container runtimes may set a soft limit as low as 1,024 descriptors, and leave it to be raised.
fn connection_cap(wanted: usize) -> usize {
    let needed = wanted as u64 + SPARE_DESCRIPTORS;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let Some(current) = current.filter(|current| *current < needed) else { return wanted };
    let raised = maximum.unwrap_or(needed).min(needed);
    let granted =
        setrlimit(Resource::Nofile, Rlimit { current: Some(raised), maximum }).map_or(current, |()| raised);
    let cap = usize::try_from(granted.saturating_sub(SPARE_DESCRIPTORS).max(1)).unwrap_or(wanted);
    if cap < wanted {
        tracing::warn!(connections = cap, "the limit on open files is too low for server.maxConnections");
    }
    cap
}

impl Connections {
    async fn accept_until<T>(&mut self, listener: &TcpListener, stop: impl Future<Output = T>) -> T {
        let mut stop = std::pin::pin!(stop);
        loop {
            tokio::select! {
                biased;
                value = &mut stop => return value,
                Some(()) = self.reap() => {}
                stream = accept(listener) => {
                    self.admit(stream);
                    // Lets an evicted connection close, and open ones go on through a flood.
                    tokio::task::yield_now().await;
                }
            }
        }
    }

    /// At the cap the least useful connection gives way, so that stalled ones cannot lock callers out.
    fn admit(&mut self, stream: TcpStream) {
        if self.open.len() >= self.most {
            let least =
                self.open.iter().min_by_key(|(_, (activity, _))| activity.eviction_rank()).map(|(id, _)| *id);
            if let Some((_, task)) = least.and_then(|id| self.open.remove(&id)) {
                task.abort();
                self.server.metrics.dropped(Dropped::Evicted);
            }
        }
        let activity = Rc::new(Activity::new());
        let task =
            self.tasks.spawn_local(connection::serve(stream, Rc::clone(&self.server), Rc::clone(&activity)));
        self.open.insert(task.id(), (activity, task));
        self.server.metrics.open.set(gauge_value(self.open.len()));
    }

    /// Waits for a connection to end. `None` if there is none.
    async fn reap(&mut self) -> Option<()> {
        let id = self.tasks.join_next_with_id().await?.map_or_else(|error| error.id(), |(id, ())| id);
        self.open.remove(&id);
        self.server.metrics.open.set(gauge_value(self.open.len()));
        Some(())
    }
}
