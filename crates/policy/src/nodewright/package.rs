//! The rules that look at one package alone.

use gatewright_api::{Interrupt, Package, Version};
use gatewright_k8s::names::{LONGEST_LABEL, is_dns_label};
use gatewright_k8s::{Path, quoted};

use super::{config, image, pod_fields};
use crate::codes::nodewright::{
    INTERRUPT_WITHOUT_SERVICES, PACKAGE_LABEL, PACKAGE_NAME, PACKAGE_NAME_MISMATCH,
    UNINSTALL_APPLY_WITHOUT_ENABLED, VERSION_SEMVER,
};
use crate::findings::Findings;

/// A package with its key in `spec.packages`.
pub struct Named<'a> {
    pub name: &'a str,
    pub package: &'a Package<'a>,
}

impl Named<'_> {
    pub fn at(&self, fields: &'static str) -> Path {
        package_path(self.name).field(fields)
    }
}

pub fn check(named: &Named<'_>, findings: &mut Findings) {
    let package = named.package;
    let has_valid_identity = check_identity(named, findings);
    image::check(named, findings);
    config::check(named, has_valid_identity, findings);
    pod_fields::check_env(named, findings);

    if let Some(interrupt) = &*package.interrupt {
        check_interrupt(interrupt, || named.at("interrupt"), findings);
    }
    if package.asks_to_uninstall() && !package.can_uninstall() {
        findings.add(
            UNINSTALL_APPLY_WITHOUT_ENABLED.at(named.at("uninstall.apply"), "is true, but enabled is not"),
        );
    }
}

/// Returns whether the name and version are valid, so that names derived from them are worth checking.
fn check_identity(named: &Named<'_>, findings: &mut Findings) -> bool {
    let Named { name, package } = *named;
    let version = &*package.version;
    if !package.name.is_empty() && package.name != name {
        let message = format!("{} differs from the package's key", quoted(&package.name));
        findings.add(PACKAGE_NAME_MISMATCH.at(named.at("name"), message).offender(&*package.name));
    }
    let has_valid_name = is_package_name(name);
    if !has_valid_name {
        findings.add(
            PACKAGE_NAME.at(package_path(name), format!("{} is not a valid package name", quoted(name))),
        );
    }
    let (rule, message) = if Version::parse(version).is_none() {
        (&VERSION_SEMVER, format!("{} is not a semantic version", quoted(version)))
    } else {
        // A valid name and version can break the syntax of a label value only in these ways.
        let fault = if version.contains('+') {
            "cannot contain '+'"
        } else if version.ends_with('-') {
            "cannot end in '-'"
        } else if name.len() + 1 + version.len() > LONGEST_LABEL && has_valid_name {
            "cannot be longer than 63 characters"
        } else {
            return has_valid_name;
        };
        (
            &PACKAGE_LABEL,
            format!("{} becomes a label value, which {fault}", quoted(&format!("{name}-{version}"))),
        )
    };
    findings.add(rule.at(named.at("version"), message).offender(version));
    false
}

pub fn check_interrupt(interrupt: &Interrupt<'_>, at: impl Fn() -> Path, findings: &mut Findings) {
    if interrupt.kind == "service" && interrupt.services.is_empty() {
        findings.add(
            INTERRUPT_WITHOUT_SERVICES.at(at().field("services"), "no service is listed, so none restarts"),
        );
    }
}

/// `spec.packages.NAME`.
pub(super) fn package_path(name: &str) -> Path {
    Path::of("spec.packages").key(name)
}

/// The operator's pattern, `^[a-z][-a-z0-9]{0,41}[a-z]$`.
fn is_package_name(text: &str) -> bool {
    matches!(text.as_bytes(), [b'a'..=b'z', .., b'a'..=b'z']) && text.len() <= 43 && is_dns_label(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn package_names_follow_the_operators_pattern() {
        let long = "a".repeat(44);
        assert_eq!(["k8s", "a--b", &long[..43]].map(is_package_name), [true; 3]);
        assert_eq!(["a", "cuda12", "ab\n", "Ab", "aBc", &long].map(is_package_name), [false; 6]);
    }
}
