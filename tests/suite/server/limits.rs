//! What many callers do to each other.

use std::net::TcpStream;
use std::thread;

use gatewright_api::Quantity;
use gatewright_testkit::chart::{NAMESPACE, WEBHOOK};
use gatewright_testkit::{Cluster, Installation, eventually};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;

use super::client::{PATH, head, review};
use super::standalone::{Standalone, wait_for_metric};
use crate::certificates::{endpoint_of, policy};

#[test]
fn at_the_cap_a_stalled_connection_gives_way_and_a_working_one_stays() {
    let server = Standalone::start(&json!({"server": {"maxConnections": 3}}));
    let mut pooled = server.endpoint.connect();
    pooled.post(&review(0)).assert_allowed();
    let mut stalled: Vec<_> = (0..10).map(|_| server.endpoint.connect()).collect();
    wait_for_metric(&server.process, r#"gatewright_connections_dropped_total{reason="evicted"}"#, 8);
    stalled[0].assert_closed();
    server.endpoint.try_review().unwrap().assert_allowed();
    pooled.post(&review(0)).assert_allowed();
}

#[test]
fn a_body_without_room_is_shed_with_a_denial_that_clients_retry() {
    let server = Standalone::start(
        &json!({"server": {"maxBodyBytes": 20 << 20, "maxBufferedBytes": 21 << 20, "bodyTimeout": "30s"}}),
    );
    let large = review(19 << 20);
    let (most, last) = large.split_at(large.len() - 1);
    let mut holder = server.endpoint.connect();
    holder.send(head(PATH, large.len())).send(most);

    let body = review(2 << 20);
    let shed =
        server.endpoint.connect().send(head(&PATH.replace("30s", "4s"), body.len())).send(body).receive();
    shed.assert_denied(429, "overloaded");
    assert_eq!(shed.response["status"]["details"]["retryAfterSeconds"], 1);
    let (placement, body) = ("/mutate--v1-pod-placement?timeout=2s", review(2 << 20));
    server.endpoint.connect().send(head(placement, body.len())).send(body).receive().assert_allowed();
    wait_for_metric(&server.process, r#"gatewright_refusals_total{reason="overloaded"}"#, 2);
    server.endpoint.connect().post(&review(100_000)).assert_allowed();
    holder.send(last).receive().assert_allowed();
}

#[test]
fn a_stalled_body_gives_its_memory_to_one_that_is_waiting() {
    let server = Standalone::start(&json!({"server": {"bodyTimeout": "30s"}}));
    let mut stalled = server.endpoint.connect();
    stalled.send(head(PATH, 32 << 20)).send(review(100_000));
    wait_for_metric(&server.process, "gatewright_buffered_bytes", 32 << 20);
    server.endpoint.connect().post(&review(17 << 20)).assert_allowed();
    stalled.receive().assert_denied(429, "overloaded");
}

#[test]
fn a_thousand_stalled_connections_and_fifty_huge_bodies_starve_nobody_and_fit_the_charts_memory() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    let cluster = Cluster::start();
    cluster.install_crds(gatewright_api::Group::Current);
    let installation = Installation::new(&cluster, &json!({}));
    // The deadlines would otherwise clear the stalled connections before the last one is open.
    let webhook = installation
        .webhook_with(&json!({"server": {"handshakeTimeout": "5m", "headerTimeout": "5m"}}))
        .spawn();
    installation.serve(&webhook);
    let endpoint = endpoint_of(&cluster, &webhook);

    let silent: Vec<_> = (0..400).map(|_| TcpStream::connect(endpoint.address).unwrap()).collect();
    let mut stalled: Vec<_> = (0..600).map(|_| endpoint.connect()).collect();
    for connection in &mut stalled[..400] {
        connection.send(format!("POST {PATH} HTTP/1.1\r\nX-Padding: {}", "x".repeat(20_000)));
    }
    eventually("all are open", || webhook.metric("gatewright_connections ").unwrap() >= 1000.0);
    for connection in &mut stalled[400..] {
        connection.send(head(PATH, 200_000)).send(review(100_000));
    }

    let huge = review(30 << 20);
    let replies: Vec<_> = thread::scope(|scope| {
        let senders: Vec<_> =
            (0..50).map(|_| scope.spawn(|| endpoint.try_connect()?.try_post(&huge))).collect();
        let ordinary = policy();
        let policies = cluster.resource_of(&ordinary).dry_run();
        loop {
            policies.create(&ordinary).ok();
            endpoint.connect().post(&review(44_000)).assert_allowed();
            assert_eq!(webhook.admin_get("/readyz").0, 200);
            if senders.iter().all(thread::ScopedJoinHandle::is_finished) {
                return senders.into_iter().filter_map(|sender| sender.join().unwrap().ok()).collect();
            }
            thread::sleep(std::time::Duration::from_millis(50));
        }
    });
    let (served, shed): (Vec<_>, Vec<_>) = replies.iter().partition(|reply| reply.is_allowed());
    assert!(!served.is_empty());
    for reply in shed {
        reply.assert_denied(429, "overloaded");
    }

    let deployment = cluster.resource("apps/v1", "Deployment").namespace(NAMESPACE).get(WEBHOOK);
    let limit = deployment.pointer("/spec/template/spec/containers/0/resources/limits/memory").unwrap();
    let peak = webhook.peak_memory();
    println!("served {} of {} answered; peak memory {} MiB", served.len(), replies.len(), peak >> 20);
    assert!(
        Quantity::parse(&peak.to_string()).unwrap() < Quantity::parse(limit.as_str().unwrap()).unwrap(),
        "{peak}"
    );
    drop(silent);
}
