//! Would the API server accept the certificate that the replicas serve?

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Secret;
use kube::Client;

use super::installation::Installation;
use super::registration::{self, Registration};
use super::report::{Diagnosis, or_ok};
use super::{Outcome, read};
use crate::webhook::certs;

const EXPIRY_NOTICE: SignedDuration = SignedDuration::from_hours(7 * 24);

/// What to do, which depends on where the certificate comes from.
struct Remedies {
    certificate: String,
    bundle: String,
}

pub async fn check(client: &Client, installation: &Installation) -> Outcome {
    let Installation { namespace, webhook, .. } = installation;
    let mounted = webhook.volume("tls").and_then(|volume| volume.secret.as_ref()?.secret_name.as_ref());
    let Some(name) = webhook.settings.certificates.secret.as_ref().or(mounted) else {
        let message = "the certificate is in no Secret, so only the dry run tests it";
        return Ok(vec![Diagnosis::warning(
            message,
            "Let the chart manage it, or set certificates.existingSecret.",
        )]);
    };
    let remedies = remedies(installation);
    let secret = read::get::<Secret>(client, namespace, name).await?;
    let Some(chain) = secret.and_then(|secret| secret.data?.remove("tls.crt")) else {
        let message = format!("the Secret {namespace}/{name} is missing or has no tls.crt");
        return Ok(vec![Diagnosis::fault(message, remedies.certificate)]);
    };

    let host = format!("{}.{namespace}.svc", installation.service());
    // With itself as the bundle, a certificate can fail only on its dates and its names.
    let verified = certs::verify(&chain.0, &chain.0, &host).map_err(anyhow::Error::from);
    let expiry = match verified.and_then(|()| Ok(certs::expiry(&chain.0)?)) {
        Ok(expiry) => expiry,
        Err(error) => {
            return Ok(vec![Diagnosis::fault(
                format!("the Secret {namespace}/{name}: {error}"),
                remedies.certificate,
            )]);
        }
    };
    let ours = registration::ours(client, installation).await?;
    let mut problems: Vec<Diagnosis> = ours
        .iter()
        .filter_map(|registration| ca_bundle_fault(registration, &chain.0, &host))
        .map(|message| Diagnosis::fault(message, &remedies.bundle))
        .collect();
    problems.dedup();
    if expiry.duration_since(Timestamp::now()) < EXPIRY_NOTICE {
        problems
            .push(Diagnosis::warning(format!("the certificate expires at {expiry}"), remedies.certificate));
    }
    Ok(or_ok(problems, format!("valid for {host} until {expiry}, and every caBundle verifies it")))
}

fn ca_bundle_fault(registration: &Registration, chain: &[u8], host: &str) -> Option<String> {
    let configuration = &registration.configuration;
    match registration.entry.client_config.ca_bundle.as_ref().filter(|bundle| !bundle.0.is_empty()) {
        None => Some(format!("a caBundle in {configuration} is empty")),
        Some(bundle) => certs::verify(chain, &bundle.0, host)
            .err()
            .map(|error| format!("a caBundle in {configuration} does not verify the certificate: {error}")),
    }
}

fn remedies(installation: &Installation) -> Remedies {
    let Installation { namespace, webhook, .. } = installation;
    let settings = &webhook.settings.certificates;
    let logs = format!("kubectl -n {namespace} logs deployment/{}", webhook.name);
    let by_replica = format!("A running replica repairs this within seconds. If none does, see why: {logs}");
    match (&settings.secret, &settings.ca_file) {
        (Some(_), _) => Remedies { certificate: by_replica.clone(), bundle: by_replica },
        (None, Some(_)) => Remedies {
            certificate: format!(
                "Put a current certificate for {}.{namespace}.svc into it.",
                installation.service()
            ),
            bundle: format!("The Secret's ca.crt must hold the CA of its tls.crt. {by_replica}"),
        },
        (None, None) => Remedies {
            certificate: format!(
                "See why cert-manager has not issued it: kubectl -n {namespace} describe certificate"
            ),
            bundle: "Check that cert-manager's cainjector runs, and that the issuer fills in ca.crt."
                .to_owned(),
        },
    }
}
