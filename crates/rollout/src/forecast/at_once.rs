//! The worst moment of a rollout: each compartment on its largest batch, with the nodes that hurt most.

use std::collections::BTreeMap;
use std::fmt;

use gatewright_gpu::NodeGpus;
use gatewright_k8s::{Node, counted};
use serde::Serialize;

use super::NodeForecast;
use crate::{Action, Interrupt, budget};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Compartment {
    pub name: String,
    pub nodes: usize,
    /// Those with work to do.
    pub affected: usize,
    pub first_batch: usize,
    pub largest_batch: usize,
}

#[derive(Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AtOnce {
    pub nodes: usize,
    pub interrupted: usize,
    pub rebooted: usize,
    /// On interrupted nodes, like `cliques`.
    pub gpus: usize,
    pub cliques: usize,
}

/// An NVLink clique with a node that would be interrupted.
#[derive(Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Clique {
    pub name: String,
    /// In the whole cluster.
    pub nodes: usize,
    pub interrupted: usize,
    pub at_once: usize,
}

pub(super) struct Peak {
    pub compartments: Vec<Compartment>,
    pub at_once: AtOnce,
    pub cliques: Vec<Clique>,
}

impl Peak {
    pub fn of(
        budgets: &[budget::Compartment],
        planned: &[NodeForecast],
        cluster: &[(Node, NodeGpus)],
    ) -> Self {
        let mut affected: BTreeMap<&str, Vec<&NodeForecast>> = BTreeMap::new();
        for node in planned.iter().filter(|node| !node.work.is_empty()) {
            affected.entry(&node.compartment).or_default().push(node);
        }
        let (mut compartments, mut at_once) = (Vec::new(), AtOnce::default());
        let mut cliques: BTreeMap<&str, Clique> = BTreeMap::new();
        for budget in budgets {
            let nodes = affected.remove(budget.name.as_str()).unwrap_or_default();
            let batch = budget.largest_batch.min(nodes.len());
            let mut interrupted: Vec<_> = nodes.iter().filter(|node| node.interrupt.is_some()).collect();
            interrupted.sort_by_key(|node| std::cmp::Reverse(node.gpus));
            let mut members: BTreeMap<&str, usize> = BTreeMap::new();
            for clique in interrupted.iter().filter_map(|node| node.clique.as_deref()) {
                *members.entry(clique).or_default() += 1;
            }
            at_once.nodes += batch;
            at_once.interrupted += batch.min(interrupted.len());
            at_once.rebooted +=
                batch.min(nodes.iter().filter(|node| node.interrupt == Some(Interrupt::Reboot)).count());
            at_once.gpus += interrupted
                .iter()
                .take(batch)
                .filter_map(|node| node.gpus)
                .map(|count| count as usize)
                .sum::<usize>();
            at_once.cliques += batch.min(members.len());
            for (name, count) in members {
                let clique =
                    cliques.entry(name).or_insert_with(|| Clique { name: name.into(), ..Clique::default() });
                clique.interrupted += count;
                clique.at_once += count.min(batch);
            }
            compartments.push(Compartment {
                name: budget.name.clone(),
                nodes: budget.nodes.len(),
                affected: nodes.len(),
                first_batch: budget.first_batch.min(batch),
                largest_batch: batch,
            });
        }
        at_once.cliques = at_once.cliques.min(cliques.len());
        for name in cluster.iter().filter_map(|(_, gpus)| gpus.clique.as_deref()) {
            if let Some(clique) = cliques.get_mut(name) {
                clique.nodes += 1;
            }
        }
        Self { compartments, at_once, cliques: cliques.into_values().collect() }
    }
}

/// Where the operator is rougher than its budget and its drain settings suggest.
pub(super) fn notes(planned: &[NodeForecast], at_once: &AtOnce) -> Vec<String> {
    let count = |applies: fn(&crate::Work) -> bool| {
        planned.iter().filter(|node| node.work.iter().any(applies)).count()
    };
    let unpaced =
        count(|work| matches!(work.action, Action::Upgrade | Action::Reconfigure | Action::Uninstall));
    let undrained = count(|work| {
        work.interrupt == Some(Interrupt::Reboot)
            && matches!(work.action, Action::Upgrade | Action::Reconfigure | Action::Interrupt)
    });
    let mut notes = Vec::new();
    if unpaced > at_once.nodes {
        notes.push(format!(
            "The Skyhook operator marks every node as in progress when a package is upgraded, reconfigured or \
             uninstalled. That can take all {unpaced} nodes past the budget at once."
        ));
    }
    if undrained > 0 {
        notes.push(format!(
            "The Skyhook operator drains only before an install or an uninstall, so {} may reboot with pods running.",
            counted(undrained, "node")
        ));
    }
    notes
}

impl fmt::Display for AtOnce {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { nodes, interrupted, rebooted, gpus, cliques } = *self;
        write!(f, "{} affected, {interrupted} interrupted, {rebooted} rebooted", counted(nodes, "node"))?;
        if gpus > 0 {
            write!(f, ", {} out", counted(gpus, "GPU"))?;
        }
        if cliques > 0 {
            write!(f, ", {} broken", counted(cliques, "clique"))?;
        }
        Ok(())
    }
}
