//! Does the cluster serve the kinds that the installation works on?

use gatewright_api::{Group, Kind};
use gatewright_k8s::listed;
use kube::Client;

use super::installation::Installation;
use super::report::{Diagnosis, or_ok};
use super::{Outcome, REAPPLY, read};

const FROM_NVIDIA: &str = "Apply the CRDs of NVIDIA's NodeWright release, as the migration guide describes.";

pub async fn served(client: &Client) -> anyhow::Result<Vec<Kind>> {
    let mut served = Vec::new();
    for group in [Group::Current, Group::Legacy] {
        let names = read::served_kinds(client, group.api_version()).await?;
        served.extend(group.kinds().into_iter().filter(|kind| names.iter().any(|name| name == kind.name())));
    }
    Ok(served)
}

pub async fn check(client: &Client, installation: &Installation) -> Outcome {
    let served = served(client).await?;
    let missing = Group::Current.kinds().into_iter().filter(|kind| !served.contains(kind));
    let mut problems = match missing.collect::<Vec<_>>().as_slice() {
        [] => Vec::new(),
        [half] => vec![Diagnosis::fault(format!("the CRD {} is missing", half.crd_name()), FROM_NVIDIA)],
        _ if served.contains(&Kind::Skyhook) => {
            vec![Diagnosis::warning(
                "Skyhooks are served and NodeWrights are not, so nothing can migrate",
                FROM_NVIDIA,
            )]
        }
        _ => vec![Diagnosis::warning(
            "neither NodeWrights nor Skyhooks are served, so there is no spec to check",
            "Install NVIDIA's operator, unless you use only trust injection or the inventory.",
        )],
    };
    if installation.takes_inventory() {
        problems.extend(inventory_problems(client).await?);
    }
    Ok(or_ok(problems, format!("serves {}", listed(served.iter().map(|kind| kind.crd_name()), served.len()))))
}

async fn inventory_problems(client: &Client) -> Outcome {
    let mut problems = Vec::new();
    let ours = read::served_kinds(client, "gpu.gatewright.dev/v1alpha1").await?;
    for kind in ["GPUDevice", "GPUNodeState"].into_iter().filter(|kind| !ours.iter().any(|name| name == kind))
    {
        problems.push(Diagnosis::fault(
            format!("the inventory is on, and the CRD of {kind} is missing"),
            REAPPLY,
        ));
    }
    if !read::served_kinds(client, "nfd.k8s-sigs.io/v1alpha1").await?.iter().any(|kind| kind == "NodeFeature")
    {
        problems.push(Diagnosis::warning(
            "the inventory waits for Node Feature Discovery",
            "Install it, alone or with NVIDIA's GPU Operator. The inventory then starts by itself.",
        ));
    }
    Ok(problems)
}
