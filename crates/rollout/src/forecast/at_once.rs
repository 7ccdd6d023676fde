//! The peak of a rollout: each compartment on its largest batch, made of the nodes with the most GPUs.

use std::collections::BTreeMap;
use std::fmt;

use gatewright_gpu::NodeGpus;
use gatewright_k8s::{Node, counted};
use serde::Serialize;

use super::NodeForecast;
use crate::{Action, Interrupt, budget};

/// How the rollout moves through one compartment.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CompartmentForecast {
    /// `__default__` for the nodes that no compartment of a policy selects.
    pub name: String,
    /// How many selected nodes it has.
    pub nodes: usize,
    /// How many of those have work to do.
    pub affected: usize,
    /// How many nodes start together. At most `affected`.
    pub first_batch: usize,
    /// The most nodes in one batch, if nothing fails. At most `affected`.
    pub largest_batch: usize,
}

/// Upper bounds on what is disrupted at one time. Each is worked out separately.
#[derive(Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AtOnce {
    /// Nodes with work in progress.
    pub nodes: usize,
    /// Nodes with an interrupt of any type.
    pub interrupted: usize,
    /// Nodes whose interrupt is a reboot.
    pub rebooted: usize,
    /// GPUs on interrupted nodes.
    pub gpus: usize,
    /// Cliques with an interrupted node.
    pub cliques: usize,
}

/// An NVLink clique with a node that would be interrupted.
#[derive(Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CliqueForecast {
    /// As in the label `nvidia.com/gpu.clique`.
    pub name: String,
    /// How many nodes it has in the whole cluster.
    pub nodes: usize,
    /// How many of those are interrupted over the whole rollout.
    pub interrupted: usize,
    /// The most that are interrupted at one time.
    pub at_once: usize,
}

pub(super) struct Peak {
    pub compartments: Vec<CompartmentForecast>,
    pub at_once: AtOnce,
    pub cliques: Vec<CliqueForecast>,
}

impl Peak {
    pub fn of(
        budgets: &[budget::Compartment],
        forecasts: &[NodeForecast],
        cluster: &[(Node, NodeGpus)],
    ) -> Self {
        let mut affected: BTreeMap<&str, Vec<&NodeForecast>> = BTreeMap::new();
        for node in forecasts.iter().filter(|node| !node.work.is_empty()) {
            affected.entry(&node.compartment).or_default().push(node);
        }
        let (mut compartments, mut at_once) = (Vec::new(), AtOnce::default());
        let mut cliques: BTreeMap<&str, CliqueForecast> = BTreeMap::new();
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
                let clique = cliques
                    .entry(name)
                    .or_insert_with(|| CliqueForecast { name: name.into(), ..CliqueForecast::default() });
                clique.interrupted += count;
                clique.at_once += count.min(batch);
            }
            compartments.push(CompartmentForecast {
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

/// Warnings for where the operator would exceed its budget, or reboot without a drain.
pub(super) fn notes(forecasts: &[NodeForecast], at_once: &AtOnce) -> Vec<String> {
    let count = |applies: fn(&crate::Work) -> bool| {
        forecasts.iter().filter(|node| node.work.iter().any(applies)).count()
    };
    let over_budget =
        count(|work| matches!(work.action, Action::Upgrade | Action::Reconfigure | Action::Uninstall));
    let undrained = count(|work| {
        work.interrupt == Some(Interrupt::Reboot)
            && matches!(work.action, Action::Upgrade | Action::Reconfigure | Action::Interrupt)
    });
    let mut notes = Vec::new();
    if over_budget > at_once.nodes {
        notes.push(format!(
            "The Skyhook operator marks every node as in progress when a package is upgraded, reconfigured or \
             uninstalled. That can take all {over_budget} nodes past the budget at once."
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
