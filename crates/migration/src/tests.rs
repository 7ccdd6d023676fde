//! The migration, simulated on a cluster that the old operator left.

mod copying;
mod ordering;
mod parking;

use std::sync::Arc;
use std::time::Duration;

use gatewright_api::{DetectedOperator, Group, Kind, Mode};
use gatewright_k8s::{Precondition, Resource, Step, Write};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Migration, Object, ObjectStatus, Options, Snapshot, State, plan, simulate};

const SETTLED: &str = include_str!("../../../tests/fixtures/legacy/settled.yaml");
const GPU_02: &str = "gpu-02.rack-b.example.com";

fn legacy(key: &str) -> String {
    Group::Legacy.key(key)
}

fn current(key: &str) -> String {
    Group::Current.key(key)
}

/// A node's state with one package complete at `stage`.
fn state(package: &str, version: &str, stage: &str) -> String {
    let entry = json!({"name": package, "version": version, "stage": stage, "state": "complete"});
    json!({format!("{package}|{version}"): entry}).to_string()
}

/// A simulated cluster, with the migration's settings.
#[derive(Clone)]
struct World {
    snapshot: Snapshot,
    delay: Duration,
    namespaces: Vec<String>,
}

impl World {
    fn settled() -> Self {
        fn decode<T: for<'de> Deserialize<'de>>(object: Value) -> Arc<T> {
            Arc::new(serde_json::from_value(object).unwrap())
        }
        let mut snapshot =
            Snapshot { objects: Kind::ALL.map(|kind| (kind, [].into())).into(), ..Snapshot::default() };
        for object in serde_saphyr::from_multiple::<Value>(SETTLED).unwrap() {
            let [api_version, kind, name] =
                [&object["apiVersion"], &object["kind"], &object["metadata"]["name"]]
                    .map(|it| it.as_str().unwrap().to_owned());
            if let Some(kind) = Kind::of(&api_version, &kind) {
                snapshot.objects.entry(kind).or_default().insert(kind.resource().named(name), decode(object));
            } else if kind == "Node" {
                snapshot.nodes.insert(
                    Resource::NODE.named(name),
                    Arc::new(crate::trim_node(serde_json::from_value(object).unwrap())),
                );
            } else if kind == "ConfigMap" {
                snapshot.config_maps.insert(Resource::CONFIG_MAP.within("skyhook", name), decode(object));
            }
        }
        Self { snapshot, delay: Duration::from_hours(24), namespaces: vec!["skyhook".into()] }
    }

    fn migrated() -> Self {
        let mut world = Self::settled();
        world.settle();
        world
    }

    fn options(&self) -> Options<'_> {
        let now = "2027-01-03T00:00:00Z".parse().unwrap();
        Options {
            now,
            cleanup_delay: self.delay,
            operator_namespaces: &self.namespaces,
            max_steps: usize::MAX,
        }
    }

    fn plan(&self) -> Migration {
        plan(&self.snapshot, self.options())
    }

    /// Makes every write, and checks that planning again yields nothing.
    fn settle(&mut self) -> Vec<Step> {
        let mut steps = Vec::new();
        self.snapshot = simulate(self.snapshot.clone(), self.options(), |step| steps.push(step));
        assert_eq!(self.plan().plan.steps, []);
        steps
    }

    /// `None` stops the operator.
    fn run(&mut self, operator: Option<Mode>) {
        self.snapshot.operator = operator.map(|mode| DetectedOperator { mode, evidence: String::new() });
        self.settle();
    }

    fn patch(&mut self, resource: Resource, name: &str, body: Value) {
        let namespace = if resource == Resource::CONFIG_MAP { "skyhook" } else { "" };
        self.snapshot.apply(&Write::patch(
            resource.within(namespace, name),
            Precondition::Version(String::new()),
            body,
        ));
    }

    fn edit(&mut self, kind: Kind, name: &str, body: Value) {
        self.patch(kind.resource(), name, body);
    }

    fn annotate(&mut self, resource: Resource, name: &str, key: &str, value: Option<&str>) {
        self.patch(resource, name, json!({"metadata": {"annotations": {key: value}}}));
    }

    /// Removes an object, and its ConfigMaps as the garbage collector would.
    fn remove(&mut self, kind: Kind, name: &str) {
        self.snapshot.objects.get_mut(&kind).unwrap().remove(&kind.resource().named(name));
        self.snapshot.config_maps.retain(|_, it| {
            !it.metadata.owner_references.iter().any(|owner| owner.kind == kind.name() && owner.name == name)
        });
    }

    fn on_node(&self, node: &str, key: &str) -> Option<&str> {
        let metadata = &self.snapshot.node(node).unwrap().metadata;
        metadata.annotation(key).or(metadata.labels.get(key).map(String::as_str))
    }

    fn target(&self, name: &str) -> &Object {
        self.snapshot.find(Kind::NodeWright, name).unwrap()
    }

    fn status(&self, name: &str) -> ObjectStatus {
        self.plan().statuses.into_iter().find(|status| status.name == name).unwrap()
    }

    fn state_of(&self, name: &str) -> State {
        self.status(name).state
    }
}
