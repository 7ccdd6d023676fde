//! The watch cache, against a real API server.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use gatewright_api::Group;
use gatewright_cluster::cache::{Cache, Caches};
use gatewright_cluster::{ClusterArgs, Source};
use gatewright_k8s::{Objects, Resource};
use gatewright_testkit::{Cluster, Installation, Method, eventually};
use serde_json::{Value, json};

use super::link::Link;
use super::standalone::wait_for_metric;
use crate::certificates::{blank_bundles, policy};

const WIDGET: Resource = Resource::new("example.com/v1", "Widget", "widgets");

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
    caches: Caches,
    /// How many objects have been read, in lists and events.
    reads: Arc<AtomicUsize>,
}

impl Paused {
    fn start(kubeconfig: &std::path::Path) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let reads = Arc::new(AtomicUsize::new(0));
        let counted = Arc::clone(&reads);
        let (caches, cache) = runtime.block_on(async {
            let args = ClusterArgs { kubeconfig: Some(kubeconfig.to_owned()), context: None };
            let mut caches = Caches::new(&args.connect().await.unwrap());
            let cache = caches.watch("widgets", Source::new(WIDGET).page_size(2), move |it: Value| {
                counted.fetch_add(1, Ordering::Relaxed);
                Some(it["size"].clone())
            });
            assert!(!cache.is_synced() && !cache.is_current());
            caches.synced().await;
            caches.changed().await;
            (caches, cache)
        });
        Self { runtime, cache, caches, reads }
    }

    /// The names that changed until `done` held.
    fn run_until(&mut self, done: impl Fn(&Cache<Objects<Value>>) -> bool) -> Vec<String> {
        let mut changed = BTreeSet::new();
        let wait = async {
            while !done(&self.cache) {
                changed.extend(self.caches.changed().await);
            }
        };
        self.runtime.block_on(async { tokio::time::timeout(Duration::from_mins(1), wait).await }).unwrap();
        changed.into_iter().map(|key| key.name).collect()
    }
}

#[test]
fn a_cache_follows_a_crd_through_its_life_a_bad_object_and_an_outage() {
    let cluster = Cluster::start();
    let mut watched = Paused::start(cluster.kubeconfig());
    assert!(!watched.cache.is_served());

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
    assert_eq!(watched.run_until(Cache::is_served), ["a", "b", "bottomless", "c", "d"]);
    assert_eq!(watched.cache.read().len(), 4);
    let bottomless = WIDGET.named("bottomless");
    let unreadable = watched.cache.get(&bottomless).unwrap_err();
    assert_eq!((&unreadable.object, watched.cache.all().unwrap_err()), (&bottomless, unreadable.clone()));
    assert_eq!(watched.cache.require_readable(|key| *key != bottomless), Ok(()));

    widgets.merge("a", &json!({"colour": "red"})).ok();
    widgets.merge("b", &json!({"size": 2})).ok();
    assert_eq!(
        watched.run_until(|cache| *cache.read()[&WIDGET.named("b")] == 2),
        ["b"],
        "a's projection is the same"
    );
    let version = widgets.get("a")["metadata"]["resourceVersion"].take();
    assert_eq!(watched.caches.version(&WIDGET.named("a")).unwrap(), version, "but its version is followed");

    cluster.stop_api_server();
    watched.run_until(|cache| !cache.is_current());
    assert_eq!(watched.cache.read().len(), 4);
    cluster.start_api_server();
    eventually("widgets are served again", || widgets.delete("c").is_ok());
    widgets.create(&widget("e", 1)).ok();
    assert_eq!(watched.run_until(Cache::is_current), ["c", "e"]);
    assert_eq!(watched.cache.get(&WIDGET.named("c")), Ok(None));

    cluster.resource_of(&widget_definition()).delete("widgets.example.com").ok();
    watched.run_until(|cache| !cache.is_served());
    assert_eq!(watched.cache.all(), Ok(Objects::new()));
}

#[test]
fn a_silent_link_is_noticed_and_the_watch_resumes_without_a_list() {
    let cluster = Cluster::start();
    let link = Link::to(&cluster);
    let mut watched = Paused::start(link.kubeconfig());
    let go_silent = |watched: &mut Paused| {
        link.set_silent(true);
        let began = std::time::Instant::now();
        assert_eq!(watched.run_until(|cache| !cache.is_current()), [""; 0]);
        assert!(began.elapsed() < Duration::from_secs(18), "13 s, and some for a busy machine");
    };
    go_silent(&mut watched);
    drop(watched);
    link.set_silent(false);

    cluster.apply_crds(&[widget_definition()]);
    let widgets = cluster.resource("example.com/v1", "Widget");
    for name in ["a", "b", "c"] {
        widgets.create(&widget(name, 1)).ok();
    }
    let mut watched = Paused::start(link.kubeconfig());

    go_silent(&mut watched);
    widgets.merge("b", &json!({"size": 2})).ok();
    widgets.delete("c").ok();

    link.set_silent(false);
    assert_eq!(watched.run_until(Cache::is_current), ["b", "c"], "current only once it has caught up");
    assert_eq!(watched.reads.load(Ordering::Relaxed), 4, "the first list, and the change of b");
}

#[test]
fn a_cache_stays_current_on_a_slow_link_and_follows_a_restore_of_etcd() {
    let cluster = Cluster::start();
    cluster.apply_crds(&[widget_definition()]);
    let widgets = cluster.resource("example.com/v1", "Widget");
    widgets.create(&widget("a", 0)).ok();
    let link = Link::to(&cluster);
    let mut watched = Paused::start(link.kubeconfig());
    let has_size = |cache: &Cache<Objects<Value>>, size: u32| *cache.read()[&WIDGET.named("a")] == size;

    link.delay_requests(4);
    // Long enough for one watch to end and the next to open.
    let unchanged = async { tokio::time::timeout(Duration::from_secs(20), watched.caches.changed()).await };
    assert!(watched.runtime.block_on(unchanged).is_err() && watched.cache.is_current());
    link.delay_requests(0);

    cluster.undo(|| {
        for size in 1..=200 {
            widgets.merge("a", &json!({"size": size})).ok();
        }
        watched.run_until(|cache| has_size(cache, 200));
    });
    watched.run_until(|cache| !cache.is_current());
    assert_eq!(watched.run_until(Cache::is_current), ["a"]);
    assert!(has_size(&watched.cache, 0));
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
