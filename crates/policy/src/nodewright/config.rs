//! A package's `configMap`, which the operator turns into a ConfigMap and a volume, and its `configInterrupts`.

use gatewright_api::glob;
use gatewright_k8s::names::is_config_map_key;
use gatewright_k8s::quoted;

use super::package::package_path;
use super::package::{Named, check_interrupt};
use crate::codes::nodewright::{
    CONFIG_INTERRUPT_GLOB, CONFIG_INTERRUPT_KEY, CONFIG_MAP_KEY, CONFIG_MAP_NAME, CONFIG_MAP_SIZE,
    PACKAGE_VOLUME_NAME,
};
use crate::findings::Findings;

/// Kubernetes counts the values only.
const LARGEST_CONFIG_MAP: usize = 1 << 20;
/// A package's volume takes the package's name, and the pod has this volume already.
const BUILT_IN_VOLUME: &str = "root-mount";

pub fn check(named: &Named<'_>, has_valid_identity: bool, findings: &mut Findings) {
    let files = &named.package.config_map;
    let (mut key_bytes, mut bytes) = (0, 0);
    for (key, content) in files.iter() {
        (key_bytes, bytes) = (key_bytes + key.len() + 1, bytes + content.len());
        if !is_config_map_key(key) {
            let message = format!("{} cannot be a ConfigMap key", quoted(key));
            findings.add(CONFIG_MAP_KEY.at(named.at("configMap").key(key), message));
        }
    }
    if bytes > LARGEST_CONFIG_MAP {
        let message = format!("holds {bytes} bytes, and a ConfigMap takes at most {LARGEST_CONFIG_MAP}");
        findings.add(CONFIG_MAP_SIZE.at(named.at("configMap"), message).offender(format!("{files:?}")));
    }
    if !files.is_empty() {
        check_derived_names(named, has_valid_identity, findings);
    }

    for (pattern, interrupt) in named.package.config_interrupts.iter() {
        let at = || named.at("configInterrupts").key(pattern);
        check_interrupt(interrupt, at, findings);
        if files.get(pattern).is_some() {
            continue;
        }
        if !pattern.contains('*') {
            let finding = CONFIG_INTERRUPT_KEY.at(at(), format!("configMap has no key {}", quoted(pattern)));
            let finding = finding.suggest(findings.near_miss(pattern, files.keys()));
            findings.add(finding);
        } else if findings.may_match(pattern.len(), key_bytes) && !glob::matches_any(pattern, files.keys()) {
            let fault =
                if glob::is_well_formed(pattern) { "matches no configMap key" } else { "is malformed" };
            findings.add(CONFIG_INTERRUPT_GLOB.at(at(), format!("the glob {} {fault}", quoted(pattern))));
        }
    }
}

fn check_derived_names(named: &Named<'_>, has_valid_identity: bool, findings: &mut Findings) {
    let Named { name, package } = *named;
    if name == BUILT_IN_VOLUME {
        let message =
            "the package's configMap volume would have the same name as the pod's volume for the host";
        findings.add(PACKAGE_VOLUME_NAME.at(package_path(name), message));
    }
    let version = &*package.version;
    if has_valid_identity && version.as_bytes().windows(2).any(|pair| pair == b"-." || pair == b".-") {
        let message =
            format!("{} becomes part of a ConfigMap's name, which Kubernetes refuses", quoted(version));
        findings.add(CONFIG_MAP_NAME.at(named.at("version"), message).offender(version));
    }
}
