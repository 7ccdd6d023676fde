//! One control plane that the tests take turns on, since a migration concerns the whole cluster.

use std::ops::Deref;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use gatewright_api::keys::{LEGACY_MIGRATED_AT, PARKED};
use gatewright_api::{Group, Kind};
use gatewright_testkit::{Cluster, Installation, Process, Reply, Resource, chart, eventually};
use serde_json::{Value, json};

use super::snapshot::{annotation, done, name};

pub const OLD: &str = "v0.17.0";
pub const BRIDGED: &str = "v0.20.0";
pub const LATE: &str = "v0.23.0";
/// A legacy policy that is always there, on which a dry run shows whether the webhook admits edits.
const PROBE: &str = "probe";

pub struct Stage {
    pub installation: Installation,
    pub webhook: Process,
}

static STAGE: LazyLock<Mutex<Stage>> = LazyLock::new(|| {
    let cluster = Cluster::start();
    cluster.install_crds(Group::Legacy);
    cluster.install_crds(Group::Current);
    cluster.start_controllers(&["garbagecollector"]);
    cluster.create_namespace("skyhook");
    cluster.create_namespace("tenant");
    let installation = Installation::new(&cluster, &json!({}));
    let webhook = installation.start_webhook();
    let probe = json!({"apiVersion": Group::Legacy.api_version(), "kind": "DeploymentPolicy",
        "metadata": {"name": PROBE, "annotations": {"gatewright.dev/abandon": "true"}},
        "spec": {"default": {"budget": {"count": 1}, "strategy": {"fixed": {}}}}});
    cluster.create(&probe).ok();
    Mutex::new(Stage { installation, webhook })
});

pub struct Scene {
    pub stage: MutexGuard<'static, Stage>,
}

impl Deref for Scene {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        self.stage.installation.cluster()
    }
}

pub fn operator_pod(namespace: &str, tag: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": "operator", "namespace": namespace, "labels": {"control-plane": "controller-manager"}},
        "spec": {"containers": [{"name": "manager", "image": format!("nvcr.io/nvidia/skyhook/operator:{tag}")}]}})
}

/// Removes objects at once, whatever their finalizers.
fn purge(objects: &Resource) {
    for object in objects.list().iter().filter(|object| name(object) != PROBE) {
        // Any of these may find it gone already.
        let _ = objects.delete_now(name(object));
        if object["metadata"]["finalizers"].is_array() {
            let _ = objects.merge(name(object), &json!({"metadata": {"finalizers": null}}));
        }
    }
}

/// Removes all that a snapshot or a migration leaves.
pub fn clear(cluster: &Cluster, kinds: &[Kind]) {
    for namespace in ["skyhook", "tenant"] {
        cluster.config_maps(namespace).delete_all().ok();
        purge(&cluster.pods(namespace));
    }
    cluster.resource("apps/v1", "Deployment").namespace("skyhook").delete_all().ok();
    for &kind in kinds {
        purge(&cluster.kind(kind));
    }
    cluster.nodes().delete_all().ok();
    cluster.events().namespace("default").delete_all().ok();
}

impl Scene {
    /// The objects, just after the old operator that made them has stopped.
    pub fn new(objects: &[Value]) -> Self {
        let scene = Self { stage: STAGE.lock().unwrap_or_else(PoisonError::into_inner) };
        scene.load(objects);
        scene
    }

    pub fn load(&self, objects: &[Value]) {
        clear(self, &Kind::ALL);
        self.start_operator(OLD);
        self.load_snapshot(objects);
        self.stop_operator();
    }

    pub fn skyhooks(&self) -> Resource {
        self.kind(Kind::Skyhook)
    }

    pub fn nodewrights(&self) -> Resource {
        self.kind(Kind::NodeWright)
    }

    pub fn start_operator(&self, tag: &str) {
        self.create(&operator_pod("skyhook", tag)).ok();
        self.await_legacy_writable(tag == OLD);
    }

    pub fn stop_operator(&self) {
        self.pods("skyhook").delete_now("operator").ok();
        self.await_legacy_writable(false);
    }

    pub fn await_legacy_writable(&self, is_writable: bool) {
        let policies = self.kind(Kind::LegacyPolicy).dry_run();
        let edit = json!({"spec": {"default": {"budget": {"count": 2}}}});
        eventually("the webhook has seen the operator", || {
            policies.merge(PROBE, &edit).is_ok() == is_writable
        });
    }

