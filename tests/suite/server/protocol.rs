//! What one caller sees.

use std::io::Read;
use std::net::TcpStream;

use serde_json::{Value, json};

use super::client::{PATH, head, review};
use super::standalone::{Standalone, wait_for_metric};

#[test]
fn one_connection_carries_reviews_of_every_size_and_framing() {
    let server = Standalone::start(&json!({}));
    let mut connection = server.endpoint.connect();
    for padding in [0, 40_000, 300_000, 12_000_000] {
        let body = review(padding);
        connection.post(&body).assert_allowed();
        connection.send(head(PATH, 0).replace("Content-Length: 0", "Transfer-Encoding: chunked"));
        for chunk in body.chunks(30_000) {
            connection.send([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
        }
        connection.send("0\r\n\r\n").receive().assert_allowed();
    }
    wait_for_metric(
        &server.process,
        r#"gatewright_reviews_total{hook="validate-nodewright",outcome="allowed"}"#,
        8,
    );
    wait_for_metric(&server.process, "gatewright_review_duration_seconds_count", 8);
    wait_for_metric(&server.process, "gatewright_buffered_bytes", 0);
}

#[test]
fn an_oversized_body_is_denied_with_its_uid() {
    let server = Standalone::start(&json!({}));
    let mut connection = server.endpoint.connect();
    connection.post(&review(32 << 20)).assert_denied(413, "request-too-large");
    connection.post(&review(0)).assert_allowed();

    let reply = connection.send(head(PATH, 1 << 40)).send(review(8192)).receive();
    reply.assert_denied(413, "request-too-large");
    assert!(reply.closes);
    wait_for_metric(&server.process, r#"gatewright_refusals_total{reason="too_large"}"#, 2);
}

#[test]
fn the_size_limit_is_exact_with_or_without_a_length() {
    let limit = review(2000).len();
    let server = Standalone::start(&json!({"server": {"maxBodyBytes": limit}}));
    let mut connection = server.endpoint.connect();
    connection.post(&review(2000)).assert_allowed();
    connection.post(&review(2001)).assert_denied(413, "request-too-large");
    connection.send(head(PATH, 0).replace("Content-Length: 0", "Transfer-Encoding: chunked"));
    connection.send(format!("{:x}\r\n", limit + 1)).send(review(2001)).send("\r\n0\r\n\r\n");
    connection.receive().assert_denied(413, "request-too-large");
}

#[test]
fn what_is_not_a_review_is_told_so() {
    let server = Standalone::start(&json!({}));
    let body = review(0);
    let with_type = |media_type| {
        let head = head(PATH, body.len()).replace("application/json", media_type);
        server.endpoint.connect().send(head).send(&body).receive()
    };
    with_type("text/plain").assert_denied(400, "request-malformed");
    with_type("Application/JSON; charset=utf-8").assert_allowed();
    assert_eq!(server.endpoint.connect().post(b"").response["status"]["code"], 400);
    assert_eq!(server.endpoint.connect().send(head("/elsewhere", 0)).receive().status, 404);
    assert_eq!(server.endpoint.connect().send(head(PATH, 0).replace("POST", "GET")).receive().status, 405);
    assert_eq!(server.endpoint.connect().send("\x01\x02\r\n\r\n").receive().status, 400);
    assert_eq!(server.process.admin_get("/healthz").0, 200);
}

#[test]
fn each_stage_of_a_call_has_a_deadline_and_idleness_is_not_one_of_them() {
    let server = Standalone::start(
        &json!({"server": {"handshakeTimeout": "2s", "headerTimeout": "2s", "bodyTimeout": "2s"}}),
    );
    let body = review(0);
    let (mut unused, mut pooled) = (server.endpoint.connect(), server.endpoint.connect());
    pooled.post(&body).assert_allowed();

    let mut silent = TcpStream::connect(server.endpoint.address).unwrap();
    let (mut in_headers, mut in_body) = (server.endpoint.connect(), server.endpoint.connect());
    in_headers.post(&body).assert_allowed();
    in_headers.send("POST / HTTP/1.1\r\n");
    in_body.send(head(PATH, body.len() + 1)).send(&body).receive().assert_denied(429, "overloaded");
    in_headers.assert_closed();
    assert_eq!(silent.read(&mut [0]).unwrap(), 0);
    for reason in ["handshake_timeout", "header_timeout"] {
        wait_for_metric(
            &server.process,
            &format!(r#"gatewright_connections_dropped_total{{reason="{reason}"}}"#),
            1,
        );
    }
    pooled.post(&body).assert_allowed();
    unused.post(&body).assert_allowed();
}

#[test]
fn the_callers_timeout_shortens_the_wait_for_a_body() {
    let server = Standalone::start(&json!({"server": {"bodyTimeout": "1h"}}));
    let mut connection = server.endpoint.connect();
    connection.send(head(&PATH.replace("30s", "2s"), 9000)).send(review(0));
    connection.receive().assert_denied(429, "overloaded");
    // Left to the API server's longest timeout, it would have taken 29 s.
    assert!(server.process.metric("gatewright_review_duration_seconds_sum").unwrap() < 20.0);
}

#[test]
fn an_old_connection_is_retired_by_its_next_answer() {
    assert!(!Standalone::start(&json!({})).endpoint.try_review().unwrap().closes);
    let server = Standalone::start(&json!({"server": {"maxConnectionAge": "0s"}}));
    let reply = server.endpoint.try_review().unwrap();
    assert!(reply.is_allowed() && reply.closes);
}

#[test]
fn a_call_whose_caller_leaves_is_counted_and_frees_its_memory() {
    let server = Standalone::start(&json!({}));
    let mut connection = server.endpoint.connect();
    connection.send(head(PATH, 1_000_000)).send(review(100_000));
    wait_for_metric(&server.process, "gatewright_buffered_bytes", 1_000_000);
    drop(connection);
    wait_for_metric(&server.process, "gatewright_reviews_abandoned_total", 1);
    wait_for_metric(&server.process, "gatewright_buffered_bytes", 0);
}

#[test]
fn warn_mode_counts_what_it_lets_through_and_no_content_reaches_logs_or_metrics() {
    let server = Standalone::start(&json!({"admission": {"mode": "warn"}}));
    let faulty = String::from_utf8(review(0)).unwrap().replace("1.0.0", "hunter2").replace("tune", "hunter2");
    let mut connection = server.endpoint.connect();
    connection.post(faulty.as_bytes()).assert_allowed();
    connection.post(faulty.replace("CREATE", "hunter2").as_bytes()).assert_denied(400, "request-malformed");
    connection.send(head("/hunter2", 0)).receive();

    wait_for_metric(
        &server.process,
        r#"gatewright_reviews_total{hook="validate-nodewright",outcome="would_deny"}"#,
        1,
    );
    wait_for_metric(
        &server.process,
        r#"gatewright_findings_total{code="request-malformed",severity="error"}"#,
        1,
    );
    let log = server.process.log();
    assert!(log.contains("would_deny") && !log.contains("hunter2"), "{log}");
    assert!(log.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()), "{log}");
    assert!(!server.process.metrics().contains("hunter2"));
}
