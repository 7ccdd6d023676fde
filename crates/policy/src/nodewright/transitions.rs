//! Removing, downgrading and uninstalling packages.

use std::cell::LazyCell;

use gatewright_api::{Package, Version};
use gatewright_k8s::quoted;
use gatewright_rollout::progress::state_key;

use super::Decoded;
use super::package::package_path;
use crate::codes::nodewright::{
    DOWNGRADE_UNINSTALL_INCOMPLETE, DOWNGRADE_WITHOUT_UNINSTALL, PACKAGE_REMOVED_WHILE_INSTALLED,
    UNINSTALL_CANCELLED, UNINSTALL_INTERRUPT_REMOVED, UNINSTALL_NEVER_INSTALLS,
};
use crate::findings::Findings;

pub fn check(new: Decoded<'_>, old: Option<Decoded<'_>>, findings: &mut Findings) {
    for (name, package) in new.1.packages.iter().filter(|(_, package)| package.is_uninstalling()) {
        let before = old.and_then(|(_, spec)| spec.packages.get(name));
        let at = |field| package_path(name).field(field);
        if before.is_none_or(|before| before.version != package.version) {
            let message = format!("is true, so version {} will never be installed", quoted(&package.version));
            findings.add(UNINSTALL_NEVER_INSTALLS.at(at("uninstall.apply"), message));
        }
        let had_interrupt = |before: &Package<'_>| before.is_uninstalling() && before.interrupt.is_some();
        if package.interrupt.is_none() && before.is_some_and(had_interrupt) {
            let message = "removing it during an uninstall can strand a node that is waiting for it";
            findings.add(UNINSTALL_INTERRUPT_REMOVED.at(at("interrupt"), message));
        }
    }
    if let Some(old) = old {
        check_uninstallable(new, old, findings);
    }
}

fn check_uninstallable((object, spec): Decoded<'_>, (old, old_spec): Decoded<'_>, findings: &mut Findings) {
    // After a rollback, the migration applies in one update what took several steps on the Skyhook.
    let is_enforced = !(object.annotations.is_parked && old.annotations.is_parked);
    let uninstallable = || old_spec.packages.iter().filter(|(_, package)| package.can_uninstall());
    let installed = LazyCell::new(|| {
        old.installed(uninstallable().map(|(name, package)| state_key(name, &package.version)).collect())
    });
    for (name, before) in uninstallable() {
        let is_installed = || installed.contains(&state_key(name, &before.version));
        let Some(package) = spec.packages.get(name) else {
            if is_enforced && is_installed() {
                let message = format!("version {} is still installed on some node", quoted(&before.version));
                findings.add(PACKAGE_REMOVED_WHILE_INSTALLED.at(package_path(name), message));
            }
            continue;
        };
        let at = |field| package_path(name).field(field);
        if before.is_uninstalling() && !package.is_uninstalling() {
            let message =
                format!("the uninstall of {} is cancelled, so cleaned nodes install it again", quoted(name));
            findings.add(UNINSTALL_CANCELLED.at(at("uninstall"), message));
        }
        let versions = Version::parse(&before.version).zip(Version::parse(&package.version));
        if is_enforced && versions.is_some_and(|(from, to)| to < from) {
            let (from, to) = (quoted(&before.version), quoted(&package.version));
            if !before.is_uninstalling() {
                let message = format!("going down from {from} to {to} needs an uninstall first");
                findings.add(DOWNGRADE_WITHOUT_UNINSTALL.at(at("version"), message));
            } else if is_installed() {
                let message = format!("cannot go down to {to} while {from} is still installed on some node");
                findings.add(DOWNGRADE_UNINSTALL_INCOMPLETE.at(at("version"), message));
            }
        }
    }
}
