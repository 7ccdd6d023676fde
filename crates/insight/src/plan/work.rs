//! What the operator would do for each package on one node.

use std::collections::{BTreeMap, BTreeSet};

use gatewright_api::progress::{NodeState, config_updates, due_interrupt, is_done, state_key};
use gatewright_api::{Package, Spec, Version};
use gatewright_k8s::listed;
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Work {
    pub package: String,
    pub version: String,
    pub action: Action,
    pub interrupt: Option<Interrupt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Install,
    Upgrade,
    Downgrade,
    /// The config stage runs again, because the configMap changed.
    Reconfigure,
    /// The package was done, and only an interrupt that has become due runs.
    Interrupt,
    /// Work that had begun before this change.
    Finish,
    Uninstall,
}

/// Lightest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Interrupt {
    Noop,
    Service,
    RestartAllServices,
    Reboot,
}

impl Interrupt {
    fn of(interrupt: Option<&gatewright_api::Interrupt<'_>>) -> Option<Self> {
        [Self::Noop, Self::Service, Self::RestartAllServices, Self::Reboot].get(interrupt?.rank()?).copied()
    }
}

/// The difference between two specs, worked out once for all nodes.
pub(super) struct Edit<'a> {
    packages: Vec<PackageEdit<'a>>,
    removed: Vec<&'a str>,
}

struct PackageEdit<'a> {
    name: &'a str,
    new: &'a Package<'a>,
    /// The earlier package, if it had this version.
    old: Option<&'a Package<'a>>,
    /// The keys in `status.configUpdates`, which decide the interrupt until the next edit or upgrade.
    recorded: Vec<String>,
    due: Option<Interrupt>,
    /// Whether the configMap changes, and which interrupt that needs.
    reconfigures: bool,
    due_after_edit: Option<Interrupt>,
}

impl<'a> Edit<'a> {
    pub fn new<'s>(
        spec: &'a Spec<'a>,
        earlier: &'a Spec<'a>,
        mut recorded: BTreeMap<String, Vec<String>>,
        states: impl Iterator<Item = &'s NodeState>,
    ) -> Self {
        // An upgrade on any one node clears the package's record for all of them.
        let installed: BTreeSet<&str> = states.flat_map(NodeState::keys).map(String::as_str).collect();
        for (name, version) in installed.iter().filter_map(|key| key.split_once('|')) {
            if spec.packages.get(name).is_some_and(|package| is_below(version, &package.version)) {
                recorded.remove(name);
            }
        }
        let packages = spec.packages.iter().map(|(name, new)| {
            let old = earlier.packages.get(name).filter(|old| old.version == new.version);
            // The operator compares only a ConfigMap that exists with one that it still wants.
            let edited = old.filter(|old| {
                !old.config_map.is_empty()
                    && !new.config_map.is_empty()
                    && old.config_map.entries() != new.config_map.entries()
            });
            let due_after_edit =
                edited.and_then(|old| due_interrupt(new, &config_updates(old, new).collect::<Vec<_>>()));
            let recorded = recorded.remove(name).unwrap_or_default();
            PackageEdit {
                name,
                new,
                old,
                due: Interrupt::of(due_interrupt(new, &recorded)),
                recorded,
                reconfigures: edited.is_some(),
                due_after_edit: Interrupt::of(due_after_edit),
            }
        });
        let removed = earlier.packages.keys().filter(|name| spec.packages.get(name).is_none());
        Self { packages: packages.collect(), removed: removed.collect() }
    }

    pub fn on(&self, state: &NodeState) -> Vec<Work> {
        let work = |package: &PackageEdit<'_>| {
            let (action, interrupt) = package.on(state)?;
            Some(Work {
                package: package.name.to_owned(),
                version: package.new.version.to_string(),
                action,
                interrupt,
            })
        };
        self.packages.iter().filter_map(work).collect()
    }

    /// Edits that do less than their author may expect.
    pub fn notes(&self) -> Vec<String> {
        let is_silent = |package: &&PackageEdit<'_>| {
            let new = package.new;
            !package.reconfigures
                && package.old.is_some_and(|old| {
                    old.image != new.image
                        || old.container_sha != new.container_sha
                        || old.config_map.is_empty() != new.config_map.is_empty()
                })
        };
        let silent: Vec<_> = self.packages.iter().filter(is_silent).map(|package| package.name).collect();
        let notes = [
            (silent, "Changed without a new version, so nodes that are done do not run it again"),
            (
                self.removed.clone(),
                "Removed without an uninstall, so whatever it installed stays on the nodes",
            ),
        ];
        let notes = notes.into_iter().filter(|(names, _)| !names.is_empty());
        notes.map(|(names, what)| format!("{what}: {}.", listed(names, 10))).collect()
    }
}

impl PackageEdit<'_> {
    fn on(&self, state: &NodeState) -> Option<(Action, Option<Interrupt>)> {
        let Self { name, new, .. } = *self;
        let entry = state.get(&state_key(name, &new.version));
        if new.is_uninstalling() {
            return entry.map(|_| (Action::Uninstall, Interrupt::of(new.interrupt.as_ref())));
        }
        let unfinished = match entry {
            None => Some(self.first_run(state)),
            Some(entry) if entry.stage.starts_with("uninstall") => Some(Action::Install),
            Some(_) if is_done(name, new, state, &self.recorded) => None,
            Some(_) if self.old.is_some_and(|old| is_done(name, old, state, &self.recorded)) => {
                Some(Action::Interrupt)
            }
            Some(_) => Some(Action::Finish),
        };
        // A config edit waits until the work in hand is done, and then runs on every node.
        match unfinished {
            Some(action) => Some((action, self.due.max(self.due_after_edit))),
            None => self.reconfigures.then_some((Action::Reconfigure, self.due_after_edit)),
        }
    }

    fn first_run(&self, state: &NodeState) -> Action {
        let prefix = state_key(self.name, "");
        let versions = || state.range(prefix.clone()..).map_while(|(key, _)| key.strip_prefix(&prefix));
        if versions().any(|installed| is_below(installed, &self.new.version)) {
            Action::Upgrade
        } else if versions().any(|installed| is_below(&self.new.version, installed)) {
            Action::Downgrade
        } else {
            Action::Install
        }
    }
}

fn is_below(version: &str, other: &str) -> bool {
    Version::parse(version).zip(Version::parse(other)).is_some_and(|(version, other)| version < other)
}
