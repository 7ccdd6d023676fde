//! The one way in which controllers change the cluster.

use std::sync::Arc;
use std::time::Duration;

use gatewright_k8s::{Action, FIELD_MANAGER, ObjectRef, PartialObjectMetadata, PatchKind, Step, Write};
use gatewright_runtime::lease::Leadership;
use gatewright_runtime::request::{describe, within};
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::Request;
use strum::IntoStaticStr;
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;

use crate::metrics::Metrics;

/// Shared by all controllers.
pub(crate) const CONCURRENT_WRITES: usize = 16;
/// Longer than an admission webhook may take.
const WRITE_LIMIT: Duration = Duration::from_secs(35);

/// A variant's name, like that of an [`Error`], is the `outcome` of a metric.
#[derive(Clone, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Applied {
    /// With the object's new version, unless it was deleted.
    Done {
        version: Option<String>,
        uid: Option<String>,
    },
    DryRun,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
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
    /// Without a Lease, which is `Leadership::Open`, it makes a dry run.
    pub fn new(client: kube::Client, leadership: Leadership, metrics: Metrics) -> Self {
        Self {
            client,
            is_dry_run: matches!(leadership, Leadership::Open),
            leadership,
            metrics: Arc::new(metrics),
            slots: Arc::new(Semaphore::new(CONCURRENT_WRITES)),
            in_flight: TaskTracker::new(),
        }
    }

    /// Applies the step's writes in order, up to the first failure. Its events are left to the caller.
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
        let outcome: &str = result.as_ref().map_or_else(Into::into, Into::into);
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
            reply = within(WRITE_LIMIT, self.client.request::<PartialObjectMetadata>(request)) => reply,
        };
        let deleted = Applied::Done { version: None, uid: None };
        match (reply, &write.action) {
            (Ok(_), Action::Delete(_)) => Ok(deleted),
            (Ok(PartialObjectMetadata { metadata }), _) => {
                Ok(Applied::Done { version: Some(metadata.resource_version), uid: Some(metadata.uid) })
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

fn request(write: &Write, newer: Option<&str>) -> Result<http::Request<Vec<u8>>, kube::core::request::Error> {
    let ObjectRef { resource, namespace, name } = &write.target;
    let (api, body) = (Request::new(resource.url_path(namespace)), write.request_body(newer));
    let post = PostParams { field_manager: Some(FIELD_MANAGER.to_owned()), dry_run: false };
    let patch = PatchParams { field_manager: post.field_manager.clone(), ..PatchParams::default() };
    match write.action {
        Action::Create(_) => api.create(&post, body.to_string().into_bytes()),
        Action::Patch { kind: PatchKind::Object, .. } => api.patch(name, &patch, &Patch::Merge(body)),
        Action::Patch { kind, .. } => {
            let body = if kind == PatchKind::Status { Patch::Merge(body) } else { Patch::Strategic(body) };
            api.patch_subresource("status", name, &patch, &body)
        }
        Action::Delete(_) => {
            let required = |field| body["preconditions"][field].as_str().map(str::to_owned);
            let unchanged =
                Preconditions { resource_version: required("resourceVersion"), uid: required("uid") };
            api.delete(name, &DeleteParams::default().preconditions(unchanged))
        }
    }
}
