//! The Helm chart, the manifests made from it, and `gatewright doctor`.

mod fence;
