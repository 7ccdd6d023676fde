//! The watches that wake the migration.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::select_all;
use gatewright_api::Kind;
use gatewright_k8s::{ObjectRef, Resource};
use gatewright_migration::{Dependent, Node, Object, OperatorSettings, Snapshot};
use gatewright_runtime::cache::{Cache, Changes, Key, Objects, Store, Watch};
use gatewright_runtime::{Presence, Source};
use kube::Client;

use super::{OperatorWatch, live};

/// Keeps each node's latest version for the next write, but takes a heartbeat for no news.
#[derive(Default)]
struct Nodes(Objects<Node>);

impl Store for Nodes {
    type Item = Node;

    fn put(&mut self, key: &Key, node: Node) -> bool {
        let node = Arc::new(node);
        self.0.insert(key.clone(), Arc::clone(&node)).is_none_or(|known| !known.looks_like(&node))
    }

    fn remove(&mut self, key: &Key) -> bool {
        self.0.remove(key).is_some()
    }
}

pub(super) struct Caches {
    operator: OperatorWatch,
    objects: Vec<(Kind, Cache<Objects<Object>>)>,
    nodes: Cache<Nodes>,
    config_maps: [Cache<Objects<Dependent>>; 2],
    pods: Cache<Objects<Dependent>>,
    changes: Vec<Changes>,
}

impl Caches {
    pub async fn start(client: &Client, settings: &OperatorSettings) -> Self {
        let operator = OperatorWatch::start(client, settings);
        let nodes = Watch::start_into(client, "migration-nodes", live::nodes(), Nodes::default(), |json| {
            serde_json::from_str(json).map(Some)
        });
        let pods = Watch::start(client, "migration-pods", live::package_pods(), Some);
        let [of_packages, of_nodes] = live::config_maps();
        let of_packages = Watch::start(client, "migration-package-configmaps", of_packages, Some);
        let of_nodes = Watch::start(client, "migration-node-configmaps", of_nodes, Some);
        let kinds = [
            (Kind::NodeWright, "migration-nodewrights"),
            (Kind::Skyhook, "migration-skyhooks"),
            (Kind::Policy, "migration-policies"),
            (Kind::LegacyPolicy, "migration-legacy-policies"),
        ];
        let mut objects = Vec::new();
        for (kind, watch) in
            kinds.map(|(kind, name)| (kind, Watch::start(client, name, Source::kind(kind), Some)))
        {
            objects.push((kind, watch.synced().await));
        }
        operator.synced().await;
        let (nodes, pods) = (nodes.synced().await, pods.synced().await);
        let config_maps = [of_packages.synced().await, of_nodes.synced().await];
        let mut changes = vec![nodes.changes(), pods.changes()];
        changes.extend(
            config_maps.iter().map(Cache::changes).chain(objects.iter().map(|(_, cache)| cache.changes())),
        );
        Self { operator, objects, nodes, config_maps, pods, changes }
    }

    /// Cancelling the call loses nothing.
    pub async fn changed(&mut self) {
        tokio::select! {
            () = self.operator.changed() => {}
            _ = select_all(self.changes.iter_mut().map(|changes| changes.next().boxed())) => {}
        }
        // The next snapshot shows all of it, so other news needs no plan of its own.
        for changes in &mut self.changes {
            changes.next().now_or_never();
        }
    }

    pub fn snapshot(&self) -> Snapshot {
        let dependents = |cache: &Cache<Objects<Dependent>>| -> Vec<_> {
            cache
                .read()
                .values()
                .map(|dependent| (live::dependent_key(dependent), Arc::clone(dependent)))
                .collect()
        };
        let served = self.objects.iter().filter(|(_, cache)| cache.presence() == Presence::Served);
        let nodes = by_name(&self.nodes.read().0);
        Snapshot {
            operator: self.operator.detected(),
            objects: served.map(|(kind, cache)| (*kind, by_name(&cache.read()))).collect(),
            nodes,
            config_maps: self.config_maps.iter().flat_map(dependents).collect(),
            pods: dependents(&self.pods).into_iter().collect(),
        }
    }

    pub fn version(&self, target: &ObjectRef) -> Option<String> {
        let key = Key::namespaced(&target.namespace, &target.name);
        let dependent =
            |cache: &Cache<Objects<Dependent>>| Some(cache.get(&key)?.metadata.resource_version.clone());
        match target.resource {
            Resource::NODE => Some(self.nodes.read().0.get(&key)?.metadata.resource_version.clone()),
            Resource::CONFIG_MAP => self.config_maps.iter().find_map(dependent),
            Resource::POD => dependent(&self.pods),
            other => {
                let (_, cache) = self
                    .objects
                    .iter()
                    .find(|(kind, _)| Some(*kind) == Kind::of(other.api_version, other.kind))?;
                Some(cache.get(&key)?.metadata.resource_version.clone())
            }
        }
    }
}

fn by_name<T>(objects: &Objects<T>) -> std::collections::BTreeMap<String, Arc<T>> {
    objects.iter().map(|(key, object)| (key.name.clone(), Arc::clone(object))).collect()
}
