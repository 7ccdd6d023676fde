//! The controller of the GPU inventory.

mod by_node;
mod metrics;
mod prober;

use std::sync::Arc;
use std::time::Duration;

use by_node::ByNode;
use derive_more::Display;
use gatewright_cluster::Source;
use gatewright_cluster::cache::{Cache, Caches, Unreadable};
use gatewright_gpu::clique::plugin::Location;
use gatewright_gpu::clique::{Membership, Reading};
use gatewright_gpu::features::{Discovery, NODE_FEATURE, NodeFeature, PciList};
use gatewright_gpu::plan::{self, Observed};
use gatewright_gpu::prerequisites::{self, Missing, RULE, RULE_NAME, Rule, RuleState};
use gatewright_gpu::resources::{DEVICE, Device, NODE_STATE, NodeState};
use gatewright_gpu::{CliqueSource, GpuNode};
use gatewright_k8s::{Objects, PartialObjectMetadata, Plan, Resource};
use gatewright_settings::Settings;
use jiff::Timestamp;
use metrics::Metrics;
use prober::{DAEMON_SET, Prober};
use prometheus_client::registry::Registry;

use crate::{Context, Controller, controller};

const STALE_RETRY: Duration = Duration::from_secs(1);

pub fn start(
    context: Context,
    plugin: Location,
    registry: &mut Registry,
) -> impl Future<Output = ()> + Send + use<> {
    let metrics = Metrics::register(registry);
    async move {
        let inventory = Inventory::watch(&context, plugin, metrics).await;
        controller::run(context, inventory.caches.clone(), inventory).await;
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Display)]
enum Work {
    #[display("prerequisites")]
    Prerequisites,
    #[display("node {_0}")]
    Node(String),
}

struct Inventory {
    settings: Arc<Settings>,
    caches: Caches,
    /// Without the rule and the prober's, which most of the work does not need.
    required: Caches,
    nodes: Cache<Objects<GpuNode>>,
    pci_lists: Cache<Objects<PciList>>,
    devices: Cache<ByNode<Device>>,
    states: Cache<Objects<NodeState>>,
    rule: Cache<Objects<Rule>>,
    prober: Option<Prober>,
    metrics: Metrics,
    /// When all work was last queued: what was missing, whether the rule's kind was served, and whether
    /// the prober had synced.
    available: Option<(Vec<Missing>, bool, bool)>,
}

impl Inventory {
    /// Returns once the required caches have synced.
    async fn watch(context: &Context, plugin: Location, metrics: Metrics) -> Self {
        let (client, settings) = (&context.client, &context.settings.inventory);
        let (managed, trusted) = (settings.managed_nodes.clone(), settings.node_feature_namespaces.clone());
        let node = move |node: PartialObjectMetadata| Some(GpuNode::new(node.metadata, &managed));
        let pci_list = move |feature: NodeFeature| feature.into_pci_list(&trusted);
        // The API server counts an exec as a write.
        let execs = settings.clique_source == CliqueSource::Exec && !context.writer.is_dry_run;
        let mut caches = Caches::new(client);
        let inventory = Self {
            nodes: caches.watch("gpu-nodes", Source::new(Resource::NODE).metadata_only(), node),
            // A real NodeFeature can reach 100 kB.
            pci_lists: caches.watch("nodefeatures", Source::new(NODE_FEATURE).page_size(100), pci_list),
            devices: ByNode::watch(&mut caches, "gpudevices", Source::new(DEVICE), Device::node),
            states: caches.watch("gpunodestates", Source::new(NODE_STATE), Some),
            required: caches.clone(),
            rule: caches.watch("nodefeaturerules", Source::new(RULE).named(RULE_NAME), Some),
            prober: execs.then(|| Prober::watch(client, &mut caches, plugin, settings.resync())),
            caches,
            settings: Arc::clone(&context.settings),
            metrics,
            available: None,
        };
        inventory.required.synced().await;
        inventory
    }

    fn has_crds(&self) -> bool {
        self.devices.is_served() && self.states.is_served()
    }

