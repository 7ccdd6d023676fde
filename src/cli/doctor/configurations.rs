//! Is the API server told to call us for what we must see, and for nothing that we depend on?

use gatewright_api::Kind;
use gatewright_k8s::{counted, listed};
use k8s_openapi::api::core::v1::Namespace;
use kube::core::{Selector, SelectorExt};
use kube::{Client, ResourceExt};

use super::installation::Installation;
use super::registration::{self, Registration};
use super::report::{Diagnosis, or_ok};
use super::{Outcome, REAPPLY, read};
use crate::webhook::review::{Hook, Purpose};

/// A longer timeout can use up the caller's whole deadline.
const MAX_TIMEOUT_SECONDS: i32 = 5;

pub async fn check(client: &Client, installation: &Installation) -> Outcome {
    let ours = registration::ours(client, installation).await?;
    if ours.is_empty() {
        let message = format!(
            "no webhook configuration calls the Service {}, so nothing is checked",
            installation.service()
        );
        return Ok(vec![Diagnosis::fault(message, REAPPLY)]);
    }
    let mut essential = Vec::new();
    for name in [installation.namespace.as_str(), "kube-system"] {
        essential.extend(read::get::<Namespace>(client, "", name).await?);
    }
    let needed = Hook::ALL.into_iter().filter(|hook| is_needed(*hook, installation));
    let missing = needed.filter_map(|hook| missing_operations(hook, &ours));
    let entry_faults = ours.iter().flat_map(|registration| entry_faults(registration, &essential));
    Ok(or_ok(
        missing.chain(entry_faults).collect(),
        format!("{} are registered", counted(ours.len(), "webhook")),
    ))
}

fn is_needed(hook: Hook, installation: &Installation) -> bool {
    match hook.purpose {
        Purpose::InjectTrust => installation.injects_trust(),
        Purpose::HintPlacement => installation.webhook.settings.placement.placement().is_some(),
        _ => hook.validates() || hook.kind().is_some_and(Kind::is_policy),
    }
}

/// The operations that should reach a hook and do not.
fn missing_operations(hook: Hook, ours: &[Registration]) -> Option<Diagnosis> {
    let (group, plural, operations): (_, _, &[_]) = match hook.kind() {
        None => ("", "pods", &["CREATE"]),
        Some(kind) if kind.is_policy() && hook.validates() => {
            (kind.group().name(), kind.plural(), &["CREATE", "UPDATE", "DELETE"])
        }
        Some(kind) => (kind.group().name(), kind.plural(), &["CREATE", "UPDATE"]),
    };
    let is_sent = |operation: &str| {
        let mut entries = ours.iter().filter(|it| it.path() == hook.path && it.validates == hook.validates());
        entries.any(|entry| entry.matches(group, plural, operation))
    };
    let missed: Vec<&str> = operations.iter().copied().filter(|operation| !is_sent(operation)).collect();
    let message = format!("no webhook sends {} of {plural} to {}", listed(&missed, 3), hook.path);
    (!missed.is_empty()).then(|| Diagnosis::fault(message, REAPPLY))
}

fn entry_faults(registration: &Registration, essential: &[Namespace]) -> Vec<Diagnosis> {
    let place = format!("{} in {}", registration.name(), registration.configuration);
    let Some(hook) = Hook::from_path(registration.path()) else {
        let message = format!("{place} calls {}, which is not served", registration.path());
        return vec![Diagnosis::fault(message, "Correct the path, or remove the entry.")];
    };
    let mut entry_faults = Vec::new();
    if registration.has_wildcard() {
        entry_faults.push(Diagnosis::fault(
            format!("{place} has a wildcard rule, so an outage would block unrelated writes"),
            "Name the API group and the resource in its rules.",
        ));
    }
    if registration.fails_closed() && registration.matches("", "pods", "CREATE") {
        let selector = Selector::try_from(registration.entry.namespace_selector.clone().unwrap_or_default());
        let gated = essential
            .iter()
            .filter(|it| selector.as_ref().is_ok_and(|selector| selector.matches(it.labels())));
        entry_faults.extend(gated.map(|namespace| {
            Diagnosis::fault(
                format!(
                    "{place} gates pods in {}, which may be needed to end an outage",
                    namespace.name_any()
                ),
                "Exempt that namespace in its namespaceSelector.",
            )
        }));
    }
    match (hook.fails_open, registration.fails_closed()) {
        (false, false) => entry_faults.push(Diagnosis::warning(
            format!("{place} has failurePolicy Ignore, so an outage admits everything unchecked"),
            "Set its failurePolicy to Fail.",
        )),
        (true, true) => entry_faults.push(Diagnosis::warning(
            format!("{place} has failurePolicy Fail, so an outage refuses GPU pods for the sake of a hint"),
            "Set its failurePolicy to Ignore.",
        )),
        _ => {}
    }
    if let Some(seconds) = registration.entry.timeout_seconds.filter(|seconds| *seconds > MAX_TIMEOUT_SECONDS)
    {
        entry_faults.push(Diagnosis::warning(
            format!("{place} has a timeout of {seconds} s, which can use up the caller's deadline"),
            format!("Set its timeoutSeconds to {MAX_TIMEOUT_SECONDS} or less."),
        ));
    }
    entry_faults
}
