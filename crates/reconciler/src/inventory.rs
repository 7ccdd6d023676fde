//! The controller of the GPU inventory.

mod by_node;
mod metrics;
mod prober;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use gatewright_gpu::clique::plugin::Location;
use gatewright_gpu::clique::{Membership, Reading};
use gatewright_gpu::features::{Discovery, NODE_FEATURE, NodeFeature, PciList};
use gatewright_gpu::plan::{self, Observed};
use gatewright_gpu::prerequisites::{self, Missing, RULE, RULE_NAME, Rule, RuleState};
use gatewright_gpu::resources::{DEVICE, Device, NODE_STATE, NodeState};
use gatewright_gpu::{CliqueSource, Metadata, Node};
use gatewright_k8s::{ObjectRef, Plan, Resource};
use gatewright_runtime::cache::{Cache, Changes, Key, Objects, Presence, Watch};
use gatewright_runtime::{Source, custom_resource};
use gatewright_settings::Settings;
use jiff::Timestamp;
use prometheus_client::registry::Registry;
use serde::Deserialize;

use crate::{Context, Controller, controller};
use by_node::ByNode;
use metrics::Metrics;
use prober::Prober;

const STALE_RETRY: Duration = Duration::from_secs(1);

/// Every object of a kind.
pub fn source(resource: Resource) -> Source {
    let (group, version) = resource.group_and_version();
    Source::new(custom_resource(group, version, resource.kind, resource.plural))
}

/// An object of which only the metadata is read.
#[derive(Deserialize)]
pub struct MetadataOnly {
    pub metadata: Metadata,
}

pub fn start(
    context: Context,
    plugin: Location,
    registry: &mut Registry,
) -> impl Future<Output = ()> + Send + use<> {
    let metrics = Metrics::register(registry);
    async move {
        let inventory = Inventory::watch(&context, plugin, metrics).await;
        controller::run(context, inventory).await;
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Work {
    Prerequisites,
    Node(String),
}

impl fmt::Display for Work {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Prerequisites => out.write_str("prerequisites"),
            Self::Node(name) => write!(out, "node {name}"),
        }
    }
}

/// A cache with its news.
struct Followed<S> {
    cache: Cache<S>,
    changes: Changes,
}

impl<S> Followed<S> {
    async fn synced(watch: &Watch<S>) -> Self {
        let cache = watch.synced().await;
        Self { changes: cache.changes(), cache }
    }

    fn is_served(&self) -> bool {
        self.cache.presence() == Presence::Served
    }
}

/// A watch that the inventory does not wait for, since it can do most of its work without.
struct Optional<S> {
    watch: Watch<S>,
    followed: Option<Followed<S>>,
}

impl<S> Optional<S> {
    fn new(watch: Watch<S>) -> Self {
        Self { watch, followed: None }
    }

    async fn changed(&mut self) {
        if self.followed.is_none() {
            self.followed = Some(Followed::synced(&self.watch).await);
        }
        if let Some(followed) = &mut self.followed {
            followed.changes.next().await;
        }
    }
}

struct Inventory {
    settings: Arc<Settings>,
    nodes: Followed<Objects<Node>>,
    pci_lists: Followed<Objects<PciList>>,
    devices: Followed<ByNode<Device>>,
    states: Followed<Objects<NodeState>>,
    rule: Optional<Objects<Rule>>,
    prober: Option<Prober>,
    metrics: Metrics,
    /// What was missing when all nodes were last queued.
    missing: Option<Vec<Missing>>,
}

impl Inventory {
    async fn watch(context: &Context, plugin: Location, metrics: Metrics) -> Self {
        let (client, settings) = (&context.client, &context.settings.inventory);
        let (managed, trusted) = (settings.managed_nodes.clone(), settings.node_feature_namespaces.clone());
        let nodes = Watch::start(
            client,
            "gpu-nodes",
            source(Resource::NODE).metadata_only(),
            move |node: MetadataOnly| Some(Node::new(node.metadata, &managed)),
        );
        // A real NodeFeature can reach 100 kB.
        let pci_lists = Watch::start(
            client,
            "nodefeatures",
            source(NODE_FEATURE).page_size(100),
            move |feature: NodeFeature| feature.into_pci_list(&trusted),
        );
        let devices = ByNode::watch(client, "gpudevices", source(DEVICE), Device::node);
        let states = Watch::start(client, "gpunodestates", source(NODE_STATE), Some);
        let rule = Watch::start(client, "nodefeaturerules", source(RULE).named(RULE_NAME), Some);
        let execs = settings.clique_source == CliqueSource::Exec;
        Self {
            settings: Arc::clone(&context.settings),
            nodes: Followed::synced(&nodes).await,
            pci_lists: Followed::synced(&pci_lists).await,
            devices: Followed::synced(&devices).await,
            states: Followed::synced(&states).await,
            rule: Optional::new(rule),
            // The API server counts an exec as a write.
            prober: (execs && !context.writer.is_dry_run)
                .then(|| Prober::watch(client, plugin, settings.resync())),
            metrics,
            missing: None,
        }
    }

    fn has_crds(&self) -> bool {
        self.devices.is_served() && self.states.is_served()
    }

    fn is_current(&self) -> bool {
        self.nodes.cache.is_current()
            && self.pci_lists.cache.is_current()
            && self.devices.cache.is_current()
            && self.states.cache.is_current()
    }

