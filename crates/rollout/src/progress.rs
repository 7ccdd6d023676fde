//! When the operator counts a package as done on a node, and what it would still do.

use std::collections::BTreeSet;

use gatewright_api::status::NodeState;
use gatewright_api::{Interrupt, Package, glob};

/// The key of a package in a node's state.
pub fn state_key(name: &str, version: &str) -> String {
    format!("{name}|{version}")
}

/// The keys that an edit adds or changes. The operator records these in `status.configUpdates`, and
/// ignores a removed key.
pub fn config_updates<'p>(old: &'p Package<'_>, new: &'p Package<'_>) -> impl Iterator<Item = &'p str> {
    new.config_map.iter().filter(|(key, value)| old.config_map.get(key) != Some(value)).map(|(key, _)| key)
}

/// The most disruptive interrupt to run: from `configInterrupts` after a config edit, else `interrupt`.
pub(crate) fn due_interrupt<'p, 'a>(
    package: &'p Package<'a>,
    config_updates: &[impl AsRef<str>],
) -> Option<&'p Interrupt<'a>> {
    if config_updates.is_empty() {
        return package.interrupt.as_ref();
    }
    let updated: BTreeSet<&str> = config_updates.iter().map(AsRef::as_ref).collect();
    // Literal keys are looked up, since matching every pattern against every key is quadratic.
    let is_updated = |pattern: &str| {
        if glob::is_literal(pattern) {
            updated.contains(pattern)
        } else {
            glob::matches_any(pattern, updated.iter().copied())
        }
    };
    package
        .config_interrupts
        .iter()
        .filter(|(pattern, _)| is_updated(pattern))
        .map(|(_, interrupt)| interrupt)
        .max_by_key(|interrupt| crate::Interrupt::of(Some(interrupt)))
}

/// Whether nothing more would run for this package on a node in this state.
pub fn is_done(name: &str, package: &Package<'_>, state: &NodeState, config_updates: &[String]) -> bool {
    state.get(&state_key(name, &package.version)).is_some_and(|entry| {
        entry.state == "complete"
            && match entry.stage.as_str() {
                "post-interrupt" => true,
                "config" => due_interrupt(package, config_updates).is_none(),
                _ => false,
            }
    })
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_package_at_config_is_done_only_while_no_interrupt_is_due() {
        let package = json!({"version": "1.0.0", "interrupt": {"type": "reboot"},
            "configInterrupts": {"*.conf": {"type": "service"}}});
        let package = Package::deserialize(&package).unwrap();
        for (stage, state, updated, done) in [
            ("config", "complete", None, false),
            ("config", "complete", Some("notes.txt"), true),
            ("config", "complete", Some("a.conf"), false),
            ("config", "in_progress", Some("notes.txt"), false),
            ("post-interrupt", "complete", None, true),
            ("apply", "complete", Some("notes.txt"), false),
        ] {
            let node =
                NodeState::deserialize(json!({"tune|1.0.0": {"stage": stage, "state": state}})).unwrap();
            let updates: Vec<String> = updated.into_iter().map(String::from).collect();
            assert_eq!(is_done("tune", &package, &node, &updates), done, "{stage} {state} {updated:?}");
            assert!(!is_done("other", &package, &node, &updates));
        }
    }
}
