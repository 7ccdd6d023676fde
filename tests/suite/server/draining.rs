use std::net::TcpStream;

use serde_json::json;

use super::client::{PATH, head, review};
use super::standalone::{Standalone, wait_for_metric};

#[test]
fn after_sigterm_it_is_unready_but_accepts_and_asks_each_client_to_close() {
    let server = Standalone::start(&json!({"server": {"drainDelay": "1h"}}));
    server.process.wait_ready();
    server.process.signal("TERM");
    server.process.wait_for_log("draining");
    assert_eq!(server.process.admin_get("/readyz"), (503, "not ready: shutting down\n".to_owned()));
    assert_eq!(server.process.admin_get("/healthz").0, 200);
    let reply = server.endpoint.try_review().unwrap();
    assert!(reply.is_allowed() && reply.closes);
    assert!(server.process.terminate().success(), "a second signal ends the wait");
}

#[test]
fn a_pooled_connection_outlives_the_listener_and_the_process_ends_with_it() {
    let server = Standalone::start(&json!({"server": {"drainTimeout": "1h"}}));
    let mut pooled = server.endpoint.connect();
    pooled.post(&review(0)).assert_allowed();
    server.process.signal("TERM");
    server.process.wait_for_log("no longer accepting");
    assert!(TcpStream::connect(server.endpoint.address).is_err());
    let reply = pooled.post(&review(0));
    assert!(reply.is_allowed() && reply.closes);
    assert!(server.process.wait().success());
}

#[test]
fn a_call_in_flight_is_finished_even_after_the_drain_timeout() {
    let server = Standalone::start(&json!({}));
    let body = review(200_000);
    let (mut busy, _idle) = (server.endpoint.connect(), server.endpoint.connect());
    busy.send(head(PATH, body.len())).send(&body[..100_000]);
    wait_for_metric(&server.process, "gatewright_buffered_bytes", body.len().try_into().unwrap());
    server.process.signal("TERM");
    server.process.wait_for_log("no longer accepting");
    busy.send(&body[100_000..]).receive().assert_allowed();
    assert!(server.process.wait().success());
}
