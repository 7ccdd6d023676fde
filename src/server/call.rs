//! One call: from an HTTP request to the reviewer, and back.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use gatewright_api::GoDuration;
use gatewright_settings::webhook::ServerSettings;
use http::header::{ALLOW, CONNECTION, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Incoming;
use tokio::runtime::Handle;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::body::{Body, Reader, Unread};
use super::budget::{Budget, LARGE};
use super::connection::{Activity, Phase};
use super::metrics::Metrics;
use super::traces::Tracer;
use crate::certs::Tls;
use crate::review::{Answer, Hook, Refusal, Reviewer, refuse};

/// The API server's default and greatest `timeoutSeconds`.
const USUAL_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Server {
    pub settings: ServerSettings,
    pub tls: Arc<Tls>,
    pub reviewer: Arc<Reviewer>,
    pub budget: Budget,
    pub metrics: Metrics,
    pub tracer: Option<Tracer>,
    /// Where large bodies are reviewed.
    pub worker: Handle,
    pub draining: Cell<bool>,
}

/// Ends the connection without an answer.
#[derive(Debug, thiserror::Error)]
#[error("the call was abandoned")]
pub struct Abandoned;

type Reply = Response<Full<Bytes>>;

impl Server {
    pub async fn answer(&self, request: Request<Incoming>, activity: &Activity) -> Result<Reply, Abandoned> {
        let began = Instant::now();
        activity.enter(Phase::Call, began);
        let Some(hook) = Hook::from_path(request.uri().path()) else {
            activity.enter(Phase::Idle, began);
            return Ok(http_error(StatusCode::NOT_FOUND, "no webhook is served at this path\n"));
        };
        if request.method() != Method::POST {
            activity.enter(Phase::Idle, began);
            let mut reply =
                http_error(StatusCode::METHOD_NOT_ALLOWED, "POST an AdmissionReview to this path\n");
            reply.headers_mut().insert(ALLOW, HeaderValue::from_static("POST"));
            return Ok(reply);
        }

        // hyper drops this future when the caller hangs up, so that outcome is counted on drop.
        let unanswered = self.metrics.unanswered();
        let span = self.tracer.as_ref().and_then(|tracer| tracer.sample(request.headers()));
        let (answer, is_reusable) = self.decide(hook, request, began).await?;
        let ended = Instant::now();
        unanswered.answered(hook, &answer, ended - began);
        if let Some(span) = span {
            span.end(hook, &answer, ended - began);
        }

        activity.enter(Phase::Idle, ended);
        // Asking the client to close, unlike closing, cannot race with its next call.
        let retire =
            !is_reusable || self.draining.get() || ended - activity.opened > self.settings.max_connection_age;
        Ok(reply("application/json", answer.body.into(), retire))
    }

    /// Also says whether the request was read to its end.
    async fn decide(
        &self,
        hook: Hook,
        request: Request<Incoming>,
        began: Instant,
    ) -> Result<(Answer, bool), Abandoned> {
        let deadline = began + time_to_answer(request.uri().query());
        let is_json = is_json(request.headers());
        let body_deadline = deadline.min(began + self.settings.body_timeout);
        let mut reader = Reader::new(request.into_body(), self.settings.max_body_bytes, began, body_deadline);
        let read = if is_json {
            reader.read(&self.budget).await
        } else {
            Err(Unread::Refused(Refusal::ContentType))
        };
        match read {
            Ok(body) if body.bytes.len() <= LARGE => {
                Ok((self.reviewer.review(hook, &body.bytes, deadline).await, true))
            }
            Ok(body) => Ok((self.review_large(hook, body, deadline).await?, true)),
            Err(Unread::Refused(refusal)) => {
                let until = if refusal == Refusal::BodyTimeout { body_deadline } else { deadline };
                let (prefix, is_complete) = reader.discard(until).await;
                self.metrics.refused(refusal);
                Ok((refuse(&prefix, refusal), is_complete))
            }
            Err(Unread::Gone) => Err(Abandoned),
        }
    }

    async fn review_large(&self, hook: Hook, body: Body, deadline: Instant) -> Result<Answer, Abandoned> {
        let reviewer = Arc::clone(&self.reviewer);
        let review = self.worker.spawn(async move {
            // Handed back, so that the thread that will reuse the memory is the one to free it.
            let answer = if Instant::now() < deadline {
                Some(reviewer.review(hook, &body.bytes, deadline).await)
            } else {
                None
            };
            (answer, body)
        });
        let (answer, body) = AbortOnDropHandle::new(review).await.map_err(|_| Abandoned)?;
        Ok(answer.unwrap_or_else(|| {
            self.metrics.refused(Refusal::Overloaded);
            refuse(&body.bytes, Refusal::Overloaded)
        }))
    }
}

/// `timeout` in the query is the time left, rounded up to a second, so up to a second of it is not there.
fn time_to_answer(query: Option<&str>) -> Duration {
    let stated = query
        .and_then(|query| query.split('&').find_map(|pair| pair.strip_prefix("timeout=")))
        .and_then(|text| GoDuration::parse(text).ok())
        .map(GoDuration::to_std)
        .filter(|timeout| !timeout.is_zero());
    let timeout = stated.unwrap_or(USUAL_TIMEOUT).min(LONGEST_TIMEOUT);
    timeout.saturating_sub(Duration::from_secs(1)).max(timeout / 2)
}

fn is_json(headers: &HeaderMap) -> bool {
    let media_type =
        headers.get(CONTENT_TYPE).and_then(|value| value.as_bytes().split(|byte| *byte == b';').next());
    media_type.is_some_and(|media_type| media_type.trim_ascii().eq_ignore_ascii_case(b"application/json"))
}

fn reply(content_type: &'static str, body: Bytes, retire: bool) -> Reply {
    let mut reply = Response::new(Full::new(body));
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    if retire {
        reply.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    reply
}

/// For a request that is no review. A verdict always travels with status 200.
fn http_error(status: StatusCode, text: &'static str) -> Reply {
    let mut reply = reply("text/plain", text.into(), true);
    *reply.status_mut() = status;
    reply
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_answer_is_due_a_second_early_or_at_half_time() {
        for (query, millis) in [
            (Some("timeout=5s"), 4000),
            (Some("a=b&timeout=2s"), 1000),
            (Some("timeout=1s"), 500),
            (Some("timeout=2562047h"), 29_000),
            (Some("timeout=-1s"), 9000),
            (Some("timeout=soon"), 9000),
            (None, 9000),
        ] {
            assert_eq!(time_to_answer(query).as_millis(), millis, "{query:?}");
        }
    }
}
