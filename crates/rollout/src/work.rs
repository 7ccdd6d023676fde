//! What the operator would do for each package on one node.

use gatewright_api::status::NodeState;
use gatewright_api::{Package, Version};
use serde::Serialize;

use crate::progress::{config_updates, due_interrupt, is_done, state_key};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Work {
    pub package: String,
    pub version: String,
    pub action: Action,
    pub interrupt: Option<Interrupt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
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
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub enum Interrupt {
    Noop,
    Service,
    RestartAllServices,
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
    /// Whether the configMap changes, and which interrupt that needs.
    pub(crate) reconfigures: bool,
    due_after_edit: Option<Interrupt>,
}

impl<'a> PackageChange<'a> {
    /// From `earlier`, the package of this name before the change, to `new`.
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
            None => Some(self.first_run(state)),
            Some(entry) if entry.stage.starts_with("uninstall") => Some(Action::Install),
            Some(_) if is_done(self.new) => None,
            Some(_) if self.old.is_some_and(is_done) => Some(Action::Interrupt),
            Some(_) => Some(Action::Finish),
        };
        let (action, interrupt) = self.work(entry.is_some(), unfinished)?;
        Some(Work { package: self.name.to_owned(), version: self.new.version.to_string(), action, interrupt })
    }

    /// The interrupt on a node that has finished all that the earlier package asked, its interrupt too.
    pub fn interrupt_on_finished_node(&self) -> Option<Interrupt> {
        let is_installed = self.old.is_some_and(|old| !old.is_uninstalling());
        self.work(is_installed, (!is_installed).then_some(Action::Install))?.1
    }

    /// `is_installed` is about this version. `unfinished` is what the node has still to do for it.
    fn work(&self, is_installed: bool, unfinished: Option<Action>) -> Option<(Action, Option<Interrupt>)> {
        if self.new.is_uninstalling() {
            return is_installed.then(|| (Action::Uninstall, Interrupt::of(self.new.interrupt.as_ref())));
        }
        // A config edit waits until the work in hand is done, and then runs on every node.
        let due = || Interrupt::of(due_interrupt(self.new, self.config_updates));
        match unfinished {
            Some(action) => Some((action, due().max(self.due_after_edit))),
            None => self.reconfigures.then_some((Action::Reconfigure, self.due_after_edit)),
        }
    }

    fn first_run(&self, state: &NodeState) -> Action {
        if versions(state, self.name).any(|installed| is_below(installed, &self.new.version)) {
            Action::Upgrade
        } else if versions(state, self.name).any(|installed| is_below(&self.new.version, installed)) {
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

pub(crate) fn is_below(version: &str, other: &str) -> bool {
    Version::parse(version).zip(Version::parse(other)).is_some_and(|(version, other)| version < other)
}
