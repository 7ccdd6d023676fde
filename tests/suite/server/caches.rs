//! The watch cache, against a real API server.

use std::collections::BTreeSet;
use std::time::Duration;

use gatewright_api::Group;
use gatewright_runtime::cache::{Cache, Changes, Key, Objects, Watch};
use gatewright_runtime::client::ClusterArgs;
use gatewright_runtime::{Presence, Source, custom_resource};
use gatewright_testkit::{Cluster, Installation, Method, eventually};
use serde_json::{Value, json};

use super::standalone::wait_for_metric;
use crate::certificates::{blank_bundles, policy};

fn widget_definition() -> Value {
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.example.com"},
        "spec": {
            "group": "example.com", "scope": "Cluster", "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [{"name": "v1", "served": true, "storage": true,
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}],
        },
    })
}

fn widget(name: &str, size: u32) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": name}, "size": size})
}

/// A cache that makes progress only while it is waited for, so that a test can act behind its back.
struct Paused {
    runtime: tokio::runtime::Runtime,
    cache: Cache<Objects<Value>>,
    changes: Changes,
}

impl Paused {
    fn start(cluster: &Cluster) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let cache = runtime.block_on(async {
            let args = ClusterArgs { kubeconfig: Some(cluster.kubeconfig().to_owned()), context: None };
            let source = Source::new(custom_resource("example.com", "v1", "Widget", "widgets")).page_size(2);
            let watch = Watch::start(&args.connect().await.unwrap(), "widgets", source, |it: Value| {
                Some(it["size"].clone())
            });
            assert!(watch.try_synced().is_none());
            watch.synced().await
        });
        Self { runtime, changes: cache.changes(), cache }
    }

    /// The names that changed until `done` held.
    fn run_until(&mut self, done: impl Fn(&Cache<Objects<Value>>) -> bool) -> Vec<String> {
        let mut changed = BTreeSet::new();
        let wait = async {
            while !done(&self.cache) {
                changed.extend(self.changes.next().await);
            }
        };
        self.runtime.block_on(async { tokio::time::timeout(Duration::from_mins(1), wait).await }).unwrap();
        changed.into_iter().map(|key| key.name).collect()
    }
}

#[test]
fn a_cache_follows_a_crd_through_its_life_a_bad_object_and_an_outage() {
    let cluster = Cluster::start();
    let mut watched = Paused::start(&cluster);
    assert_eq!(watched.cache.presence(), Presence::Absent);

    cluster.apply_crds(&[widget_definition()]);
    let widgets = cluster.resource("example.com/v1", "Widget");
    for name in ["a", "b", "c", "d"] {
        widgets.create(&widget(name, 1)).ok();
    }
    let nested =
        widget("bottomless", 7).to_string().replace('7', &format!("{}{}", "[".repeat(200), "]".repeat(200)));
    assert!(
        cluster.request(Method::POST, "/apis/example.com/v1/widgets", "application/json", nested).is_ok()
    );
    assert_eq!(
        watched.run_until(|cache| cache.presence() == Presence::Served),
        ["a", "b", "bottomless", "c", "d"]
    );
    assert_eq!(
        (watched.cache.read().len(), watched.cache.unreadable()),
        (4, vec![Key::cluster("bottomless")])
    );

    widgets.merge("a", &json!({"colour": "red"})).ok();
    widgets.merge("b", &json!({"size": 2})).ok();
    assert_eq!(
        watched.run_until(|cache| *cache.named("b").unwrap() == 2),
        ["b"],
        "a's projection is the same"
    );

    cluster.stop_api_server();
    watched.run_until(|cache| !cache.is_current());
    assert_eq!(watched.cache.read().len(), 4);
    cluster.start_api_server();
    eventually("widgets are served again", || widgets.delete("c").is_ok());
    widgets.create(&widget("e", 1)).ok();
    assert_eq!(watched.run_until(Cache::is_current), ["c", "e"]);
    assert!(watched.cache.named("c").is_none());

    cluster.resource_of(&widget_definition()).delete("widgets.example.com").ok();
    watched.run_until(|cache| cache.presence() == Presence::Absent);
    assert!(watched.cache.read().is_empty() && watched.cache.unreadable().is_empty());
}

#[test]
fn the_webhook_is_ready_once_synced_stays_so_through_an_api_server_restart_and_recovers() {
    let cluster = Cluster::start();
    cluster.install_crds(Group::Current);
    let installation = Installation::new(&cluster, &json!({}));
    let powerless = cluster.service_account("default", "powerless").authorize(installation.webhook()).spawn();
    powerless.wait_for_log("cannot read nodes: nodes is forbidden");
    assert_eq!(
        powerless.admin_get("/readyz"),
        (503, "not ready: certificate and caBundle, caches\n".to_owned())
    );
    drop(powerless);

    let webhook = installation.start_webhook();
    let caches = webhook.metrics().matches("\ngatewright_cache_up{").count().try_into().unwrap();
    wait_for_metric(&webhook, "gatewright_cache_up", caches);

    cluster.stop_api_server();
    wait_for_metric(&webhook, "gatewright_cache_up", 0);
    assert_eq!(webhook.admin_get("/readyz").0, 200);
    cluster.start_api_server();
    wait_for_metric(&webhook, "gatewright_cache_up", caches);

    cluster.nodes().create(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "new"}})).ok();
    wait_for_metric(&webhook, r#"gatewright_cache_objects{cache="nodes"}"#, 1);
    blank_bundles(&cluster);
    eventually("the API server calls the webhook again", || cluster.create(&policy()).is_ok());
}
