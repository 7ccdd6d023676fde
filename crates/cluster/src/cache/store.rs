//! Where a cache keeps its projections.

use std::sync::Arc;

use gatewright_k8s::{ObjectRef, Objects};

/// Receives a watch's objects.
pub trait Store: Send + Sync + 'static {
    /// What is kept of one object.
    type Item;

    /// Adds or replaces an object, or removes it for `None`. Returns whether a controller should wake.
    fn set(&mut self, key: &ObjectRef, item: Option<Self::Item>) -> bool;
}

impl<T: PartialEq + Send + Sync + 'static> Store for Objects<T> {
    type Item = T;

    fn set(&mut self, key: &ObjectRef, item: Option<T>) -> bool {
        match item {
            None => self.remove(key).is_some(),
            Some(item) if self.get(key).is_some_and(|known| **known == item) => false,
            Some(item) => {
                self.insert(key.clone(), Arc::new(item));
                true
            }
        }
    }
}
