use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use axum::routing::post;
use gatewright_testkit::block_on;
use serde_json::{Value, json};

use super::client::{PATH, head, review};
use super::standalone::Standalone;

/// A collector's URL, and the spans that it receives.
fn collector() -> (String, Receiver<Value>) {
    let (spans, received) = channel();
    let export = async move |body: String| {
        let export: Value = serde_json::from_str(&body).unwrap();
        for span in export["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap() {
            spans.send(span.clone()).unwrap();
        }
        "{}"
    };
    let url = block_on(async {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/otlp", listener.local_addr().unwrap());
        #[expect(clippy::disallowed_methods, reason = "this is no part of the two programs")]
        tokio::spawn(
            axum::serve(listener, axum::Router::new().route("/otlp/v1/traces", post(export))).into_future(),
        );
        url
    });
    (url, received)
}

#[test]
fn sampled_reviews_reach_the_collector_and_join_the_api_servers_trace() {
    let (url, received) = collector();
    let server = Standalone::start(&json!({"tracing": {"endpoint": url, "sampleRatio": 0.25}}));
    let (body, mut connection) = (review(0), server.endpoint.connect());
    for _ in 0..8 {
        connection.post(&body).assert_allowed();
    }
    let (trace, parent) = ("0123456789abcdef0123456789abcdef", "00f067aa0ba902b7");
    let traced =
        head(PATH, body.len()).replace("Host:", &format!("traceparent: 00-{trace}-{parent}-01\r\nHost:"));
    connection.send(traced).send(&body).receive().assert_allowed();

    let spans = [(); 3].map(|()| received.recv_timeout(Duration::from_mins(1)).unwrap());
    assert_ne!(spans[0]["traceId"], spans[1]["traceId"]);
    assert_eq!((&spans[2]["traceId"], &spans[2]["parentSpanId"]), (&json!(trace), &json!(parent)));
    for span in &spans {
        let text = |field: &str| span[field].as_str().unwrap();
        assert_eq!((text("traceId").len(), text("spanId").len()), (32, 16));
        assert!(text("startTimeUnixNano") < text("endTimeUnixNano"));
        assert_eq!(
            span["attributes"][1],
            json!({"key": "gatewright.outcome", "value": {"stringValue": "allowed"}})
        );
    }
    assert!(server.process.terminate().success());
    assert_eq!(received.try_iter().count(), 0);
}

#[test]
fn a_collector_that_never_answers_holds_up_no_review() {
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", mute.local_addr().unwrap());
    let server = Standalone::start(&json!({"tracing": {"endpoint": endpoint, "sampleRatio": 1}}));
    let (body, mut connection) = (review(0), server.endpoint.connect());
    // More than the queue holds.
    for _ in 0..1100 {
        connection.post(&body).assert_allowed();
    }
    drop(mute);
    server.process.wait_for_log("cannot export traces");
}
