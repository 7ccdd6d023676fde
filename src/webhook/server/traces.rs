//! One span per sampled review, sent as OTLP/HTTP JSON.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, SystemTime};

use anyhow::Context;
use gatewright_runtime::request::{root_cause, within};
use gatewright_settings::webhook::TracingSettings;
use http::HeaderMap;
use kube::Client;
use parking_lot::Mutex;
use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::metrics::codes;
use crate::webhook::review::{Answer, Hook};

/// Spans beyond this are dropped, so that a slow collector cannot slow a review.
const QUEUE: usize = 1024;
const BATCH_DELAY: Duration = Duration::from_millis(200);
const EXPORT_TIMEOUT: Duration = Duration::from_secs(5);
const SPAN_KIND_SERVER: u8 = 2;

/// Samples reviews, and queues their spans for export.
pub struct Tracer {
    ratio: f64,
    /// The sum of `ratio` over all reviews, less one for each that was sampled. It reaches 1 when the next is due.
    credit: Mutex<f64>,
    queue: mpsc::Sender<Finished>,
}

#[derive(Debug, PartialEq)]
struct Parent {
    trace: u128,
    span: u64,
    is_sampled: bool,
}

pub(super) struct Span<'a> {
    parent: Option<Parent>,
    queue: &'a mpsc::Sender<Finished>,
}

struct Finished {
    parent: Option<Parent>,
    hook: Hook,
    outcome: &'static str,
    codes: String,
    ended: SystemTime,
    took: Duration,
}

impl Parent {
    /// Reads a W3C `traceparent`.
    fn parse(header: &str) -> Option<Self> {
        let mut fields = header.split('-');
        let mut hex = |digits| {
            let field = fields.next().filter(|field| {
                field.len() == digits && field.bytes().all(|byte| byte.is_ascii_hexdigit())
            })?;
            u128::from_str_radix(field, 16).ok()
        };
        let (version, trace, span, flags) = (hex(2)?, hex(32)?, hex(16)?.try_into().ok()?, hex(2)?);
        (version != 0xff && trace != 0 && span != 0).then_some(Self {
            trace,
            span,
            is_sampled: flags & 1 == 1,
        })
    }
}

impl Tracer {
    /// The tracer, and the task that exports until the tracer is dropped. `None` when tracing is off.
    pub(super) fn new(
        settings: &TracingSettings,
    ) -> anyhow::Result<Option<(Self, impl Future<Output = ()> + use<>)>> {
        let Some(endpoint) = &settings.endpoint else { return Ok(None) };
        let base = endpoint.trim_end_matches('/').trim_end_matches("/v1/traces");
        // kube's client is the one HTTP client in this program. It is given no credentials here.
        let mut config = kube::Config::new(base.parse().context("tracing.endpoint")?);
        config.default_retry = false;
        if let Some(file) = &settings.ca_file {
            let roots = CertificateDer::pem_file_iter(file).context("tracing.caFile")?;
            config.root_cert = Some(roots.flatten().map(|root| root.to_vec()).collect());
        } else if base.starts_with("http://") {
            config.root_cert = Some(Vec::new());
        }
        let client = Client::try_from(config).context("tracing.endpoint")?;
        let (queue, spans) = mpsc::channel(QUEUE);
        Ok(Some((
            Self { ratio: settings.sample_ratio, credit: Mutex::new(0.0), queue },
            export(client, spans),
        )))
    }

    pub(super) fn sample(&self, headers: &HeaderMap) -> Option<Span<'_>> {
        let parent = headers.get("traceparent").and_then(|value| Parent::parse(value.to_str().ok()?));
        let mut credit = self.credit.lock();
        let is_due = *credit + self.ratio >= 1.0;
        *credit = (*credit + self.ratio).fract();
        let parent = parent.filter(|parent| parent.is_sampled);
        (parent.is_some() || is_due).then_some(Span { parent, queue: &self.queue })
    }
}

impl Span<'_> {
    pub fn end(self, hook: Hook, answer: &Answer, took: Duration) {
        if let Ok(slot) = self.queue.try_reserve() {
            let outcome = answer.outcome.into();
            slot.send(Finished {
                parent: self.parent,
                hook,
                outcome,
                codes: codes(answer),
                ended: SystemTime::now(),
                took,
            });
        }
    }
}

fn attribute(key: &str, value: &str) -> Value {
    json!({"key": key, "value": {"stringValue": value}})
}

impl Finished {
    fn to_otlp(&self) -> Value {
        let random = || format!("{:016x}", RandomState::new().hash_one(self.ended));
        let end = self.ended.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        json!({
            "traceId": self.parent.as_ref().map_or_else(|| random() + &random(), |parent| format!("{:032x}", parent.trace)),
            "spanId": random(),
            "parentSpanId": self.parent.as_ref().map(|parent| format!("{:016x}", parent.span)).unwrap_or_default(),
            "name": format!("POST {}", self.hook.path),
            "kind": SPAN_KIND_SERVER,
            "startTimeUnixNano": end.saturating_sub(self.took).as_nanos().to_string(),
            "endTimeUnixNano": end.as_nanos().to_string(),
            "attributes": [
                attribute("gatewright.hook", self.hook.label),
                attribute("gatewright.outcome", self.outcome),
                attribute("gatewright.codes", &self.codes),
            ],
        })
    }
}

async fn export(client: Client, mut spans: mpsc::Receiver<Finished>) {
    let mut batch = Vec::new();
    let mut is_failing = false;
    while spans.recv_many(&mut batch, QUEUE).await > 0 {
        let body = json!({"resourceSpans": [{
            "resource": {"attributes": [
                attribute("service.name", "gatewright"),
                attribute("service.version", env!("CARGO_PKG_VERSION")),
            ]},
            "scopeSpans": [{
                "scope": {"name": "gatewright"},
                "spans": batch.drain(..).map(|span| span.to_otlp()).collect::<Value>(),
            }],
        }]});
        let post = async {
            let request =
                http::Request::post("/v1/traces").header(http::header::CONTENT_TYPE, "application/json");
            client
                .request_text(request.body(body.to_string().into_bytes()).map_err(kube::Error::HttpError)?)
                .await
        };
        let sent = within(EXPORT_TIMEOUT, post).await;
        if let (Err(error), false) = (&sent, is_failing) {
            tracing::warn!(error = %root_cause(error), "cannot export traces; dropping them until the collector answers");
        }
        is_failing = sent.is_err();
        if !spans.is_closed() {
            tokio::time::sleep(BATCH_DELAY).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_well_formed_traceparent_is_joined() {
        let header = "00-0000000000000000000000000000002a-0000000000000007-01";
        assert_eq!(Parent::parse(header), Some(Parent { trace: 42, span: 7, is_sampled: true }));
        for (from, to) in [("2a", "00"), ("07", "7"), ("00-", "ff-"), ("-01", ""), ("2a", "2g")] {
            assert_eq!(Parent::parse(&header.replace(from, to)), None, "{from} to {to}");
        }
    }
}
