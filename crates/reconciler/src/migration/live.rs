//! Reading the cluster past every cache.

use std::collections::BTreeMap;
use std::sync::Arc;

use gatewright_api::Kind;
use gatewright_migration::keys::{NAME_LABEL, NODE_META_LABEL};
use gatewright_migration::{
    Dependent, DetectedOperator, Metadata, Node, Object, OperatorSettings, Snapshot, Workload,
};
use gatewright_runtime::{Presence, ReadError, Source};
use k8s_openapi::api::core::v1 as core;
use kube::Client;
use serde::de::DeserializeOwned;

use super::operator_watch;

pub(super) fn nodes() -> Source {
    Source::of::<core::Node>()
}

pub(super) fn package_pods() -> Source {
    Source::of::<core::Pod>().labels(NAME_LABEL)
}

pub(super) fn config_maps() -> [Source; 2] {
    [NAME_LABEL, NODE_META_LABEL].map(|label| Source::of::<core::ConfigMap>().labels(label).metadata_only())
}

/// Everything that the migration looks at. It takes only the right to list.
pub async fn read_cluster(client: &Client, settings: &OperatorSettings) -> anyhow::Result<Snapshot> {
    let mut cluster = Snapshot::default();
    read_objects(client, settings, &mut cluster).await?;
    read_nodes_and_config_maps(client, &mut cluster).await?;
    Ok(cluster)
}

/// The operator comes first: once it is seen to be gone, what is read next is the last that it wrote.
pub(super) async fn read_objects(
    client: &Client,
    settings: &OperatorSettings,
    cluster: &mut Snapshot,
) -> anyhow::Result<()> {
    cluster.operator =
        find_operator(client, settings).await.unwrap_or_else(|error| Some(DetectedOperator::failed(error)));
    cluster.pods =
        refresh(client, &[package_pods()], &cluster.pods, dependent_key).await?.unwrap_or_default();
    for kind in Kind::ALL {
        let known = cluster.objects.remove(&kind).unwrap_or_default();
        let objects =
            refresh(client, &[Source::kind(kind)], &known, |it: &Object| name_key(&it.metadata)).await?;
        cluster.objects.extend(objects.map(|objects| (kind, objects)));
    }
    Ok(())
}

pub(super) async fn read_nodes_and_config_maps(
    client: &Client,
    cluster: &mut Snapshot,
) -> anyhow::Result<()> {
    cluster.nodes = refresh(client, &[nodes()], &cluster.nodes, |it: &Node| name_key(&it.metadata))
        .await?
        .unwrap_or_default();
    cluster.config_maps =
        refresh(client, &config_maps(), &cluster.config_maps, dependent_key).await?.unwrap_or_default();
    Ok(())
}

pub async fn find_operator(
    client: &Client,
    settings: &OperatorSettings,
) -> Result<Option<DetectedOperator>, ReadError> {
    let mut all_detected = Vec::new();
    for source in operator_watch::sources() {
        let workloads = source.list::<Workload>(client).await?;
        all_detected.extend(
            workloads.iter().flatten().filter_map(|workload| DetectedOperator::of(workload, settings)),
        );
    }
    Ok(all_detected.into_iter().min())
}

fn name_key(metadata: &Metadata) -> String {
    metadata.name.clone()
}

pub(super) fn dependent_key(dependent: &Dependent) -> (String, String) {
    (dependent.metadata.namespace.clone(), dependent.metadata.name.clone())
}

/// `None` if the kind is not served. An object that has not changed shares the known copy, so that
/// memory does not double.
async fn refresh<K: Ord, T: DeserializeOwned + PartialEq>(
    client: &Client,
    sources: &[Source],
    known: &BTreeMap<K, Arc<T>>,
    key_of: impl Fn(&T) -> K,
) -> anyhow::Result<Option<BTreeMap<K, Arc<T>>>> {
    let mut objects = BTreeMap::new();
    for source in sources {
        let mut is_readable = true;
        let keep = |json: &str| match serde_json::from_str(json) {
            Ok(object) => {
                let key = key_of(&object);
                let shared = known.get(&key).filter(|known| ***known == object).cloned();
                objects.insert(key, shared.unwrap_or_else(|| Arc::new(object)));
            }
            Err(_) => is_readable = false,
        };
        if source.for_each(client, keep).await? == Presence::Absent {
            return Ok(None);
        }
        // Leaving it out would make it look deleted.
        anyhow::ensure!(is_readable, "one of the {source} cannot be decoded");
    }
    Ok(Some(objects))
}
