//! Does another webhook, such as the operator's own, decide on the same resources?

use std::collections::BTreeMap;

use gatewright_api::Kind;
use kube::Client;

use super::Outcome;
use super::installation::Installation;
use super::registration::{self, Registration};
use super::report::{Diagnosis, or_ok};
use super::workloads::ready_endpoints;

pub async fn check(client: &Client, installation: &Installation) -> Outcome {
    let all = registration::all(client).await?;
    let mut others: BTreeMap<&str, Vec<&Registration>> = BTreeMap::new();
    for other in all.iter().filter(|other| !other.calls(installation) && is_on_our_kinds(other)) {
        others.entry(&other.configuration).or_default().push(other);
    }
    let mut problems = Vec::new();
    for (configuration, entries) in others {
        let is_dead =
            match entries.iter().filter(|entry| entry.fails_closed()).find_map(|entry| entry.service()) {
                Some(service) => ready_endpoints(client, &service.namespace, &service.name).await?.is_empty(),
                None => false,
            };
        problems.push(if is_dead {
            Diagnosis::fault(
                format!("{configuration} gates the same resources, and its Service has no ready endpoint"),
                format!("It blocks users and the migration. If its operator is stopped or gone: kubectl delete {configuration}"),
            )
        } else {
            Diagnosis::warning(
                format!("{configuration} gates the same resources, so a write needs both webhooks"),
                "If it is the NodeWright operator's, set webhook.enable=false in that chart to leave them to Gatewright.",
            )
        });
    }
    Ok(or_ok(problems, "no other webhook names NodeWrights, Skyhooks or their policies"))
}

fn is_on_our_kinds(registration: &Registration) -> bool {
    Kind::ALL.into_iter().any(|kind| {
        let group = kind.group().name();
        let matches = |operation| registration.matches(group, kind.plural(), operation);
        registration.names_group(group) && ["CREATE", "UPDATE", "DELETE"].into_iter().any(matches)
    })
}
