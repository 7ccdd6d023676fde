//! Leader election over one Lease.
//!
//! Every write of the Lease is tied to the version that was read. Expiry is measured on this process's
//! monotonic clock from when it saw the Lease change, so the replicas' wall clocks need not agree.
//!
//! kube has no leader election, and the crates that add one write the Lease without a precondition.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{Api, ObjectMeta, PostParams};
use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use crate::request::{describe, status_code, within};

/// The Lease, in the namespace that the program runs in.
pub const NAME: &str = "gatewright-reconciler";
/// How long a standby waits for a silent leader. With the polling, a crash costs less than 15 s.
const LEASE_SECONDS: i32 = 12;
/// How long one renewal allows writes. The rest of the Lease's duration lets a slow write finish.
const TERM: Duration = Duration::from_secs(8);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const POLL_EVERY: Duration = Duration::from_millis(500);
const REQUEST_LIMIT: Duration = Duration::from_secs(3);

/// Says whether this replica may write.
#[derive(Clone)]
pub enum Leadership {
    /// There is no Lease to hold, as in a dry run.
    Open,
    /// The end of the current term. It comes even if the elector is stuck.
    Until(watch::Receiver<Instant>),
}

impl Leadership {
    fn is_leading(&self) -> bool {
        match self {
            Self::Open => true,
            Self::Until(end) => Instant::now() < *end.borrow(),
        }
    }

    /// Waits until this replica leads.
    pub async fn leading(&self) {
        if let Self::Until(end) = self
            && end.clone().wait_for(|end| Instant::now() < *end).await.is_err()
        {
            std::future::pending::<()>().await;
        }
    }

    /// Waits until this replica does not lead.
    pub async fn lost(&self) {
        let Self::Until(ends) = self else { return std::future::pending().await };
        let mut ends = ends.clone();
        while self.is_leading() {
            let end = *ends.borrow_and_update();
            tokio::select! {
                () = sleep_until(end) => {}
                Ok(()) = ends.changed() => {}
            }
        }
    }
}

/// Logs each change of leadership and shows it as a gauge.
pub async fn report(leadership: Leadership, leader: Gauge) {
    loop {
        leadership.leading().await;
        leader.set(1);
        tracing::info!("leading");
        leadership.lost().await;
        leader.set(0);
        tracing::warn!("lost the Lease: no writes until it is won again");
    }
}

/// Another replica's hold on the Lease.
struct OtherHolder {
    version: Option<String>,
    expires: Instant,
}

/// Competes for the Lease.
pub struct Elector {
    leases: Api<Lease>,
    identity: String,
    term_end: watch::Sender<Instant>,
    /// As this replica last wrote it, which saves a read for each renewal.
    held: Option<Lease>,
    other_holder: Option<OtherHolder>,
}

impl Elector {
    /// Makes no request. `namespace` is where the Lease is.
    pub fn new(client: kube::Client, namespace: &str) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| NAME.to_owned());
        Self {
            leases: Api::namespaced(client, namespace),
            // The random part tells apart two processes on one host.
            identity: format!("{host}_{:016x}", RandomState::new().hash_one(std::process::id())),
            term_end: watch::Sender::new(Instant::now()),
            held: None,
            other_holder: None,
        }
    }

    /// Follows the outcome of [`Elector::campaign`].
    pub fn leadership(&self) -> Leadership {
        Leadership::Until(self.term_end.subscribe())
    }

    /// Wins the Lease and keeps it, for as long as it is polled.
    pub async fn campaign(&mut self) -> std::convert::Infallible {
        let mut last_failure = None;
        loop {
            let failure = match self.claim().await {
                Err(error) if status_code(&error) != Some(409) => Some(describe(&error)),
                _ => None,
            };
            if let Some(error) = failure.as_ref().filter(|_| failure != last_failure) {
                tracing::warn!(error, lease = NAME, "cannot read or write the Lease");
            }
            last_failure = failure;
            sleep(if self.held.is_some() { RENEW_EVERY } else { POLL_EVERY }).await;
        }
    }

    async fn claim(&mut self) -> kube::Result<()> {
        let current = match self.held.take() {
            Some(held) => Some(held),
            None => within(REQUEST_LIMIT, self.leases.get_opt(NAME)).await?,
        };
        if self.must_wait(current.as_ref()) {
            self.term_end.send_replace(Instant::now());
            return Ok(());
        }
        // Counted from before the request, since another replica may see the new version at any time after.
        let sent = Instant::now();
        let params = PostParams::default();
        let written = if let Some(mut lease) = current {
            lease.spec = Some(self.renewed(lease.spec.unwrap_or_default()));
            within(REQUEST_LIMIT, self.leases.replace(NAME, &params, &lease)).await?
        } else {
            let metadata = ObjectMeta { name: Some(NAME.to_owned()), ..ObjectMeta::default() };
            let lease = Lease { metadata, spec: Some(self.renewed(LeaseSpec::default())) };
            within(REQUEST_LIMIT, self.leases.create(&params, &lease)).await?
        };
        self.held = Some(written);
        self.other_holder = None;
        self.term_end.send_replace(sent + TERM);
        Ok(())
    }

    /// Whether another replica may still be writing.
    fn must_wait(&mut self, lease: Option<&Lease>) -> bool {
        // A deleted Lease frees nothing yet: its holder goes on writing until it notices.
        if let Some(lease) = lease {
            let version = &lease.metadata.resource_version;
            if holder(lease).is_none_or(|holder| holder == self.identity) {
                self.other_holder = None;
            } else if self.other_holder.as_ref().is_none_or(|other_holder| other_holder.version != *version) {
                let seconds = lease.spec.as_ref().and_then(|spec| spec.lease_duration_seconds);
                let duration = Duration::from_secs(seconds.unwrap_or(LEASE_SECONDS).unsigned_abs().into());
                self.other_holder =
                    Some(OtherHolder { version: version.clone(), expires: Instant::now() + duration });
            }
        }
        self.other_holder.as_ref().is_some_and(|other_holder| Instant::now() < other_holder.expires)
    }

    fn renewed(&self, mut spec: LeaseSpec) -> LeaseSpec {
        let now = MicroTime(Timestamp::now());
        if spec.holder_identity.as_ref() != Some(&self.identity) {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        LeaseSpec { renew_time: Some(now), lease_duration_seconds: Some(LEASE_SECONDS), ..spec }
    }

    /// Lets a standby take over at once. Call it only when no write is in flight.
    pub async fn release(self) -> kube::Result<()> {
        // A renewal that was cut off may land between the read and the write.
        match self.clear_holder().await {
            Err(error) if status_code(&error) == Some(409) => self.clear_holder().await,
            outcome => outcome,
        }
    }

    async fn clear_holder(&self) -> kube::Result<()> {
        let current = within(REQUEST_LIMIT, self.leases.get_opt(NAME)).await?;
        if let Some(mut lease) = current.filter(|lease| holder(lease) == Some(&self.identity)) {
            lease.spec.get_or_insert_default().holder_identity = None;
            within(REQUEST_LIMIT, self.leases.replace(NAME, &PostParams::default(), &lease)).await?;
        }
        Ok(())
    }
}

fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}
