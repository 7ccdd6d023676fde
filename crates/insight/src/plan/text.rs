//! A plan for a person to read. Long lists of nodes are cut; the JSON form has them all.

use std::collections::BTreeMap;
use std::fmt;

use gatewright_k8s::{counted, listed, printable};
use serde::Serialize;

use super::{AtOnce, Interrupt, NodePlan, Plan, Work};
use crate::table::table;

const NAMES_SHOWN: usize = 8;

/// The word that the JSON form has for a variant.
fn word(variant: impl Serialize) -> String {
    serde_json::to_value(variant)
        .ok()
        .and_then(|word| word.as_str().map(String::from))
        .unwrap_or_else(|| "none".into())
}

fn names(nodes: &[&NodePlan]) -> String {
    listed(nodes.iter().map(|node| &node.name), NAMES_SHOWN)
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all: Vec<_> = self.nodes.iter().collect();
        writeln!(f, "{} {}: {}", self.kind, printable(&self.name), self.change)?;
        write!(f, "Selects {} of {}", all.len(), counted(self.cluster_nodes, "node"))?;
        writeln!(f, "{}{}", if all.is_empty() { "" } else { ": " }, names(&all))?;
        if let Some(why) = self.held {
            writeln!(f, "Nothing starts while it is {why}. What follows happens after that.")?;
        }
        let mut blocked: BTreeMap<&str, Vec<&NodePlan>> = BTreeMap::new();
        for (node, why) in self.nodes.iter().filter_map(|node| Some((node, node.blocked.as_ref()?))) {
            blocked.entry(why).or_default().push(node);
        }
        for (why, nodes) in blocked {
            writeln!(f, "Skips {} that {why}: {}", counted(nodes.len(), "node"), names(&nodes))?;
        }
        if self.at_once.nodes == 0 {
            writeln!(f, "\nNo package would run.")?;
        } else {
            self.write_work(f)?;
            self.write_pace(f)?;
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "Note: {note}"))
    }
}

impl Plan {
    fn write_work(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut by_work: BTreeMap<&Work, Vec<&NodePlan>> = BTreeMap::new();
        for node in &self.nodes {
            for work in &node.work {
                by_work.entry(work).or_default().push(node);
            }
        }
        let rows = by_work.into_iter().map(|(Work { package, version, action, interrupt }, nodes)| {
            [
                printable(package),
                printable(version),
                word(action),
                word(interrupt),
                nodes.len().to_string(),
                names(&nodes),
            ]
        });
        writeln!(f, "\n{}", table(["PACKAGE", "VERSION", "ACTION", "INTERRUPT", "NODES", "ON"], rows))
    }

    fn write_pace(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let row = |name: &str, numbers: &[usize]| {
            std::iter::once(printable(name))
                .chain(numbers.iter().map(ToString::to_string))
                .collect::<Vec<_>>()
        };
        let rows = self
            .compartments
            .iter()
            .map(|it| row(&it.name, &[it.nodes, it.affected, it.first_batch, it.largest_batch]));
        writeln!(
            f,
            "\n{}",
            table(["COMPARTMENT", "NODES", "AFFECTED", "FIRST BATCH", "LARGEST BATCH"], rows)
        )?;
        if !self.cliques.is_empty() {
            let rows = self.cliques.iter().map(|it| row(&it.name, &[it.nodes, it.interrupted, it.at_once]));
            writeln!(f, "\n{}", table(["CLIQUE", "NODES", "INTERRUPTED", "AT ONCE"], rows))?;
        }
        let interrupted = || self.nodes.iter().filter(|node| node.interrupt.is_some());
        let total = AtOnce {
            nodes: self.compartments.iter().map(|compartment| compartment.affected).sum(),
            interrupted: interrupted().count(),
            rebooted: interrupted().filter(|node| node.interrupt == Some(Interrupt::Reboot)).count(),
            gpus: interrupted().filter_map(|node| node.gpus).map(|count| count as usize).sum(),
            cliques: self.cliques.len(),
        };
        writeln!(f, "\nIn all:       {total}\nMost at once: {}", self.at_once)
    }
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
