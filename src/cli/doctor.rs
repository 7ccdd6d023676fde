//! Checks an installation from outside, with the user's own rights and without changing anything.

mod certificate;
mod configurations;
mod crds;
mod dry_run;
mod installation;
mod other_webhooks;
mod read;
mod registration;
mod report;
mod rights;
mod workloads;

use gatewright_k8s::listed;
use kube::Client;

use self::installation::Installation;
use self::report::Diagnosis;
pub use self::report::{Diagnoses, Status};

/// What one check found, or why it could not run.
type Outcome = anyhow::Result<Vec<Diagnosis>>;

/// The remedy for whatever the chart should have made.
const REAPPLY: &str = "Apply the release again, with `helm upgrade` or from the manifests.";

/// Runs every check. It fails only if it cannot look for the installation.
pub async fn check_all(client: &Client, namespace: Option<&str>) -> anyhow::Result<Diagnoses> {
    let Some(installation) = Installation::find(client, namespace).await? else {
        return Ok(Diagnoses::of([("installation", not_installed(client, namespace).await)]));
    };
    let (configurations, certificate, endpoints, reconciler, crds, rights, dry_run, other_webhooks) = tokio::join!(
        configurations::check(client, &installation),
        certificate::check(client, &installation),
        workloads::check_endpoints(client, &installation),
        workloads::check_reconciler(client, &installation),
        crds::check(client, &installation),
        rights::check(client, &installation),
        dry_run::check(client, installation.injects_trust()),
        other_webhooks::check(client, &installation),
    );
    Ok(Diagnoses::of([
        ("installation", Ok(installation.describe())),
        ("configurations", configurations),
        ("certificate", certificate),
        ("endpoints", endpoints),
        ("reconciler", reconciler),
        ("crds", crds),
        ("rights", rights),
        ("dry-run", dry_run),
        ("other-webhooks", other_webhooks),
    ]))
}

pub async fn check_by_dry_run(client: &Client) -> Diagnoses {
    let outcome = dry_run::check(client, false).await.and_then(|diagnoses| {
        anyhow::ensure!(!diagnoses.is_empty(), "the cluster serves no DeploymentPolicy kind to send");
        Ok(diagnoses)
    });
    Diagnoses::of([("dry-run", outcome)])
}

/// With no webhook to answer them, configurations that were left behind block writes.
async fn not_installed(client: &Client, namespace: Option<&str>) -> Outcome {
    let place = namespace.map_or_else(|| "this cluster".to_owned(), |name| format!("the namespace {name}"));
    let mut diagnoses = vec![Diagnosis::fault(
        format!("there is no Gatewright webhook Deployment in {place}"),
        "Install the chart, or choose another --context or --namespace.",
    )];
    let mut left: Vec<String> = registration::all(client)
        .await?
        .iter()
        .filter(|hook| hook.is_from_chart() && namespace.is_none_or(|name| hook.is_served_in(name)))
        .map(|hook| hook.configuration.clone())
        .collect();
    left.dedup();
    if !left.is_empty() {
        diagnoses.push(Diagnosis::fault(
            format!("{} still call it, and block the writes that they match", listed(&left, left.len())),
            format!("Run: kubectl delete {}", left.join(" ")),
        ));
    }
    Ok(diagnoses)
}
