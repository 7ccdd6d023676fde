//! A healthy installation that one test at a time may break.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use gatewright_api::Group;
use gatewright_testkit::chart::{NAMESPACE, WEBHOOK};
use gatewright_testkit::{Cluster, Installation, Process, Resource, eventually};
use serde_json::{Value, json};

use crate::chart::{all_features, items, stand_in_crd};

static INSTALLATION: LazyLock<Installation> = LazyLock::new(|| {
    let cluster = Cluster::start();
    cluster.install_crds(Group::Current);
    cluster.install_crds(Group::Legacy);
    cluster.apply_crds(&[
        stand_in_crd("nfd.k8s-sigs.io/v1alpha1", "NodeFeature", "Namespaced"),
        stand_in_crd("nfd.k8s-sigs.io/v1alpha1", "NodeFeatureRule", "Cluster"),
    ]);
    cluster.create_namespace("gpu-operator");
    let installation = Installation::new(&cluster, &all_features());
    cluster.create(&endpoints(WEBHOOK, &[("node-a", true), ("node-b", true)])).ok();
    installation
});

static PROGRAMS: Mutex<Programs> = Mutex::new(Programs { webhook: None, reconciler: None });

pub struct Programs {
    pub webhook: Option<Process>,
    pub reconciler: Option<Process>,
}

/// What the control plane would publish for running pods. Nothing dials these addresses.
pub fn endpoints(service: &str, replicas: &[(&str, bool)]) -> Value {
    let endpoints = replicas.iter().zip(1..).map(|((node, ready), host)| {
        json!({"addresses": [format!("192.0.2.{host}")], "nodeName": node, "conditions": {"ready": ready}})
    });
    json!({
        "apiVersion": "discovery.k8s.io/v1",
        "kind": "EndpointSlice",
        "metadata": {"name": service, "namespace": NAMESPACE, "labels": {"kubernetes.io/service-name": service}},
        "addressType": "IPv4",
        "endpoints": endpoints.collect::<Value>(),
    })
}

/// The right to break the installation. Dropping it undoes every change.
pub struct Examined {
    pub programs: MutexGuard<'static, Programs>,
    /// Each changed object, and what it was before, if anything.
    originals: Vec<(Resource, String, Option<Value>)>,
}

impl Examined {
    /// Waits until the doctor finds nothing, so that what it finds later is the test's doing.
    pub fn take() -> Self {
        let mut programs = PROGRAMS.lock().unwrap_or_else(PoisonError::into_inner);
        programs.webhook.get_or_insert_with(|| INSTALLATION.start_webhook());
        programs.reconciler.get_or_insert_with(|| INSTALLATION.start_reconciler());
        eventually("the installation is healthy", || {
            let (code, results) = examine();
            if code == 0 && results.iter().all(|result| result["status"] == "ok") {
                Ok(())
            } else {
                Err(results)
            }
        });
        Self { programs, originals: Vec::new() }
    }

    fn remember(&mut self, resource: &Resource, name: &str) {
        self.originals.push((resource.clone(), name.to_owned(), resource.find(name)));
    }

    /// Creates or overwrites an object.
    pub fn put(&mut self, object: &Value) {
        let resource = cluster().resource_of(object);
        self.remember(&resource, object["metadata"]["name"].as_str().unwrap());
        resource.apply(object).ok();
    }

    /// Sets the field at a JSON pointer.
    pub fn set(&mut self, resource: &Resource, name: &str, pointer: &str, value: impl Into<Value>) {
        self.remember(resource, name);
        resource.json_patch(name, &json!([{"op": "add", "path": pointer, "value": value.into()}])).ok();
    }

    pub fn delete(&mut self, resource: &Resource, name: &str) {
        self.remember(resource, name);
        resource.delete(name).ok();
        eventually("it is gone", || resource.find(name).is_none());
    }
}

impl Drop for Examined {
    fn drop(&mut self) {
        for (resource, name, original) in self.originals.drain(..).rev() {
            let Some(mut original) = original else {
                resource.delete_now(&name).ok();
                continue;
            };
            eventually("the change is undone", || {
                let live = resource.find(&name);
                for field in ["uid", "resourceVersion"] {
                    original["metadata"][field] =
                        live.as_ref().map_or(Value::Null, |it| it["metadata"][field].clone());
                }
                let reply =
                    if live.is_some() { resource.replace(&original) } else { resource.create(&original) };
                if reply.is_ok() { Ok(()) } else { Err(reply) }
            });
        }
    }
}

pub fn cluster() -> &'static Cluster {
    INSTALLATION.cluster()
}

fn examine() -> (i32, Vec<Value>) {
    let finished = cluster().gatewright(&["doctor", "--output=json"]).run();
    let report: Value = serde_json::from_str(&finished.stdout).unwrap_or_else(|_| panic!("{finished:?}"));
    (finished.code.unwrap(), items(&report["results"]).to_vec())
}

/// Waits for a result whose message holds `symptom`, and checks its remedy and the exit code.
#[track_caller]
pub fn expect(check: &str, status: &str, symptom: &str, remedy: &str) -> String {
    let holds =
        |result: &Value, field: &str, text: &str| result[field].as_str().is_some_and(|it| it.contains(text));
    let (code, found) = eventually(&format!("{check} reports {symptom:?}"), || {
        let (code, results) = examine();
        let found =
            results.iter().find(|result| result["check"] == check && holds(result, "message", symptom));
        found.map(|found| (code, found.clone())).ok_or(results)
    });
    assert!(found["status"] == status && holds(&found, "remedy", remedy), "{found}");
    assert!(status != "fault" || code == 1, "a fault exits with {code}");
    found["message"].as_str().unwrap().to_owned()
}
