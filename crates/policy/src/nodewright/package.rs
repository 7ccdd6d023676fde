//! The rules that look at one package alone.

use gatewright_api::{Interrupt, Kind, Package, Quantity, Resources, Version};
use gatewright_k8s::names::{LONGEST_LABEL, is_package_name};
use gatewright_k8s::{Path, listed, quoted};

use super::values::{check_duration, quantity};
use super::{config, image, pod_fields};
use crate::codes::nodewright::{
    GRACEFUL_SHUTDOWN_NEGATIVE, INTERRUPT_WITHOUT_SERVICES, PACKAGE_LABEL, PACKAGE_NAME,
    PACKAGE_NAME_MISMATCH, RESOURCES_LIMIT_BELOW_REQUEST, RESOURCES_NOT_POSITIVE, RESOURCES_PARTIAL,
    STAGE_TIMEOUT_NEGATIVE, UNINSTALL_APPLY_WITHOUT_ENABLED, VERSION_SEMVER,
};
use crate::findings::Findings;

pub struct Named<'a> {
    pub name: &'a str,
    pub package: &'a Package<'a>,
}

impl Named<'_> {
    pub fn at(&self, fields: &'static str) -> Path {
        Path::package(self.name).field(fields)
    }
}

pub fn check(kind: Kind, named: &Named<'_>, findings: &mut Findings) {
    let package = named.package;
    let has_sound_identity = check_identity(named, findings);
    image::check(named, findings);
    config::check(named, has_sound_identity, findings);
    pod_fields::check_env(named, findings);
    if let Some(resources) = &*package.resources {
        check_resources(named, resources, findings);
    }
    if let Some(interrupt) = &*package.interrupt {
        check_interrupt(interrupt, || named.at("interrupt"), findings);
    }
    if package.asks_to_uninstall() && !package.can_uninstall() {
        findings.add(
            UNINSTALL_APPLY_WITHOUT_ENABLED.at(named.at("uninstall.apply"), "is true, but enabled is not"),
        );
    }
    let shutdown = package.graceful_shutdown.as_ref();
    check_duration(shutdown, &GRACEFUL_SHUTDOWN_NEGATIVE, || named.at("gracefulShutdown"), findings);
    if kind == Kind::NodeWright {
        check_duration(
            package.stage_timeout.as_ref(),
            &STAGE_TIMEOUT_NEGATIVE,
            || named.at("stageTimeout"),
            findings,
        );
    }
}

/// Whether the name and version are fit to build other names from.
fn check_identity(named: &Named<'_>, findings: &mut Findings) -> bool {
    let Named { name, package } = *named;
    let version = &*package.version;
    if !package.name.is_empty() && package.name != name {
        let message = format!("{} differs from the package's key", quoted(&package.name));
        findings.add(PACKAGE_NAME_MISMATCH.at(named.at("name"), message).offender(&*package.name));
    }
    let has_sound_name = is_package_name(name);
    if !has_sound_name {
        findings.add(
            PACKAGE_NAME.at(Path::package(name), format!("{} is not a valid package name", quoted(name))),
        );
    }
    let (rule, message) = if Version::parse(version).is_none() {
        (&VERSION_SEMVER, format!("{} is not a semantic version", quoted(version)))
    } else {
        // All else that a label value forbids, the syntax of names and versions forbids too.
        let fault = if version.contains('+') {
            "cannot contain '+'"
        } else if version.ends_with('-') {
            "cannot end in '-'"
        } else if name.len() + 1 + version.len() > LONGEST_LABEL && has_sound_name {
            "cannot be longer than 63 characters"
        } else {
            return has_sound_name;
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

fn check_resources(named: &Named<'_>, resources: &Resources<'_>, findings: &mut Findings) {
    const FIELDS: [&str; 4] = ["cpuRequest", "cpuLimit", "memoryRequest", "memoryLimit"];
    let texts =
        [&resources.cpu_request, &resources.cpu_limit, &resources.memory_request, &resources.memory_limit];
    let at = |index: usize| named.at("resources").field(FIELDS[index]);
    let shown = |index: usize| quoted(texts[index].as_ref().map_or("", |text| &text.0));
    let values = [0, 1, 2, 3].map(|index| quantity(texts[index].as_ref(), || at(index), findings));

    // A quantity that does not decode is set, and is compared with nothing.
    let is_below = |value: Option<Quantity>, bound: Option<Quantity>| {
        value.zip(bound).is_some_and(|(value, bound)| value < bound)
    };
    let unset = (0..4).filter(|index| values[*index] == Some(Quantity::ZERO));
    match unset.clone().count() {
        0 => {}
        4 => return,
        _ => {
            let lacking = listed(unset.map(|index| FIELDS[index]), 3);
            let finding = RESOURCES_PARTIAL.at(named.at("resources"), format!("lacks {lacking}"));
            return findings.add(finding.offender(lacking));
        }
    }
    for (request, limit) in
        [(0, 1), (2, 3)].into_iter().filter(|(request, limit)| is_below(values[*limit], values[*request]))
    {
        let message = format!("{} is below {} {}", shown(limit), FIELDS[request], shown(request));
        let offender = format!("{:?}", &values[request..=limit]);
        findings.add(RESOURCES_LIMIT_BELOW_REQUEST.at(at(limit), message).offender(offender));
    }
    for index in (0..4).filter(|index| is_below(values[*index], Some(Quantity::ZERO))) {
        let finding = RESOURCES_NOT_POSITIVE.at(at(index), format!("{} is negative", shown(index)));
        findings.add(finding.offender(format!("{:?}", values[index])));
    }
}
