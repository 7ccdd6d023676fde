//! Where the serving certificate comes from, and how it is replaced.

mod authority;
mod files;
mod injection;
mod rotation;
mod secret;

use std::collections::BTreeSet;
use std::io;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use gatewright_testkit::chart::{NAMESPACE, WEBHOOK};
use gatewright_testkit::{Cluster, Process, Resource};
use rustls::AlertDescription;
use serde_json::{Value, json};

use crate::server::client::Endpoint;

const HOST: &str = "gatewright.gatewright-system.svc";
const SECRET: &str = "gatewright-tls";

/// A valid policy, which passes through both the mutating and the validating configuration.
pub fn policy() -> Value {
    json!({
        "apiVersion": "nodewright.nvidia.com/v1alpha1", "kind": "DeploymentPolicy", "metadata": {"name": "steady"},
        "spec": {"default": {"budget": {"count": 1}, "strategy": {"fixed": {}}}},
    })
}

fn decode(field: &Value) -> String {
    String::from_utf8(BASE64_STANDARD.decode(field.as_str().unwrap_or_default()).unwrap()).unwrap()
}

/// An entry of the Secret, or nothing while there is no Secret.
fn stored(cluster: &Cluster, key: &str) -> String {
    decode(&cluster.secrets(NAMESPACE).find(SECRET).unwrap_or_default()["data"][key])
}

fn count(pem: &str) -> usize {
    pem.matches("BEGIN CERTIFICATE").count()
}

fn configurations(cluster: &Cluster) -> [Resource; 2] {
    ["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"]
        .map(|kind| cluster.resource("admissionregistration.k8s.io/v1", kind))
}

/// The distinct `caBundle` values of all our webhooks.
fn bundles(cluster: &Cluster) -> Vec<String> {
    let found = configurations(cluster).map(|resource| resource.get(WEBHOOK));
    let webhooks = found.iter().flat_map(|configuration| configuration["webhooks"].as_array().unwrap());
    webhooks
        .map(|webhook| decode(&webhook["clientConfig"]["caBundle"]))
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}

fn set_bundles(cluster: &Cluster, pem: &str) {
    for resource in configurations(cluster) {
        let operations = (0..resource.get(WEBHOOK)["webhooks"].as_array().unwrap().len()).map(|index| {
            json!({"op": "add", "path": format!("/webhooks/{index}/clientConfig/caBundle"), "value": BASE64_STANDARD.encode(pem)})
        });
        resource.json_patch(WEBHOOK, &operations.collect()).ok();
    }
}

pub fn blank_bundles(cluster: &Cluster) {
    set_bundles(cluster, "");
}

/// One replica, trusted through the CAs in the Secret.
pub fn endpoint_of(cluster: &Cluster, replica: &Process) -> Endpoint {
    Endpoint::new(replica.address(), HOST, stored(cluster, "ca.crt").as_bytes())
}

/// How the server ends a new connection. Nothing is sent on it, since a reset could overtake an alert.
#[track_caller]
fn refusal(endpoint: &Endpoint) -> io::Error {
    endpoint.try_connect().and_then(|mut connection| connection.try_receive()).unwrap_err()
}

/// The server must refuse the handshake with this TLS alert.
#[track_caller]
fn assert_alert(endpoint: &Endpoint, alert: AlertDescription) {
    let error = refusal(endpoint);
    let cause = error.get_ref().and_then(|cause| cause.downcast_ref());
    assert_eq!(cause, Some(&rustls::Error::AlertReceived(alert)), "{error}");
}
