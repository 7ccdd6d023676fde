//! What the operator would do for each package on one node.

use gatewright_api::status::NodeState;
use gatewright_api::{Package, Version};
use serde::Serialize;
use strum::{Display, EnumString};

use crate::progress::{config_updates, due_interrupt, is_done, state_key};

/// What one package would do on one node. `plan --output json` prints it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Work {
    /// Its key in `spec.packages`.
    pub package: String,
    /// Its version after the change.
    pub version: String,
    /// Why it runs.
    pub action: Action,
    /// The most disruptive interrupt that would follow, if any.
    pub interrupt: Option<Interrupt>,
}

/// Why a package runs on a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Display)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub enum Action {
    /// The node has no version that is older or newer, or had begun to uninstall this one.
    Install,
    /// The node has an older version.
    Upgrade,
    /// The node has a newer version, and no older one.
    Downgrade,
    /// The config stage runs again, because the configMap changed.
    Reconfigure,
    /// The package was done, and only an interrupt that has become due runs.
    Interrupt,
    /// The node had begun this version before the change.
    Finish,
    /// The spec asks for it, and the node has this version.
    Uninstall,
}

/// The type of an interrupt, from least to most disruptive. Of several, the operator runs the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Display, EnumString)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub enum Interrupt {
    /// Restarts nothing.
    Noop,
    /// Restarts the listed services.
    Service,
    /// Restarts every service.
    RestartAllServices,
    /// Restarts the node.
    Reboot,
}

impl Interrupt {
    /// `None` also for a type that the CRD does not allow.
    pub(crate) fn of(interrupt: Option<&gatewright_api::Interrupt<'_>>) -> Option<Self> {
        interrupt?.kind.parse().ok()
    }
}

/// What happens to one package, worked out once for all nodes.
pub struct PackageChange<'a> {
    pub(crate) name: &'a str,
    pub(crate) new: &'a Package<'a>,
    /// The earlier package, if it had this version.
    pub(crate) old: Option<&'a Package<'a>>,
    /// The keys in `status.configUpdates`, which decide the interrupt until the next edit or upgrade.
    config_updates: &'a [String],
    /// Whether the configMap changes.
    pub(crate) reconfigures: bool,
    /// The interrupt that the change of the configMap needs.
    due_after_edit: Option<Interrupt>,
}

impl<'a> PackageChange<'a> {
    /// `earlier` is the package before the change, and `recorded_updates` its `status.configUpdates`.
    pub fn new(
        name: &'a str,
        new: &'a Package<'a>,
        earlier: Option<&'a Package<'a>>,
        recorded_updates: &'a [String],
    ) -> Self {
        let old = earlier.filter(|old| old.version == new.version);
        // The operator compares only a ConfigMap that exists with one that it still wants.
        let edited = old.filter(|old| {
            !old.config_map.is_empty() && !new.config_map.is_empty() && old.config_map != new.config_map
        });
        let due = edited.and_then(|old| due_interrupt(new, &config_updates(old, new).collect::<Vec<_>>()));
        let (reconfigures, due_after_edit) = (edited.is_some(), Interrupt::of(due));
        Self { name, new, old, config_updates: recorded_updates, reconfigures, due_after_edit }
    }

    /// Whether the package keeps its version and gets its first configMap.
    pub fn adds_config_map(&self) -> bool {
        self.old.is_some_and(|old| old.config_map.is_empty() && !self.new.config_map.is_empty())
    }

    /// What would run on a node in this state.
    pub fn on(&self, state: &NodeState) -> Option<Work> {
        let entry = state.get(&state_key(self.name, &self.new.version));
        let is_done = |package| is_done(self.name, package, state, self.config_updates);
        let unfinished = match entry {
            None => Some(self.action_for_new_version(state)),
            Some(entry) if entry.stage.starts_with("uninstall") => Some(Action::Install),
            Some(_) if is_done(self.new) => None,
            Some(_) if self.old.is_some_and(is_done) => Some(Action::Interrupt),
            Some(_) => Some(Action::Finish),
        };
        let (action, interrupt) = self.work(entry.is_some(), unfinished)?;
        Some(Work { package: self.name.to_owned(), version: self.new.version.to_string(), action, interrupt })
    }

    /// The interrupt on a node that had completed the earlier package, including its interrupt.
    pub fn interrupt_on_finished_node(&self) -> Option<Interrupt> {
        let is_installed = self.old.is_some_and(|old| !old.is_uninstalling());
        self.work(is_installed, (!is_installed).then_some(Action::Install))?.1
    }

    /// `is_installed` is whether the node has this version, and `unfinished` what it has left to do for it.
    fn work(&self, is_installed: bool, unfinished: Option<Action>) -> Option<(Action, Option<Interrupt>)> {
        if self.new.is_uninstalling() {
            return is_installed.then(|| (Action::Uninstall, Interrupt::of(self.new.interrupt.as_ref())));
        }
        // A config edit waits until unfinished work is done, and then runs on every node.
        let due = || Interrupt::of(due_interrupt(self.new, self.config_updates));
        match unfinished {
            Some(action) => Some((action, due().max(self.due_after_edit))),
            None => self.reconfigures.then_some((Action::Reconfigure, self.due_after_edit)),
        }
    }

    fn action_for_new_version(&self, state: &NodeState) -> Action {
        if versions(state, self.name).any(|installed| is_older(installed, &self.new.version)) {
            Action::Upgrade
        } else if versions(state, self.name).any(|installed| is_older(&self.new.version, installed)) {
            Action::Downgrade
        } else {
            Action::Install
        }
    }
}

/// The versions of a package that a node's state has.
pub(crate) fn versions<'s>(state: &'s NodeState, package: &str) -> impl Iterator<Item = &'s str> + use<'s> {
    let prefix = state_key(package, "");
    state.range(prefix.clone()..).map_while(move |(key, _)| key.strip_prefix(&prefix))
}

pub(crate) fn is_older(version: &str, other: &str) -> bool {
    Version::parse(version).zip(Version::parse(other)).is_some_and(|(version, other)| version < other)
}
