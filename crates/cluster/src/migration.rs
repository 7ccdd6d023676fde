//! Reading the migration's [`Snapshot`]: from watch caches, or live.

use std::sync::Arc;

use futures::FutureExt;
use gatewright_api::{Group, Kind, Mode, OperatorSettings, node_keys};
use gatewright_k8s::{Node, ObjectRef, Objects, Resource};
use gatewright_migration::{Dependent, Object, Snapshot, trim_node};
use kube::Client;
use serde::de::DeserializeOwned;

use crate::cache::{Cache, Caches, Identity, Store, Unreadable};
use crate::{OperatorWatch, ReadError, Source, find_operator};

fn labelled(resource: Resource, key: &str) -> Source {
    Source::new(resource).labels(Group::Legacy.key(key))
}

fn config_maps() -> [Source; 2] {
    [node_keys::NAME, node_keys::NODE_META].map(|key| labelled(Resource::CONFIG_MAP, key).metadata_only())
}

/// Reads the operator, package pods and the four kinds again. The operator comes first: once it is seen
/// to be gone, what is read next is the last that it wrote.
pub async fn refresh_objects(
    client: &Client,
    settings: &OperatorSettings,
    snapshot: &mut Snapshot,
) -> Result<(), ReadError> {
    snapshot.operator = find_operator(client, settings).await;
    refresh(client, &[labelled(Resource::POD, node_keys::NAME)], &mut snapshot.pods, |pod| pod).await?;
    for kind in Kind::ALL {
        let objects = snapshot.objects.entry(kind).or_default();
        if !refresh(client, &[Source::new(kind.resource())], objects, |object| object).await? {
            snapshot.objects.remove(&kind);
        }
    }
    Ok(())
}

/// Reads the rest again, which is by far the larger part.
pub async fn refresh_nodes_and_config_maps(
    client: &Client,
    snapshot: &mut Snapshot,
) -> Result<(), ReadError> {
    refresh(client, &[Source::new(Resource::NODE)], &mut snapshot.nodes, trim_node).await?;
    refresh(client, &config_maps(), &mut snapshot.config_maps, |config_map| config_map).await.map(drop)
}

/// False if the resource is not served. An object that has not changed keeps its copy, which the cache
/// shares, so that memory does not double.
async fn refresh<T: DeserializeOwned + PartialEq>(
    client: &Client,
    sources: &[Source],
    objects: &mut Objects<T>,
    trim: fn(T) -> T,
) -> Result<bool, ReadError> {
    let (known, mut is_served, mut fault) = (std::mem::take(objects), true, None);
    for source in sources {
        let keep = |json: &str| match (Identity::of(json), source.decode(json).map(trim)) {
            (Ok(identity), Ok(object)) => {
                let key = identity.reference(source.resource);
                let shared = known.get(&key).filter(|known| ***known == object).cloned();
                objects.insert(key, shared.unwrap_or_else(|| Arc::new(object)));
            }
            // Leaving it out would make it look deleted.
            (_, Err(error)) => fault = Some(error),
            (Err(error), _) => fault = Some(source.undecodable(error)),
        };
        is_served &= source.for_each(client, keep).await?;
    }
    fault.map_or(Ok(is_served), Err)
}

/// Keeps each node's latest version for the next write. A kubelet's heartbeat wakes nothing.
#[derive(Default)]
struct Nodes(Objects<Node>);

impl Store for Nodes {
    type Item = Node;

    fn set(&mut self, key: &ObjectRef, node: Option<Node>) -> bool {
        let is_same =
            self.0.get(key).zip(node.as_ref()).is_some_and(|(known, node)| known.has_same_content(node));
        self.0.set(key, node) && !is_same
    }
}

/// The watches from which a [`Snapshot`] is taken.
pub struct SnapshotWatch {
    caches: Caches,
    operator: OperatorWatch,
    objects: [(Kind, Cache<Objects<Object>>); 4],
    nodes: Cache<Nodes>,
    config_maps: [Cache<Objects<Dependent>>; 2],
    pods: Cache<Objects<Dependent>>,
}

impl SnapshotWatch {
    /// Adds its watches to `caches`, and waits for their first lists.
    pub async fn start(client: &Client, caches: &mut Caches, settings: &OperatorSettings) -> Self {
        let [of_packages, of_nodes] = config_maps();
        let kinds = [
            (Kind::NodeWright, "migration-nodewrights"),
            (Kind::Skyhook, "migration-skyhooks"),
            (Kind::Policy, "migration-policies"),
            (Kind::LegacyPolicy, "migration-legacy-policies"),
        ];
        let node = |json: &str| serde_json::from_str(json).map(trim_node).map(Some);
        let watch = Self {
            operator: OperatorWatch::start(client, settings),
            objects: kinds.map(|(kind, name)| (kind, caches.watch(name, Source::new(kind.resource()), Some))),
            nodes: caches.watch_into("migration-nodes", Source::new(Resource::NODE), Nodes::default(), node),
            config_maps: [
                caches.watch("migration-package-configmaps", of_packages, Some),
                caches.watch("migration-node-configmaps", of_nodes, Some),
            ],
            pods: caches.watch("migration-pods", labelled(Resource::POD, node_keys::NAME), Some),
            caches: caches.clone(),
        };
        tokio::join!(watch.operator.synced(), caches.synced());
        watch
    }

    /// Waits until the next snapshot may differ. Cancelling the call loses nothing.
    pub async fn changed(&mut self) {
        tokio::select! {
            // The next snapshot shows the caches' changes too, so they need no plan of their own.
            () = self.operator.changed() => drop(self.caches.changed().now_or_never()),
            _ = self.caches.changed() => {}
        }
    }

    /// Which operator runs. It is known even while no snapshot can be taken.
    pub fn mode(&self) -> Mode {
        self.operator.current().mode
    }

    /// What the caches hold now.
    pub fn snapshot(&self) -> Result<Snapshot, Unreadable> {
        self.nodes.require_readable(|_| true)?;
        let nodes = self.nodes.read().0.clone();
        let served = self.objects.iter().filter(|(_, cache)| cache.is_served());
        Ok(Snapshot {
            operator: self.operator.detected(),
            objects: served.map(|(kind, cache)| Ok((*kind, cache.all()?))).collect::<Result<_, _>>()?,
            nodes,
            config_maps: self.config_maps[0].all()?.into_iter().chain(self.config_maps[1].all()?).collect(),
            pods: self.pods.all()?,
        })
    }
}