    fn find_missing(&self) -> Vec<Missing> {
        let is_missing = |what: &Missing| match what {
            Missing::Nfd => !self.pci_lists.is_served(),
            Missing::Crds => !self.has_crds(),
        };
        Missing::ALL.into_iter().filter(is_missing).collect()
    }

    fn plan_prerequisites(&self) -> Result<Plan, Unreadable> {
        let missing = self.find_missing();
        self.metrics.show_missing(&missing);
        let is_served = self.rule.is_served();
        let rule = self.rule.get(&RULE.named(RULE_NAME))?;
        let state = rule.as_deref().map_or(RuleState::Absent, RuleState::Present);
        Ok(prerequisites::plan(&missing, if is_served { state } else { RuleState::Unavailable }))
    }

    fn plan_node(&mut self, name: &str) -> Result<(Plan, Option<plan::Summary>), Unreadable> {
        let Some(node) = self.nodes.get(&Resource::NODE.named(name))? else {
            // The garbage collector takes the node's objects.
            self.prober.iter_mut().for_each(|prober| prober.forget(name));
            return Ok((Plan::default(), None));
        };
        let settings = &self.settings.inventory;
        let (clique, next_probe): (Reading, _) = match (settings.clique_source, &mut self.prober) {
            (CliqueSource::Label, _) => (node.labelled_clique.clone().into(), None),
            (CliqueSource::Exec, Some(prober)) => prober.read(name),
            (CliqueSource::Exec, None) => (Membership::Unknown.into(), None),
            (CliqueSource::None, _) => (Membership::NoClique.into(), None),
        };
        let (mut plan, summary) = if self.has_crds() {
            let list_in = |namespace| self.pci_lists.get(&NODE_FEATURE.within(namespace, name)).transpose();
            let lists: Vec<_> =
                settings.node_feature_namespaces.iter().filter_map(list_in).collect::<Result<_, _>>()?;
            let found = Discovery::of(lists.iter().map(Arc::as_ref));
            let devices = self.devices.read().on(name);
            self.devices.require_readable(|device| Device::is_named_after(&device.name, name))?;
            let state = self.states.get(&NODE_STATE.named(name))?;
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
        plan.requeue_after = plan.requeue_after.into_iter().chain(next_probe).min();
        Ok((plan, summary))
    }
}

impl Controller for Inventory {
    type Key = Work;
    const NAME: &'static str = "inventory";

    async fn changed(&mut self) -> Vec<Work> {
        let keys = tokio::select! {
            keys = self.caches.changed() => keys,
            Some(node) = async { self.prober.as_mut()?.finished().await } => return vec![Work::Node(node)],
        };
        let mut nodes = self.devices.read().take_touched();
        nodes.extend(self.prober.iter().flat_map(Prober::take_touched));
        let has_prober = self.prober.as_ref().is_some_and(Prober::is_synced);
        let available = (self.find_missing(), self.rule.is_served(), has_prober);
        let concerns_all = self.available.replace(available.clone()) != Some(available)
            || keys.iter().any(|key| matches!(key.resource, RULE | DAEMON_SET));
        if concerns_all {
            nodes.extend(self.nodes.read().keys().map(|key| key.name.clone()));
        }
        // A node's NodeFeatures and its GPUNodeState have its name.
        let named =
            keys.into_iter().filter(|key| matches!(key.resource, Resource::NODE | NODE_FEATURE | NODE_STATE));
        nodes.extend(named.map(|key| key.name));
        concerns_all
            .then_some(Work::Prerequisites)
            .into_iter()
            .chain(nodes.into_iter().map(Work::Node))
            .collect()
    }

    fn plan(&mut self, work: &Work) -> impl Future<Output = anyhow::Result<Plan>> {
        let plan = match work {
            Work::Prerequisites => self.plan_prerequisites(),
            Work::Node(name) if self.required.is_current() => {
                let planned = self.plan_node(name);
                self.metrics.show_node(name, planned.as_ref().ok().and_then(|(_, summary)| *summary));
                planned.map(|(plan, _)| plan)
            }
            // An old PCI list beside a newer record would look like a change, and withdraw approvals.
            Work::Node(_) => Ok(Plan { requeue_after: Some(STALE_RETRY), ..Plan::default() }),
        };
        std::future::ready(plan.map_err(Into::into))
    }
}
