//! Reads the stored objects and facts that a command checks its files against. Nothing here writes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::bail;
use futures::{StreamExt, TryStreamExt, stream};
use gatewright_api::{DetectedOperator, Group, Kind, Mode, Operator};
use gatewright_cluster::{ClusterArgs, ReadError, Source, find_operator};
use gatewright_gpu::NodeGpus;
use gatewright_gpu::resources::NODE_STATE;
use gatewright_k8s::{Node, Resource, printable};
use gatewright_manifest::check::{Baseline, File};
use gatewright_policy::Facts;
use gatewright_rollout::NodeIndex;
use gatewright_settings::Settings;
use kube::Client;
use serde_json::Value;

use crate::cli::preflight;
use crate::cli::progress::Progress;

const READS_AT_ONCE: usize = 16;
const FORBIDDEN: u16 = 403;

// A doc comment here would replace the help of the commands that flatten it.
#[derive(clap::Args)]
pub struct Access {
    #[command(flatten)]
    cluster: ClusterArgs,
    /// The webhook's settings file, if it changes how the operator is found
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Access {
    /// Connects, and runs the discovery preflight if the files need the new group.
    pub async fn connect(&self, files: &[File]) -> anyhow::Result<Client> {
        let client = self.cluster.connect().await?;
        if files.iter().flat_map(File::candidates).any(|object| object.kind.group() == Group::Current) {
            preflight::require_current_group(&client).await?;
        }
        Ok(client)
    }

    /// The objects that `files` name, the Skyhooks of those names, every policy, and the operator's mode.
    pub async fn baseline(&self, client: &Client, files: &[File], facts: Facts) -> anyhow::Result<Baseline> {
        let settings = Settings::load(self.config.as_deref(), |_| ())?;
        let objects = || files.iter().flat_map(File::candidates);
        let mut baseline = Baseline::default();
        for kind in objects().map(|object| object.kind.policy()).collect::<BTreeSet<_>>() {
            let Some(policies) = Source::new(kind.resource()).list::<Value>(client).await? else {
                bail!(
                    "the cluster does not serve {}; its CRDs are not installed",
                    kind.group().api_version()
                );
            };
            for policy in policies {
                baseline.insert(kind, policy);
            }
        }

        let wanted: BTreeSet<(Kind, &str)> = objects()
            .filter(|object| !object.kind.is_policy())
            .flat_map(|object| [object.kind, Kind::Skyhook].map(|kind| (kind, object.name.as_str())))
            .collect();
        let progress = Progress::new("Reading stored objects", Some(wanted.len()));
        let get = async |(kind, name): (Kind, &str)| {
            Source::new(kind.resource()).get::<Value>(client, name).await.map(|stored| (kind, stored))
        };
        let mut answers = stream::iter(wanted).map(get).buffer_unordered(READS_AT_ONCE);
        let mut has_legacy = objects().any(|object| object.kind.group() == Group::Legacy);
        while let Some((kind, stored)) = answers.try_next().await? {
            progress.step();
            if let Some(stored) = stored {
                has_legacy |= kind == Kind::Skyhook;
                baseline.insert(kind, stored);
            }
        }

        // Only the rules about legacy objects ask which operator runs.
        let detected = if has_legacy { find_operator(client, &settings.operator).await } else { None };
        let mode = DetectedOperator::mode(detected.as_ref());
        if let Some(DetectedOperator { mode: Mode::Unknown, evidence }) = &detected {
            eprintln!(
                "It is not known which operator runs, so legacy objects count as read-only. {}",
                printable(evidence)
            );
        }
        baseline.live = Some(Facts { operator: Some(Operator { mode, last_known: None }), ..facts });
        Ok(baseline)
    }
}

/// What the rules know of the cluster as a whole. `nodes` spares reading them again.
pub async fn facts(client: &Client, nodes: Option<NodeIndex>) -> anyhow::Result<Facts> {
    let nodes = if nodes.is_some() { nodes } else { node_labels(client).await? };
    Ok(Facts { nodes: nodes.map(Arc::new), ..Facts::default() })
}

/// With their GPUs, counted by the inventory where there is one.
pub async fn nodes(client: &Client) -> anyhow::Result<Vec<(Node, NodeGpus)>> {
    let nodes = read_nodes(client, Source::new(Resource::NODE)).await?;
    let states = Source::new(NODE_STATE).list::<gatewright_gpu::resources::NodeState>(client).await;
    let states = unless_forbidden(states, "the GPU inventory, so GPU counts come from the nodes alone")?;
    let states = states.flatten().unwrap_or_default();
    let counts: BTreeMap<_, _> = states.iter().map(|it| (&it.spec.node_name, it.status.gpu_count)).collect();
    let with_gpus = |node: Node| {
        let gpus = NodeGpus::of(&node, counts.get(&node.metadata.name).copied().flatten());
        (node, gpus)
    };
    Ok(nodes.into_iter().map(with_gpus).collect())
}

async fn node_labels(client: &Client) -> Result<Option<NodeIndex>, ReadError> {
    let index =
        read_nodes(client, Source::new(Resource::NODE).metadata_only()).await.map(|it| NodeIndex::of(&it));
    unless_forbidden(index, "nodes, so the warnings that depend on them are left out")
}

/// For what a command can do without. The user is told what that costs.
fn unless_forbidden<T>(read: Result<T, ReadError>, loss: &str) -> Result<Option<T>, ReadError> {
    match read {
        Err(error) if error.status_code() == Some(FORBIDDEN) => {
            eprintln!("You may not list {loss}.");
            Ok(None)
        }
        read => read.map(Some),
    }
}

async fn read_nodes(client: &Client, source: Source) -> Result<Vec<Node>, ReadError> {
    let (progress, mut nodes) = (Progress::new("Reading nodes", None), Vec::new());
    let read = |json: &str| {
        progress.step();
        nodes.push(source.decode(json));
    };
    source.for_each(client, read).await?;
    nodes.into_iter().collect()
}