    fn find_missing(&self) -> Vec<Missing> {
        let is_missing = |what: &Missing| match what {
            Missing::Nfd => !self.pci_lists.is_served(),
            Missing::Crds => !self.has_crds(),
        };
        Missing::ALL.into_iter().filter(is_missing).collect()
    }

    fn plan_prerequisites(&self) -> Plan {
        let missing = self.find_missing();
        self.metrics.show_missing(&missing);
        let rules = self.rule.followed.as_ref().filter(|rules| rules.is_served());
        let rule = rules.map(|rules| rules.cache.named(RULE_NAME));
        let state = match &rule {
            None => RuleState::OutOfReach,
            Some(None) => RuleState::Absent,
            Some(Some(rule)) => RuleState::Present(rule),
        };
        prerequisites::plan(&missing, state)
    }

    fn plan_node(&mut self, name: &str) -> Plan {
        let Some(node) = self.nodes.cache.named(name) else {
            // The garbage collector takes the node's objects.
            self.metrics.show_node(name, None);
            self.prober.iter_mut().for_each(|prober| prober.forget(name));
            return Plan::default();
        };
        let settings = &self.settings.inventory;
        let (clique, next_probe): (Reading, _) = match (settings.clique_source, &mut self.prober) {
            (CliqueSource::Label, _) => (node.labelled_clique.clone().into(), None),
            (CliqueSource::Exec, Some(prober)) => prober.read(name),
            (CliqueSource::Exec, None) => (Membership::Unknown.into(), None),
            (CliqueSource::None, _) => (Membership::NoClique.into(), None),
        };
        let (mut plan, summary) = if self.has_crds() {
            let list_in = |namespace| self.pci_lists.cache.get(&Key::namespaced(namespace, name));
            let pci_lists: Vec<Arc<PciList>> =
                settings.node_feature_namespaces.iter().filter_map(list_in).collect();
            let found = Discovery::of(pci_lists.iter().map(Arc::as_ref));
            let (devices, state) = (self.devices.cache.read().on(name), self.states.cache.named(name));
            let observed = Observed {
                node: &node,
                discovery: if self.pci_lists.is_served() { found } else { Discovery::NfdMissing },
                devices: &devices.iter().map(Arc::as_ref).collect::<Vec<_>>(),
                state: state.as_deref(),
                clique: &clique,
            };
            plan::node(&observed, settings, Timestamp::now())
        } else {
            (plan::clique_only(&node, &clique), None)
        };
        self.metrics.show_node(name, summary);
        plan.revisit = plan.revisit.into_iter().chain(next_probe).min();
        plan
    }
}

/// What a change calls for.
enum News {
    Nodes(Vec<String>),
    AllNodes,
    Rule,
}

impl News {
    /// Nodes, their NodeFeatures and their states have the same name.
    fn named(keys: impl IntoIterator<Item = Key>) -> Self {
        Self::Nodes(keys.into_iter().map(|key| key.name).collect())
    }
}

impl Controller for Inventory {
    type Key = Work;
    const NAME: &'static str = "inventory";

    async fn changed(&mut self) -> Vec<Work> {
        let probed = async {
            match &mut self.prober {
                Some(prober) => prober.changed().await,
                None => std::future::pending().await,
            }
        };
        let news = tokio::select! {
            keys = self.nodes.changes.next() => News::named(keys),
            keys = self.pci_lists.changes.next() => News::named(keys),
            keys = self.states.changes.next() => News::named(keys),
            _ = self.devices.changes.next() => News::Nodes(self.devices.cache.read().take_touched()),
            () = self.rule.changed() => News::Rule,
            news = probed => news,
        };
        let missing = self.find_missing();
        let is_new_ground = self.missing.replace(missing.clone()) != Some(missing);
        let mut work = match news {
            News::Nodes(ref names) => names.iter().cloned().map(Work::Node).collect(),
            News::AllNodes | News::Rule => vec![Work::Prerequisites],
        };
        if is_new_ground || matches!(news, News::AllNodes) {
            work.push(Work::Prerequisites);
            work.extend(self.nodes.cache.read().keys().map(|key| Work::Node(key.name.clone())));
        }
        work
    }

    fn plan(&mut self, work: &Work) -> impl Future<Output = anyhow::Result<Plan>> {
        std::future::ready(Ok(match work {
            Work::Prerequisites => self.plan_prerequisites(),
            Work::Node(name) if self.is_current() => self.plan_node(name),
            // An old PCI list beside a newer record would look like a change, and withdraw approvals.
            Work::Node(_) => Plan { revisit: Some(STALE_RETRY), ..Plan::default() },
        }))
    }

    fn cached_version(&self, ObjectRef { resource, name, .. }: &ObjectRef) -> Option<String> {
        let version = |metadata: &Metadata| Some(metadata.resource_version.clone());
        match *resource {
            Resource::NODE => version(&self.nodes.cache.named(name)?.metadata),
            DEVICE => version(&self.devices.cache.read().named(name)?.metadata),
            NODE_STATE => version(&self.states.cache.named(name)?.metadata),
            RULE => version(&self.rule.followed.as_ref()?.cache.named(name)?.metadata),
            _ => None,
        }
    }
}
