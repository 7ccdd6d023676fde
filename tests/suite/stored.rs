//! What version 0.1.0 stored opens whole in today's programs.
//!
//! The fixtures never change, and keys are spelt out here, so that renaming a constant fails a test.

mod certificate;
mod gpus;
mod migration;
mod trust;

use std::fs;
use std::ops::Deref;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use gatewright_api::Group;
use gatewright_testkit::chart::{self, NAMESPACE, RECONCILER};
use gatewright_testkit::gpus::nfd_crds;
use gatewright_testkit::{Cluster, Installation, Process, eventually, fixture};
use serde_json::{Value, json};

/// How long a reconciler must make no plan to count as idle.
const QUIET: Duration = Duration::from_secs(1);

fn read(name: &str) -> String {
    fs::read_to_string(fixture(name)).unwrap()
}

fn objects(name: &str) -> Vec<Value> {
    read(&format!("stored/v1/{name}.jsonl")).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn text(field: &Value) -> &str {
    field.as_str().unwrap()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

/// An object without what an API server assigns anew.
fn content(object: &Value) -> Value {
    let mut object = object.clone();
    let metadata = object["metadata"].as_object_mut().unwrap();
    for assigned in ["uid", "resourceVersion", "creationTimestamp", "managedFields"] {
        metadata.remove(assigned);
    }
    for owner in metadata.get_mut("ownerReferences").and_then(Value::as_array_mut).into_iter().flatten() {
        owner["uid"].take();
    }
    object
}

/// A cluster with stored objects, upgraded to today's chart and webhook.
struct Upgraded {
    webhook: Process,
    installation: Installation,
    controllers: &'static [&'static str],
}

impl Deref for Upgraded {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        self.installation.cluster()
    }
}

impl Upgraded {
    fn new(stored: &[Value], values: &Value, controllers: &'static [&'static str]) -> Self {
        let cluster = Cluster::start();
        cluster.create_namespace(NAMESPACE);
        cluster.install_crds(Group::Legacy);
        cluster.install_crds(Group::Current);
        let mut crds = chart::render(values);
        crds.retain(|object| object["kind"] == "CustomResourceDefinition");
        crds.extend(nfd_crds());
        cluster.apply_crds(&crds);

        cluster.load_snapshot(stored);
        for object in stored {
            let loaded = cluster.resource_of(object).get(name(object));
            assert_eq!(content(&loaded), content(object), "today's CRDs keep every field");
        }
        let installation = Installation::new(&cluster, values);
        Self { webhook: installation.start_webhook(), installation, controllers }
    }

    /// Starts a reconciler, and returns once it has nothing left to do.
    fn reconcile(&self) -> Process {
        // An earlier reconciler that was killed still holds the Lease.
        let _ = self.resource("coordination.k8s.io/v1", "Lease").namespace(NAMESPACE).delete(RECONCILER);
        let reconciler = self.installation.start_reconciler();
        self.wait_until_idle(&reconciler);
        reconciler
    }

    fn wait_until_idle(&self, reconciler: &Process) {
        let plans = |name| reconciler.metric(&format!(r#"gatewright_plans_total{{controller="{name}"}}"#));
        let (mut last, mut since) = (Vec::new(), Instant::now());
        eventually("every controller has planned, and is idle", || {
            let counts: Vec<_> = self.controllers.iter().map(plans).collect();
            if counts != last {
                (last, since) = (counts, Instant::now());
            }
            last.iter().all(|count| *count > Some(0.0)) && since.elapsed() >= QUIET
        });
    }

    /// Every write that the programs have tried, as `verb resource name`, but for events, the Lease and
    /// `caBundle`.
    fn writes(&self) -> Vec<String> {
        let programs = [self.installation.webhook_api().user(), self.installation.reconciler_api().user()];
        let mut events = self.audit();
        events.retain(|event| {
            programs.contains(&&*event.user)
                && ["create", "update", "patch", "delete"].contains(&&*event.verb)
                && !event.dry_run
                && !["events", "leases"].contains(&&*event.resource)
                && !event.resource.ends_with("webhookconfigurations")
        });
        let described = events.iter().map(|event| {
            let resource = format!("{}/{}", event.resource, event.subresource);
            format!("{} {} {}", event.verb, resource.trim_end_matches('/'), event.name)
        });
        described.collect()
    }

    /// What a command prints as JSON.
    fn report(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.gatewright(args).args(["--output", "json"]).run().ok()).unwrap()
    }
}

/// The cluster of every fixture that is at rest. Each test changes only its own feature's objects.
struct Settled {
    cluster: Upgraded,
    secret: Value,
    /// What the programs wrote before any test changed anything.
    first_writes: Vec<String>,
}

fn settled() -> MutexGuard<'static, Settled> {
    static SETTLED: LazyLock<Mutex<Settled>> = LazyLock::new(|| {
        let secret = certificate::secret();
        let stored = [objects("trust"), objects("gpus"), objects("migration-finished"), vec![secret.clone()]];
        let values = json!({
            "trust": {"bundle": read("trust/root-b.pem")},
            "inventory": {"enabled": true},
            // With a window, the prune would depend on today's date.
            "migration": {"legacyCleanupDelay": "0s"},
            // Lets a test edit legacy objects.
            "admission": {"mode": "warn"},
        });
        let cluster = Upgraded::new(&stored.concat(), &values, &["trust", "inventory", "migration"]);
        cluster.reconcile().terminate();
        Mutex::new(Settled { first_writes: cluster.writes(), cluster, secret })
    });
    SETTLED.lock().unwrap_or_else(PoisonError::into_inner)
}

#[test]
fn settled_state_causes_no_write() {
    assert_eq!(settled().first_writes, [""; 0]);
}
