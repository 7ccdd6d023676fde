//! A plan for a person to read. Long lists of nodes are cut; the JSON form has them all.

use std::collections::BTreeMap;
use std::fmt;

use gatewright_k8s::{counted, listed, printable};
use gatewright_rollout::forecast::{AtOnce, Forecast, NodeForecast};
use gatewright_rollout::{Interrupt, Work};

use super::Forecasts;
use crate::cli::output::table;

const NAMES_SHOWN: usize = 8;

fn names(nodes: &[&NodeForecast]) -> String {
    listed(nodes.iter().map(|node| &node.name), NAMES_SHOWN)
}

pub fn write(Forecasts { refused, plans }: &Forecasts, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    for (position, forecast) in plans.iter().enumerate() {
        f.write_str(if position == 0 { "" } else { "\n" })?;
        write_one(forecast, f)?;
    }
    f.write_str(if *refused { "\nThe apply would be refused; the errors say why.\n" } else { "" })
}

fn write_one(forecast: &Forecast, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let all: Vec<_> = forecast.nodes.iter().collect();
    writeln!(f, "{} {}: {}", forecast.kind, printable(&forecast.name), forecast.change)?;
    write!(f, "Selects {} of {}", all.len(), counted(forecast.cluster_nodes, "node"))?;
    writeln!(f, "{}{}", if all.is_empty() { "" } else { ": " }, names(&all))?;
    if let Some(why) = forecast.held {
        writeln!(f, "Nothing starts while it is {why}. What follows happens after that.")?;
    }
    let mut blocked: BTreeMap<&str, Vec<&NodeForecast>> = BTreeMap::new();
    for (node, why) in forecast.nodes.iter().filter_map(|node| Some((node, node.blocked.as_ref()?))) {
        blocked.entry(why).or_default().push(node);
    }
    for (why, nodes) in blocked {
        writeln!(f, "Skips {} that {why}: {}", counted(nodes.len(), "node"), names(&nodes))?;
    }
    if forecast.at_once.nodes == 0 {
        writeln!(f, "\nNo package would run.")?;
    } else {
        write_work(forecast, f)?;
        write_pace(forecast, f)?;
    }
    forecast.notes.iter().try_for_each(|note| writeln!(f, "Note: {note}"))
}

fn write_work(forecast: &Forecast, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let mut by_work: BTreeMap<&Work, Vec<&NodeForecast>> = BTreeMap::new();
    for node in &forecast.nodes {
        for work in &node.work {
            by_work.entry(work).or_default().push(node);
        }
    }
    let rows = by_work.into_iter().map(|(Work { package, version, action, interrupt }, nodes)| {
        [
            printable(package),
            printable(version),
            action.to_string(),
            interrupt.map_or_else(|| "none".to_owned(), |interrupt| interrupt.to_string()),
            nodes.len().to_string(),
            names(&nodes),
        ]
    });
    writeln!(f, "\n{}", table(["PACKAGE", "VERSION", "ACTION", "INTERRUPT", "NODES", "ON"], rows))
}

fn write_pace(forecast: &Forecast, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let row = |name: &str, numbers: &[usize]| {
        std::iter::once(printable(name)).chain(numbers.iter().map(ToString::to_string)).collect::<Vec<_>>()
    };
    let rows = forecast
        .compartments
        .iter()
        .map(|it| row(&it.name, &[it.nodes, it.affected, it.first_batch, it.largest_batch]));
    writeln!(f, "\n{}", table(["COMPARTMENT", "NODES", "AFFECTED", "FIRST BATCH", "LARGEST BATCH"], rows))?;
    if !forecast.cliques.is_empty() {
        let rows = forecast.cliques.iter().map(|it| row(&it.name, &[it.nodes, it.interrupted, it.at_once]));
        writeln!(f, "\n{}", table(["CLIQUE", "NODES", "INTERRUPTED", "AT ONCE"], rows))?;
    }
    let interrupted = || forecast.nodes.iter().filter(|node| node.interrupt.is_some());
    let total = AtOnce {
        nodes: forecast.compartments.iter().map(|compartment| compartment.affected).sum(),
        interrupted: interrupted().count(),
        rebooted: interrupted().filter(|node| node.interrupt == Some(Interrupt::Reboot)).count(),
        gpus: interrupted().filter_map(|node| node.gpus).map(|count| count as usize).sum(),
        cliques: forecast.cliques.len(),
    };
    writeln!(f, "\nIn all:       {total}\nMost at once: {}", forecast.at_once)
}
