//! The axum router: from an HTTP request to the reviewer, and back.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::response::Response;
use axum::routing::post;
use gatewright_api::GoDuration;
use gatewright_settings::webhook::ServerSettings;
use http::header::{CONNECTION, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, StatusCode};
use prometheus_client::registry::Registry;
use tokio::runtime::Handle;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::body::{Body, Reader, Unread};
use super::budget::{Budget, LARGE};
use super::metrics::{CallMetrics, HookMetrics};
use super::traces::Tracer;
use crate::webhook::review::{Answer, Hook, Refusal, Reviewer, refuse};

/// The API server's default and greatest `timeoutSeconds`.
const USUAL_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(30);

/// What all routes share.
struct Handler {
    settings: ServerSettings,
    reviewer: Reviewer,
    budget: Budget,
    metrics: CallMetrics,
    tracer: Option<Tracer>,
    worker: Handle,
}

/// A route for each hook. Large bodies are reviewed on `worker`, so that they hold up no small one.
pub fn router(
    reviewer: Reviewer,
    settings: &ServerSettings,
    registry: &mut Registry,
    tracer: Option<Tracer>,
    worker: Handle,
) -> Router {
    let (metrics, budget) = (CallMetrics::register(registry), Budget::new(settings, registry));
    let handler = Arc::new(Handler { settings: settings.clone(), reviewer, budget, metrics, tracer, worker });
    let routes = Hook::ALL.into_iter().fold(Router::new(), |routes, hook| {
        let route = Arc::new((Arc::clone(&handler), handler.metrics.of(hook)));
        routes.route(hook.path, post(async move |request| route.0.answer(&route.1, request).await))
    });
    routes
        .fallback(async || http_error(StatusCode::NOT_FOUND, "no webhook is served at this path\n"))
        .method_not_allowed_fallback(async || {
            http_error(StatusCode::METHOD_NOT_ALLOWED, "POST an AdmissionReview to this path\n")
        })
}

impl Handler {
    async fn answer(self: &Arc<Self>, series: &HookMetrics, request: Request) -> Response {
        let (began, hook) = (Instant::now(), series.hook);
        // hyper drops this future when the caller hangs up, so that outcome is counted on drop.
        let unanswered = self.metrics.unanswered();
        let span = self.tracer.as_ref().and_then(|tracer| tracer.sample(request.headers()));
        let deadline = began + time_to_answer(request.uri().query());
        let body_deadline = deadline.min(began + *self.settings.body_timeout);
        let is_json = is_json(request.headers());
        let mut reader = Reader::new(request.into_body(), self.settings.max_body_bytes, began, body_deadline);
        let read = if is_json {
            reader.read(&self.budget).await
        } else {
            Err(Unread::Refused(Refusal::ContentType))
        };
        let (answer, is_read_whole) = match read {
            Ok(body) if body.bytes.len() <= LARGE => {
                (self.reviewer.review(hook, &body.bytes, deadline).await, true)
            }
            Ok(body) => match self.review_large(hook, body, deadline).await {
                Some(answer) => (answer, true),
                None => return http_error(StatusCode::INTERNAL_SERVER_ERROR, "the review failed\n"),
            },
            Err(Unread::Refused(refusal)) => {
                let until = if refusal == Refusal::BodyTimeout { body_deadline } else { deadline };
                let (prefix, is_read_whole) = reader.discard(until).await;
                (self.refuse(hook, &prefix, refusal), is_read_whole)
            }
            Err(Unread::Gone) => return http_error(StatusCode::BAD_REQUEST, "the body broke off\n"),
        };
        let took = began.elapsed();
        unanswered.answered(series, &answer, took);
        if let Some(span) = span {
            span.end(hook, &answer, took);
        }
        reply("application/json", answer.body.into(), !is_read_whole)
    }

    /// `None` if the review panicked.
    async fn review_large(self: &Arc<Self>, hook: Hook, body: Body, deadline: Instant) -> Option<Answer> {
        let this = Arc::clone(self);
        let review = self.worker.spawn(async move {
            let answer = if Instant::now() < deadline {
                this.reviewer.review(hook, &body.bytes, deadline).await
            } else {
                this.refuse(hook, &body.bytes, Refusal::Overloaded)
            };
            // The body is handed back, so that the thread that will reuse the memory is the one to free it.
            (answer, body)
        });
        AbortOnDropHandle::new(review).await.ok().map(|(answer, _body)| answer)
    }

    fn refuse(&self, hook: Hook, body_prefix: &[u8], refusal: Refusal) -> Answer {
        self.metrics.refused(refusal);
        refuse(hook, body_prefix, refusal.into())
    }
}

/// `timeout` in the query is the time left, rounded up to a second, so up to a second of it is not there.
fn time_to_answer(query: Option<&str>) -> Duration {
    let stated = query
        .and_then(|query| query.split('&').find_map(|pair| pair.strip_prefix("timeout=")))
        .and_then(|text| text.parse::<GoDuration>().ok())
        .map(|timeout| *timeout)
        .filter(|timeout| !timeout.is_zero());
    let timeout = stated.unwrap_or(USUAL_TIMEOUT).min(LONGEST_TIMEOUT);
    timeout.saturating_sub(Duration::from_secs(1)).max(timeout / 2)
}

fn is_json(headers: &HeaderMap) -> bool {
    let media_type =
        headers.get(CONTENT_TYPE).and_then(|value| value.as_bytes().split(|byte| *byte == b';').next());
    media_type.is_some_and(|media_type| media_type.trim_ascii().eq_ignore_ascii_case(b"application/json"))
}

fn reply(content_type: &'static str, body: axum::body::Body, must_close: bool) -> Response {
    let mut reply = Response::new(body);
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    if must_close {
        reply.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    reply
}

/// For a request that is no review. A verdict always travels with status 200.
fn http_error(status: StatusCode, text: &'static str) -> Response {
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
