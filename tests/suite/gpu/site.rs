//! A cluster with the chart and the inventory, and what the tests ask of it.

use std::ops::Deref;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use gatewright_gpu::keys;
use gatewright_testkit::gpus::{self, INVENTORY_API, NFD_API};
use gatewright_testkit::{Cluster, Installation, Process, Resource, chart, eventually};
use serde_json::{Value, json};

pub const CLIQUE: &str = "7b3e91c4-52d8-4f06-a1c7-3e9d40b8f215.32766";
pub const LEASE: &str = "gatewright-reconciler";

pub struct Site {
    pub chart: Installation,
}

impl Deref for Site {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        self.chart.cluster()
    }
}

/// The shared cluster, for one test at a time, with no nodes and no reconciler.
pub fn shared() -> MutexGuard<'static, Site> {
    static SITE: LazyLock<Mutex<Site>> = LazyLock::new(|| {
        let site = Site::without_nfd(&json!({"placement": {"enabled": true}}));
        site.apply_crds(&gpus::nfd_crds());
        site.start_controllers(&["garbagecollector"]);
        Mutex::new(site)
    });
    let site = SITE.lock().unwrap_or_else(PoisonError::into_inner);
    let rules = site.resource(NFD_API, "NodeFeatureRule");
    let events = site.events().namespace("default");
    for kind in [site.devices(), site.states(), site.nodes(), site.features(), site.leases(), rules, events] {
        kind.delete_all().ok();
    }
    site
}

impl Site {
    /// A cluster of its own, with `values` beside the inventory's switch.
    pub fn without_nfd(values: &Value) -> Self {
        let cluster = Cluster::start();
        cluster.create_namespace(gpus::NAMESPACE);
        let mut all = json!({"inventory": {"enabled": true}});
        json_patch::merge(&mut all, values);
        if let Some(namespace) =
            values["reconciler"]["extraArgs"][0].as_str().and_then(|set| set.split('=').nth(1))
        {
            cluster.create_namespace(namespace);
        }
        Self { chart: Installation::new(&cluster, &all) }
    }

    /// Starts a reconciler with these inventory settings.
    pub fn reconcile(&self, inventory: &Value) -> Process {
        self.chart.reconciler_with(&json!({"inventory": inventory})).spawn()
    }

    pub fn devices(&self) -> Resource {
        self.resource(INVENTORY_API, "GPUDevice")
    }

    pub fn states(&self) -> Resource {
        self.resource(INVENTORY_API, "GPUNodeState")
    }

    pub fn features(&self) -> Resource {
        self.resource(NFD_API, "NodeFeature").namespace(gpus::NAMESPACE)
    }

    pub fn leases(&self) -> Resource {
        self.resource("coordination.k8s.io/v1", "Lease").namespace(chart::NAMESPACE)
    }

    pub fn add_node(&self, name: &str, devices: &[&str]) {
        self.set_gpus(name, devices);
        self.create(&gpus::node(name, devices.len())).ok();
    }

    pub fn set_gpus(&self, node: &str, devices: &[&str]) {
        self.apply(&gpus::node_feature(node, devices)).ok();
    }

    pub fn label(&self, node: &str, key: &str, value: Option<&str>) {
        self.nodes().merge(node, &json!({"metadata": {"labels": {key: value}}})).ok();
    }

    pub fn devices_on(&self, node: &str) -> Vec<Value> {
        self.devices().parameter("fieldSelector", &format!("status.nodeName={node}")).list()
    }

    /// The state's count is written last, so the devices are complete once it is right.
    #[track_caller]
    pub fn wait_for_devices(&self, node: &str, count: usize) -> Vec<Value> {
        eventually(&format!("{node} has {count} devices"), || {
            let state = self.states().find(node).unwrap_or_default();
            let devices = self.devices_on(node);
            if state["status"]["gpuCount"] == count && devices.len() == count {
                Ok(devices)
            } else {
                Err(state)
            }
        })
    }

    pub fn condition(&self, node: &str, kind: &str) -> Option<Value> {
        let state = self.states().find(node)?;
        state["status"]["conditions"].as_array()?.iter().find(|condition| condition["type"] == kind).cloned()
    }

    #[track_caller]
    pub fn wait_for_condition(&self, node: &str, kind: &str, reason: &str) -> Value {
        eventually(&format!("{kind} of {node} is {reason}"), || {
            let condition = self.condition(node, kind).unwrap_or_default();
            if condition["reason"] == reason { Ok(condition) } else { Err(condition) }
        })
    }

    #[track_caller]
    pub fn wait_for_approval(&self, node: &str, is_approved: bool) {
        eventually(&format!("{node} is approved: {is_approved}"), || {
            self.nodes().get(node)["metadata"]["labels"][keys::APPROVED]
                == json!(is_approved.then_some("true"))
        });
    }

    pub fn clique(&self, node: &str) -> Option<String> {
        self.nodes().get(node)["metadata"]["annotations"][keys::CLIQUE].as_str().map(str::to_owned)
    }

    #[track_caller]
    pub fn wait_for_clique(&self, node: &str, clique: Option<&str>) {
        eventually(&format!("the clique of {node} is {clique:?}"), || self.clique(node).as_deref() == clique);
    }

    pub fn events_of(&self, name: &str, reason: &str) -> Vec<Value> {
        self.events()
            .parameter("fieldSelector", &format!("involvedObject.name={name},reason={reason}"))
            .list()
    }

    /// An event whose message contains `text`.
    #[track_caller]
    pub fn wait_for_event(&self, name: &str, reason: &str, text: &str) -> Value {
        eventually(&format!("{name} has the event {reason}: {text}"), || {
            let events = self.events_of(name, reason);
            events
                .iter()
                .find(|event| event["message"].as_str().unwrap().contains(text))
                .cloned()
                .ok_or(events)
        })
    }
}

/// The sum of the series that start with `prefix`.
pub fn count(process: &Process, prefix: &str) -> Option<u64> {
    process.metric(prefix).map(|sum| sum.to_string().parse().unwrap())
}

#[track_caller]
pub fn wait_for_count(process: &Process, prefix: &str, expected: Option<u64>) {
    eventually(&format!("{prefix} is {expected:?}"), || count(process, prefix) == expected);
}

/// Waits for that many more plans, which a resync period or a change must bring.
#[track_caller]
pub fn wait_for_plans(process: &Process, more: u64) {
    let plans = || count(process, r#"gatewright_plans_total{controller="inventory"}"#).unwrap_or(0);
    let before = plans();
    eventually("more plans are made", || plans() >= before + more);
}