    /// Stores what an earlier webhook admitted, by retrying `write` while ours is not registered.
    pub fn before_the_webhook(&self, write: impl FnMut() -> bool) {
        let configurations =
            self.resource("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration");
        let registered = configurations.get(chart::WEBHOOK)["webhooks"].take();
        configurations.merge(chart::WEBHOOK, &json!({"webhooks": []})).ok();
        eventually("the write is admitted", write);
        configurations.merge(chart::WEBHOOK, &json!({"webhooks": registered})).ok();
        self.await_legacy_writable(false);
    }

    /// Spares the next reconciler the wait for a killed one's Lease.
    pub fn drop_lease(&self) {
        let _ = self
            .resource("coordination.k8s.io/v1", "Lease")
            .namespace(chart::NAMESPACE)
            .delete(chart::RECONCILER);
    }

    pub fn reconcile(&self) -> Process {
        self.reconcile_with(&[])
    }

    pub fn reconcile_with(&self, args: &[&str]) -> Process {
        self.drop_lease();
        self.stage.installation.reconciler().args(args).spawn()
    }

    /// Starts a reconciler, and waits until every Skyhook has a released NodeWright.
    pub fn migrate(&self) -> Process {
        let reconciler = self.reconcile();
        self.await_released(&self.skyhooks().names());
        reconciler
    }

    #[track_caller]
    pub fn await_released(&self, names: &[impl AsRef<str>]) {
        eventually("the NodeWrights are released", || {
            let targets = self.nodewrights().list();
            let is_released =
                |it: &Value| annotation(it, PARKED).is_none() && annotation(it, LEGACY_MIGRATED_AT).is_some();
            names.iter().all(|wanted| targets.iter().any(|it| name(it) == wanted.as_ref() && is_released(it)))
        });
    }

    pub fn is_parked(&self, target: &str) -> bool {
        self.nodewrights().find(target).is_some_and(|target| annotation(&target, PARKED).is_some())
    }

    /// Waits for an event and returns its message. Events on states follow the writes of their pass.
    #[track_caller]
    pub fn told(&self, object: &str, reason: &str) -> String {
        let events = self
            .events()
            .parameter("fieldSelector", &format!("involvedObject.name={object},reason={reason}"));
        eventually(&format!("an event {reason} on {object}"), || {
            events.list().pop().map(|it| it["message"].as_str().unwrap().to_owned())
        })
    }

    pub fn forget_events(&self) {
        self.events().namespace("default").delete_all().ok();
    }

    /// Runs the `kubectl` command that a message offers as its way out.
    #[track_caller]
    pub fn follow(&self, message: &str) {
        let command = message.split_once("kubectl ").unwrap().1;
        let command = command.split_once(". ").map_or(command.trim_end_matches('.'), |(command, _)| command);
        self.kubectl(&command.split(' ').collect::<Vec<_>>()).run().ok();
    }

    /// The version of every object that the migration may write.
    pub fn versions(&self) -> Vec<String> {
        let resources = Kind::ALL.map(|kind| self.kind(kind)).into_iter().chain([
            self.nodes(),
            self.config_maps("skyhook"),
            self.pods("skyhook"),
        ]);
        resources
            .flat_map(|it| it.list())
            .map(|it| format!("{} {}", name(&it), it["metadata"]["resourceVersion"]))
            .collect()
    }

    /// An operator that started now would find done all that the old one had done.
    #[track_caller]
    pub fn assert_nothing_would_run_again(&self) {
        let (sources, targets, nodes) =
            (self.skyhooks().list(), self.nodewrights().list(), self.nodes().list());
        for target in targets.iter().filter(|target| annotation(target, PARKED).is_none()) {
            if let Some(source) = sources.iter().find(|source| name(source) == name(target)) {
                assert_eq!(
                    done(Group::Current, target, &nodes),
                    done(Group::Legacy, source, &nodes),
                    "{}",
                    name(target)
                );
            }
        }
    }
}

pub fn annotate(objects: &Resource, name: &str, annotations: &Value) -> Reply {
    objects.merge(name, &json!({"metadata": {"annotations": annotations}}))
}

#[track_caller]
pub fn assert_denied(reply: Reply, code: &str, path: &str) {
    let message = reply.refused();
    assert!(message.contains(&format!("[{code}]")) && message.contains(path), "{message}");
}
