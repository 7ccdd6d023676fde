//! `dependsOn`: each entry must name a package of the same object, and there must be no cycle.

use gatewright_api::{Map, Package};
use gatewright_k8s::{printable, quoted};

use super::package::package_path;
use crate::Finding;
use crate::codes::nodewright::{DEPENDENCY_CYCLE, DEPENDENCY_MISSING, DEPENDENCY_VERSION_EMPTY};
use crate::finding::Offender;
use crate::findings::Findings;
use crate::graph::{Cycle, cycles};

const MAX_NAMES_SHOWN: usize = 30;

pub fn check(packages: &Map<'_, Package<'_>>, findings: &mut Findings) {
    let mut edges = Vec::new();
    for (from, (name, package)) in packages.iter().enumerate() {
        for (needed, version) in package.depends_on.iter() {
            let at = || package_path(name).field("dependsOn").key(needed);
            let found = packages.position(needed);
            edges.extend(found.map(|to| (from, to)));
            let finding = match found.map(|to| &packages.entries()[to].1.version) {
                _ if version.is_empty() => DEPENDENCY_VERSION_EMPTY.at(at(), "the version is empty"),
                Some(actual) if actual == version => continue,
                Some(actual) => DEPENDENCY_MISSING
                    .at(
                        at(),
                        format!("wants version {}, but the package has {}", quoted(version), quoted(actual)),
                    )
                    .remedy(format!("Write the version exactly as the package does: {}.", quoted(actual))),
                None => DEPENDENCY_MISSING
                    .at(at(), format!("this object has no package {}", quoted(needed)))
                    .suggest(findings.near_miss(needed, packages.keys())),
            };
            findings.add(finding.offender(&**version));
        }
    }
    // A cycle needs edges both up and down the sorted names, or a self-edge. Most specs skip the search.
    if edges.iter().any(|(from, to)| from <= to) && edges.iter().any(|(from, to)| from >= to) {
        for cycle in cycles(packages.len(), &edges) {
            report_cycle(packages, &cycle, findings);
        }
    }
}

fn report_cycle(packages: &Map<'_, Package<'_>>, Cycle { path, edges }: &Cycle, findings: &mut Findings) {
    let name = |index: &usize| &*packages.entries()[*index].0;
    let shown = |index| if name(index).len() > 63 { quoted(name(index)) } else { printable(name(index)) };
    let mut names: Vec<String> = path.iter().take(MAX_NAMES_SHOWN).map(shown).collect();
    if path.len() > MAX_NAMES_SHOWN {
        names[MAX_NAMES_SHOWN - 1] = format!("({} more) -> {}", path.len() - MAX_NAMES_SHOWN, names[0]);
    }
    let at = package_path(name(&path[0])).field("dependsOn").key(name(&path[1]));
    // All edges are recorded, so that an update which adds another cycle through a stored one is denied.
    let edges = edges.iter().map(|(from, to)| (quoted(name(from)), quoted(name(to))));
    let message = format!("the packages wait for each other: {}", names.join(" -> "));
    findings.add(Finding { offender: Offender::Edges(edges.collect()), ..DEPENDENCY_CYCLE.at(at, message) });
}
