//! The status report for a terminal.

use std::collections::BTreeMap;
use std::fmt::{Formatter, Result};

use gatewright_k8s::{counted, listed, printable};
use gatewright_migration::State;

use super::Status;

const SHOWN_NAMES: usize = 5;
const SHOWN_WRITES: usize = 60;
const SHOWN_PATHS: usize = 24;

pub(super) fn write(status: &Status, out: &mut Formatter) -> Result {
    let operator = status.operator.as_deref().unwrap_or("No operator runs.");
    writeln!(out, "Mode: {}. {}", status.mode, printable(operator))?;
    if !status.missing_crds.is_empty() {
        writeln!(out, "Not served: {}", status.missing_crds.join(", "))?;
    }
    let window =
        jiff::SignedDuration::from_secs(status.rollback_window_seconds.try_into().unwrap_or(i64::MAX));
    writeln!(out, "Rollback window: {window:#} after the release, and for as long as the Skyhook exists")?;
    if status.objects.is_empty() {
        writeln!(out, "\nThere is nothing to migrate.")?;
    }
    if !status.holds.is_empty() {
        writeln!(out, "\nHeld by {}:", counted(status.holds.len(), "Skyhook"))?;
    }
    for hold in status.holds.values() {
        writeln!(out, "  {}", printable(hold))?;
    }
    objects(status, out)?;
    risks(status, out)?;
    pending_writes(status, out)
}

fn table<const N: usize>(
    out: &mut Formatter,
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> Result {
    let rows: Vec<_> = rows.map(|row| row.map(|cell| printable(&cell))).collect();
    if rows.is_empty() { Ok(()) } else { writeln!(out, "\n{}", crate::cli::output::table(header, rows)) }
}

fn objects(status: &Status, out: &mut Formatter) -> Result {
    let rows = status.objects.iter().map(|object| {
        let window_ends = object.window_ends.map_or_else(|| "-".to_owned(), |time| time.to_string());
        [object.kind.to_owned(), object.name.clone(), object.step.to_owned(), window_ends]
    });
    table(out, ["KIND", "NAME", "STEP", "WINDOW ENDS"], rows)?;
    let mut by_message = BTreeMap::<_, Vec<&str>>::new();
    for object in status.objects.iter().filter(|object| object.step != <&str>::from(State::Holding)) {
        by_message
            .entry((!object.needs_attention, object.step, &object.message))
            .or_default()
            .push(&object.name);
    }
    for ((_, step, message), names) in by_message {
        writeln!(out, "\n{step} ({}):\n  {}", listed(names, SHOWN_NAMES), printable(message))?;
    }
    Ok(())
}

fn risks(status: &Status, out: &mut Formatter) -> Result {
    if !status.at_risk.is_empty() {
        writeln!(out, "\nPackages that would run again if the state were not carried over:")?;
    }
    let rows = status.at_risk.iter().flat_map(|risk| {
        [("node state", &risk.without_node_state), ("status.configUpdates", &risk.without_status)]
            .into_iter()
            .filter(|(_, nodes)| !nodes.is_empty())
            .map(|(lost, nodes)| {
                let interrupt = risk.interrupt.as_deref().unwrap_or("-");
                [&risk.skyhook, &risk.package, interrupt, lost, &listed(nodes, SHOWN_NAMES)].map(String::from)
            })
    });
    table(out, ["SKYHOOK", "PACKAGE", "INTERRUPT", "WITHOUT", "NODES"], rows)
}

fn pending_writes(status: &Status, out: &mut Formatter) -> Result {
    let writes = &status.pending_writes;
    if writes.is_empty() {
        return writeln!(out, "\nNo writes are pending.");
    }
    let condition = if status.pending_on.is_empty() {
        String::new()
    } else {
        format!(", once {}", status.pending_on.join(" and "))
    };
    writeln!(out, "\n{}{condition}:", counted(writes.len(), "pending write"))?;
    for write in writes.iter().take(SHOWN_WRITES) {
        let separator = if write.namespace.is_empty() { "" } else { "/" };
        let line = format!(
            "{} {} {}{separator}{}: {}",
            write.verb,
            write.kind,
            write.namespace,
            write.name,
            listed(&write.paths, SHOWN_PATHS)
        );
        writeln!(out, "  {line}")?;
    }
    if writes.len() > SHOWN_WRITES {
        writeln!(out, "  and {} more, which --output json lists", writes.len() - SHOWN_WRITES)?;
    }
    Ok(())
}
