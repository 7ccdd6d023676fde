//! A cluster's GPUs as rows, for `gatewright gpus`.

use std::collections::{BTreeMap, BTreeSet};

use gatewright_k8s::Node;
use serde::Serialize;

use crate::NodeGpus;
use crate::node::Gfd;
use crate::resources::Device;

/// The GPUs of one model on one node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    /// The node's name.
    pub node: String,
    /// The product, or else the PCI vendor and device ids.
    pub model: String,
    /// `None` where only MIG slices are counted.
    pub gpus: Option<u32>,
    /// Of one GPU. `None` if unknown.
    #[serde(rename = "memoryMiB")]
    pub memory_mib: Option<u64>,
    /// How many are approved. `None` for a node that is not in the inventory, whose row is from its labels.
    pub approved: Option<u32>,
    /// The node's, as `<cluster UUID>.<clique id>`.
    pub clique: Option<String>,
}

/// Sorted by node and model.
pub fn rows(nodes: &[Node], devices: &[Device]) -> Vec<Row> {
    let mut by_node: BTreeMap<&str, Vec<&Device>> = BTreeMap::new();
    for device in devices {
        by_node.entry(&device.status.node_name).or_default().push(device);
    }
    let mut rows: Vec<Row> =
        nodes.iter().flat_map(|node| node_rows(node, by_node.get(node.metadata.name.as_str()))).collect();
    rows.sort_by(|a, b| (&a.node, &a.model).cmp(&(&b.node, &b.model)));
    rows
}

fn node_rows(node: &Node, devices: Option<&Vec<&Device>>) -> Vec<Row> {
    let NodeGpus { count, clique, .. } = NodeGpus::of(node, None);
    let row = |model, gpus, memory_mib, approved| Row {
        node: node.metadata.name.clone(),
        model,
        gpus,
        memory_mib,
        approved,
        clique: clique.clone(),
    };
    let Some(devices) = devices else {
        let Gfd { product, memory_mib, .. } = Gfd::of(&node.metadata);
        let model = product.or_else(|| count.map(|_| "unknown".to_owned()));
        return model.map(|model| row(model, count, memory_mib, None)).into_iter().collect();
    };
    let mut models: BTreeMap<(String, Option<u64>), (u32, u32)> = BTreeMap::new();
    for Device { status, .. } in devices {
        let (hardware, pci) = (&status.hardware, &status.hardware.pci);
        let model = hardware.product.clone().unwrap_or_else(|| format!("{}:{}", pci.vendor, pci.device));
        let (gpus, approved) = models.entry((model, hardware.memory_mib)).or_default();
        *gpus += 1;
        *approved += u32::from(status.approved);
    }
    models
        .into_iter()
        .map(|((model, memory), (gpus, approved))| row(model, Some(gpus), memory, Some(approved)))
        .collect()
}

/// The rows that share a model or a clique.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Total<'a> {
    /// `None` for the nodes without a clique.
    pub name: Option<&'a str>,
    /// Distinct nodes, since one node can have several rows.
    pub nodes: usize,
    /// Of the rows whose count is known.
    pub gpus: u64,
}

/// Groups the rows by `name`, and sorts the groups by it.
pub fn totals<'a>(rows: &'a [Row], name: impl Fn(&'a Row) -> Option<&'a str>) -> Vec<Total<'a>> {
    let mut groups: BTreeMap<Option<&str>, (BTreeSet<&str>, u64)> = BTreeMap::new();
    for row in rows {
        let (nodes, gpus) = groups.entry(name(row)).or_default();
        nodes.insert(&row.node);
        *gpus += u64::from(row.gpus.unwrap_or(0));
    }
    groups.into_iter().map(|(name, (nodes, gpus))| Total { name, nodes: nodes.len(), gpus }).collect()
}
