//! Are the two programs running?

use std::collections::BTreeSet;

use gatewright_cluster::{Source, resource_of};
use gatewright_k8s::{Resource, counted};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Pod, Service};
use k8s_openapi::api::discovery::v1::{Endpoint, EndpointSlice};
use kube::{Client, ResourceExt};

use super::installation::{Component, Installation};
use super::report::{Diagnosis, or_ok};
use super::{Outcome, REAPPLY, read, registration};

/// Several lease durations, to allow for the clock of the machine that this runs on.
const STALE_LEASE: SignedDuration = SignedDuration::from_mins(1);

pub async fn check_endpoints(client: &Client, installation: &Installation) -> Outcome {
    let (namespace, name) = (installation.namespace.as_str(), installation.service());
    let Some(service) = read::get::<Service>(client, namespace, name).await? else {
        return Ok(vec![Diagnosis::fault(format!("the Service {namespace}/{name} is missing"), REAPPLY)]);
    };
    let offered = service.spec.and_then(|spec| spec.ports).unwrap_or_default();
    let ours = registration::ours(client, installation).await?;
    let called: BTreeSet<i32> = ours.iter().filter_map(|registration| registration.service()?.port).collect();
    let mut problems: Vec<Diagnosis> = called
        .into_iter()
        .filter(|port| offered.iter().all(|offer| offer.port != *port))
        .map(|port| {
            Diagnosis::fault(format!("webhooks call port {port}, which the Service does not have"), REAPPLY)
        })
        .collect();

    let ready = ready_endpoints(client, namespace, name).await?;
    match ready.as_slice() {
        [] => problems
            .push(outage_cause(client, namespace, &installation.webhook, "no replica is ready").await?),
        [_] => problems.push(Diagnosis::warning(
            "only one replica is ready, so its loss would block writes",
            format!(
                "Set webhook.replicas to 2 or more, or look at the others: kubectl -n {namespace} get pods"
            ),
        )),
        [Endpoint { node_name: Some(node), .. }, others @ ..]
            if others.iter().all(|other| other.node_name.as_ref() == Some(node)) =>
        {
            problems.push(Diagnosis::warning(
                format!("every ready replica is on the node {node}"),
                format!(
                    "Once another node has room: kubectl -n {namespace} rollout restart deployment/{}",
                    installation.webhook.name
                ),
            ));
        }
        _ => {}
    }
    Ok(or_ok(problems, format!("{} are ready", counted(ready.len(), "replica"))))
}

/// One for each pod, also where the Service has two address families.
pub async fn ready_endpoints(
    client: &Client,
    namespace: &str,
    service: &str,
) -> anyhow::Result<Vec<Endpoint>> {
    let source = Source::new(resource_of::<EndpointSlice>())
        .namespace(namespace)
        .labels(format!("kubernetes.io/service-name={service}"));
    let slices: Vec<EndpointSlice> = read::list(client, source).await?;
    let family = slices.first().map(|slice| slice.address_type.clone());
    let of_family = slices.into_iter().filter(|slice| Some(&slice.address_type) == family.as_ref());
    let is_ready = |endpoint: &Endpoint| endpoint.conditions.as_ref().and_then(|it| it.ready) != Some(false);
    Ok(of_family.flat_map(|slice| slice.endpoints).filter(is_ready).collect())
}

pub async fn check_reconciler(client: &Client, installation: &Installation) -> Outcome {
    let namespace = installation.namespace.as_str();
    let diagnosis = match &installation.reconciler {
        None if installation.injects_trust() => Diagnosis::fault(
            "there is no reconciler, so injected pods wait for their trust ConfigMap",
            REAPPLY,
        ),
        None => Diagnosis::ok("not installed"),
        Some(reconciler) if reconciler.has_flag("--dry-run") => Diagnosis::warning(
            "it is in a dry run, and only logs what it would write",
            "Turn off reconciler.dryRun once the log looks right.",
        ),
        Some(reconciler) => {
            match read::get::<Lease>(client, namespace, gatewright_runtime::lease::NAME)
                .await?
                .and_then(holder)
            {
                Some(leader) => Diagnosis::ok(format!("{leader} leads")),
                None => outage_cause(client, namespace, reconciler, "no replica holds the Lease").await?,
            }
        }
    };
    Ok(vec![diagnosis])
}

fn holder(lease: Lease) -> Option<String> {
    let spec = lease.spec?;
    let is_fresh = Timestamp::now().duration_since(spec.renew_time?.0) < STALE_LEASE;
    spec.holder_identity.filter(|holder| is_fresh && !holder.is_empty())
}

/// A fault, with the cause that the component's pods show.
async fn outage_cause(
    client: &Client,
    namespace: &str,
    component: &Component,
    symptom: &str,
) -> anyhow::Result<Diagnosis> {
    let pods: Vec<Pod> =
        read::list(client, Source::new(Resource::POD).namespace(namespace).labels(&component.selector))
            .await?;
    let (kubectl, name) = (format!("kubectl -n {namespace}"), &component.name);
    let fault = |cause: &str, remedy: String| Diagnosis::fault(format!("{symptom}: {cause}"), remedy);
    Ok(match pods.iter().find_map(|pod| Some((pod.name_any(), waiting_reason(pod)?))) {
        _ if component.replicas == 0 => fault(
            "the Deployment is scaled to zero",
            format!("Run: {kubectl} scale deployment/{name} --replicas=2"),
        ),
        Some((pod, reason)) if reason.contains("Image") => fault(
            &format!("{pod} shows {reason}"),
            "Push the image where the nodes can pull it, and set image.repository and image.pullSecrets."
                .to_owned(),
        ),
        Some((pod, reason)) => {
            fault(&format!("{pod} shows {reason}"), format!("See why: {kubectl} describe pod {pod}"))
        }
        None if pods.is_empty() => fault(
            "there are no pods",
            format!("See why: {kubectl} describe replicaset -l {}", component.selector),
        ),
        None => fault(
            "its pods have started",
            format!("See what they wait for: {kubectl} logs deployment/{name}"),
        ),
    })
}

/// Why a pod's container is not running, in the kubelet's or the scheduler's word.
fn waiting_reason(pod: &Pod) -> Option<&str> {
    let status = pod.status.as_ref()?;
    let mut containers = status.container_statuses.iter().flatten();
    let waiting = containers.find_map(|it| it.state.as_ref()?.waiting.as_ref()?.reason.as_deref());
    let mut conditions = status.conditions.iter().flatten();
    let unscheduled = conditions.find(|it| it.type_ == "PodScheduled" && it.status == "False");
    let phase = status.phase.as_deref().filter(|phase| *phase != "Running");
    waiting.or(unscheduled.and_then(|it| it.reason.as_deref())).or(phase)
}
