//! Keeps the index of node labels in step with the cluster.

use std::collections::BTreeMap;

use gatewright_policy::Nodes;
use gatewright_runtime::Source;
use gatewright_runtime::cache::{Key, Store, Watch};
use k8s_openapi::api::core::v1::Node;
use kube::Client;
use serde::Deserialize;

#[derive(Default)]
pub struct NodeIndex {
    pub nodes: Nodes,
}

#[derive(Deserialize)]
struct Labelled {
    metadata: Metadata,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(default)]
    labels: BTreeMap<String, String>,
}

impl NodeIndex {
    pub fn watch(client: &Client) -> Watch<Self> {
        Watch::start_into(client, "nodes", Source::of::<Node>().metadata_only(), Self::default(), |json| {
            serde_json::from_str(json).map(|node: Labelled| Some(node.metadata.labels))
        })
    }
}

/// Nothing listens for changes of this cache, so none are worked out.
impl Store for NodeIndex {
    type Item = BTreeMap<String, String>;

    fn put(&mut self, key: &Key, labels: Self::Item) -> bool {
        self.nodes.insert(&key.name, labels);
        true
    }

    fn remove(&mut self, key: &Key) -> bool {
        self.nodes.remove(&key.name);
        true
    }
}
