//! A package's `resources`.

use gatewright_api::{Quantity, Resources};
use gatewright_k8s::{listed, quoted};

use super::package::Named;
use super::values::quantity;
use crate::codes::nodewright::{RESOURCES_LIMIT_BELOW_REQUEST, RESOURCES_NOT_POSITIVE, RESOURCES_PARTIAL};
use crate::findings::Findings;

pub fn check(named: &Named<'_>, resources: &Resources<'_>, findings: &mut Findings) {
    const FIELDS: [&str; 4] = ["cpuRequest", "cpuLimit", "memoryRequest", "memoryLimit"];
    let texts =
        [&resources.cpu_request, &resources.cpu_limit, &resources.memory_request, &resources.memory_limit];
    let at = |index: usize| named.at("resources").field(FIELDS[index]);
    let shown = |index: usize| quoted(texts[index].as_ref().map_or("", |text| &text.0));
    let values = [0, 1, 2, 3].map(|index| quantity(texts[index].as_ref(), || at(index), findings));

    // An invalid quantity counts as set, and is left out of comparisons.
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
