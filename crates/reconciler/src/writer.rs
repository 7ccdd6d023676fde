//! The one way in which controllers change the cluster.

use std::sync::Arc;
use std::time::Duration;

use gatewright_k8s::{Action, ObjectRef, PatchKind, Step, Write};
use gatewright_runtime::client::{describe, within};
use http::{Method, Request, header};
use serde::Deserialize;
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;

use crate::lease::Leadership;
use crate::metrics::Metrics;

/// Shared by all controllers.
pub(crate) const CONCURRENT_WRITES: usize = 16;
/// Longer than an admission webhook may take.
const WRITE_LIMIT: Duration = Duration::from_secs(35);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Applied {
    /// With the object's new version, unless it was deleted.
    Done {
        version: Option<String>,
        uid: Option<String>,
    },
    DryRun,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the object has changed since it was read")]
    Conflict,
    #[error("the API server answered {code}: {message}")]
    Refused { code: u16, message: String },
    #[error("the API server is not available: {0}")]
    Unavailable(String),
    #[error("this replica does not hold the Lease")]
    NotLeading,
}

/// What became of a step.
#[derive(Debug)]
pub struct StepOutcome {
    /// One for each write that succeeded, in order.
    pub applied: Vec<Applied>,
    /// Why the next write failed.
    pub error: Option<Error>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reply {
    metadata: ReplyMetadata,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReplyMetadata {
    resource_version: Option<String>,
    uid: Option<String>,
}

/// Sends writes while this replica leads, a bounded number at a time, or only logs them in a dry run.
#[derive(Clone)]
pub struct Writer {
    client: kube::Client,
    pub(crate) leadership: Leadership,
    pub(crate) is_dry_run: bool,
    pub(crate) metrics: Arc<Metrics>,
    slots: Arc<Semaphore>,
    in_flight: TaskTracker,
}

impl Writer {
    pub(crate) fn fenced(client: kube::Client, leadership: Leadership) -> Self {
        Self {
            client,
            leadership,
            is_dry_run: false,
            metrics: Arc::default(),
            slots: Arc::new(Semaphore::new(CONCURRENT_WRITES)),
            in_flight: TaskTracker::new(),
        }
    }

    /// A writer that needs no Lease, for a caller that is known to be alone.
    pub fn unfenced(client: kube::Client) -> Self {
        Self::fenced(client, Leadership::Open)
    }

    pub(crate) fn dry_run(client: kube::Client) -> Self {
        Self { is_dry_run: true, ..Self::unfenced(client) }
    }

    pub async fn apply(&self, controller: &'static str, write: &Write) -> Result<Applied, Error> {
        self.apply_after(controller, write, None).await
    }

    /// Applies the step's writes in order, up to the first failure. Its decisions are left to the caller.
    pub async fn apply_step(&self, controller: &'static str, step: &Step) -> StepOutcome {
        let mut applied = Vec::with_capacity(step.writes.len());
        for write in &step.writes {
            let earlier = step.writes.iter().zip(&applied).rfind(|(done, _)| done.target == write.target);
            let newer = match earlier {
                Some((_, Applied::Done { version, .. })) => version.clone(),
                _ => None,
            };
            match self.apply_after(controller, write, newer.as_deref()).await {
                Ok(done) => applied.push(done),
                Err(error) => return StepOutcome { applied, error: Some(error) },
            }
        }
        StepOutcome { applied, error: None }
    }

    async fn apply_after(
        &self,
        controller: &'static str,
        write: &Write,
        newer: Option<&str>,
    ) -> Result<Applied, Error> {
        let result = self.send(write, newer).await;
        let outcome = match &result {
            Ok(Applied::Done { .. }) => "done",
            Ok(Applied::DryRun) => "dry_run",
            Err(Error::Conflict) => "conflict",
            Err(Error::Refused { .. }) => "refused",
            Err(Error::Unavailable(_)) => "unavailable",
            Err(Error::NotLeading) => "not_leading",
        };
        let (verb, object) = (write.verb(), &write.target);
        if self.is_dry_run {
            tracing::info!(controller, verb, %object, paths = write.paths().join(", "), "would write");
        } else {
            tracing::debug!(controller, verb, %object, paths = write.paths().join(", "), outcome, "write");
        }
        let resource = object.resource.plural;
        let labels =
            [("controller", controller), ("verb", verb), ("resource", resource), ("outcome", outcome)];
        self.metrics.writes.get_or_create(&labels).inc();
        result
    }

    /// Sends a write without logging or counting it.
    pub(crate) async fn send(&self, write: &Write, newer: Option<&str>) -> Result<Applied, Error> {
        if self.is_dry_run {
            return Ok(Applied::DryRun);
        }
        let _in_flight = self.in_flight.token();
        let _slot = self.slots.acquire().await.map_err(|_| Error::NotLeading)?;
        let request = request(write, newer).map_err(|error| Error::Unavailable(error.to_string()))?;
        let reply = tokio::select! {
            biased;
            () = self.leadership.lost() => return Err(Error::NotLeading),
            reply = within(WRITE_LIMIT, self.client.request::<Reply>(request)) => reply,
        };
        let deleted = Applied::Done { version: None, uid: None };
        match (reply, &write.action) {
            (Ok(_), Action::Delete(_)) => Ok(deleted),
            (Ok(Reply { metadata }), _) => {
                Ok(Applied::Done { version: metadata.resource_version, uid: metadata.uid })
            }
            (Err(kube::Error::Api(status)), action) => match (status.code, action) {
                (404, Action::Delete(_)) => Ok(deleted),
                (409, _) | (404, Action::Patch { .. }) => Err(Error::Conflict),
                // An event for each of these would only add to the load.
                (429 | 503 | 504, _) => Err(Error::Unavailable(status.message)),
                (code, _) => Err(Error::Refused { code, message: status.message }),
            },
            (Err(error), _) => Err(Error::Unavailable(describe(&error))),
        }
    }

    /// Refuses further writes, and waits for those that were sent.
    pub(crate) async fn close(&self) {
        self.slots.close();
        self.in_flight.close();
        self.in_flight.wait().await;
    }
}

fn request(write: &Write, newer: Option<&str>) -> http::Result<Request<Vec<u8>>> {
    const JSON: &str = "application/json";
    const MERGE: &str = "application/merge-patch+json";
    const STRATEGIC: &str = "application/strategic-merge-patch+json";
    let collection = collection_path(&write.target);
    let object = format!("{collection}/{}", write.target.name);
    let (method, path, content_type) = match &write.action {
        Action::Create(_) => (Method::POST, collection, JSON),
        Action::Patch { kind: PatchKind::Object, .. } => (Method::PATCH, object, MERGE),
        Action::Patch { kind: PatchKind::Status, .. } => (Method::PATCH, object + "/status", MERGE),
        Action::Patch { kind: PatchKind::StatusStrategic, .. } => {
            (Method::PATCH, object + "/status", STRATEGIC)
        }
        Action::Delete(_) => (Method::DELETE, object, JSON),
    };
    Request::builder()
        .method(method)
        .uri(format!("{path}?fieldManager={}", gatewright_k8s::FIELD_MANAGER))
        .header(header::CONTENT_TYPE, content_type)
        .body(write.request_body(newer).to_string().into_bytes())
}

fn collection_path(ObjectRef { resource, namespace, .. }: &ObjectRef) -> String {
    let root = if resource.group_and_version().0.is_empty() { "api" } else { "apis" };
    let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{namespace}") };
    format!("/{root}/{}{scope}/{}", resource.api_version, resource.plural)
}
