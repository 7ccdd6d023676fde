//! Keeps what the rules read in step with the watches. Nothing waits for their changes.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use gatewright_api::Group;
use gatewright_cluster::cache::Store;
use gatewright_k8s::{ObjectRef, PartialObjectMetadata};
use gatewright_policy::Policies;
use gatewright_rollout::NodeIndex;

/// Reviews share the index, so a change during one copies it. Updates that change no label are skipped.
#[derive(Default)]
pub struct NodeLabels {
    pub index: Arc<NodeIndex>,
    hasher: RandomState,
    hashes: HashMap<String, u64>,
}

impl Store for NodeLabels {
    type Item = PartialObjectMetadata;

    fn set(&mut self, ObjectRef { name, .. }: &ObjectRef, node: Option<Self::Item>) -> bool {
        if let Some(labels) = node.map(|node| node.metadata.labels) {
            let hash = self.hasher.hash_one(&labels);
            if self.hashes.insert(name.clone(), hash) != Some(hash) {
                Arc::make_mut(&mut self.index).insert(name, labels);
            }
        } else {
            self.hashes.remove(name);
            Arc::make_mut(&mut self.index).remove(name);
        }
        false
    }
}

/// The policies of one group.
pub struct GroupPolicies(pub Group, pub Policies);

impl Store for GroupPolicies {
    type Item = String;

    fn set(&mut self, key: &ObjectRef, json: Option<String>) -> bool {
        match json {
            Some(json) => self.1.insert(self.0, &key.name, &json),
            None => self.1.remove(self.0, &key.name),
        }
        false
    }
}
