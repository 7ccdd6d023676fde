//! Reads from a cluster what applying some files would meet there. Nothing here writes.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, bail};
use futures::{StreamExt, TryStreamExt, stream};
use gatewright_api::{Group, Kind, Mode, Operator};
use gatewright_gpu::resources::NODE_STATE;
use gatewright_insight::Node;
use gatewright_k8s::{names, printable};
use gatewright_manifest::check::{Baseline, File, Live};
use gatewright_migration::DetectedOperator;
use gatewright_policy::Nodes;
use gatewright_reconciler::inventory;
use gatewright_reconciler::migration::find_operator;
use gatewright_runtime::client::ClusterArgs;
use gatewright_runtime::{ReadError, Source};
use gatewright_settings::Settings;
use k8s_openapi::api::core::v1::Node as CoreNode;
use kube::Client;
use serde_json::Value;

use crate::preflight;
use crate::progress::Progress;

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

    /// The objects that `files` name, their legacy twins, every policy, and the operator's mode.
    pub async fn baseline(
        &self,
        client: &Client,
        files: &[File],
        nodes: Option<Nodes>,
    ) -> anyhow::Result<Baseline> {
        let settings = Settings::load(self.config.as_deref())?;
        let objects = || files.iter().flat_map(File::candidates);
        let mut baseline = Baseline::default();
        for kind in objects().map(|object| object.kind.policy()).collect::<BTreeSet<_>>() {
            let Some(policies) = Source::kind(kind).list::<Value>(client).await? else {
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
            .filter(|object| !object.kind.is_policy() && names::is_dns_subdomain(&object.name))
            .flat_map(|object| [object.kind, Kind::Skyhook].map(|kind| (kind, object.name.as_str())))
            .collect();
        let progress = Progress::new("Reading stored objects", Some(wanted.len()));
        let get =
            async |(kind, name)| Source::kind(kind).get(client, name).await.map(|json| (kind, name, json));
        let mut answers = stream::iter(wanted).map(get).buffer_unordered(READS_AT_ONCE);
        let mut has_legacy = objects().any(|object| object.kind.group() == Group::Legacy);
        while let Some((kind, name, json)) = answers.try_next().await? {
            progress.step();
            if let Some(json) = json {
                has_legacy |= kind == Kind::Skyhook;
                let decoded = serde_json::from_str(&json);
                baseline.insert(
                    kind,
                    decoded.with_context(|| format!("cannot decode the stored {} {name}", kind.name()))?,
                );
            }
        }

        // Only the rules about legacy objects ask which operator runs.
        let detected = if has_legacy {
            find_operator(client, &settings.operator)
                .await
                .unwrap_or_else(|error| Some(DetectedOperator::failed(error)))
        } else {
            None
        };
        let mode = DetectedOperator::mode(detected.as_ref());
        if let Some(DetectedOperator { mode: Mode::Unknown, evidence }) = &detected {
            eprintln!(
                "It is not known which operator runs, so legacy objects count as read-only. {}",
                printable(evidence)
            );
        }
        baseline.live = Some(Live { operator: Operator { mode, last_known: None }, nodes });
        Ok(baseline)
    }
}

/// With their GPU counts from the inventory, where there is one.
pub async fn nodes(client: &Client) -> anyhow::Result<Vec<Node>> {
    let mut nodes = read_nodes(client, Source::of::<CoreNode>()).await?;
    match inventory::source(NODE_STATE).list(client).await {
        Err(error) if error.status_code() == Some(FORBIDDEN) => {
            eprintln!("You may not list the GPU inventory, so GPU counts come from the nodes alone.");
        }
        states => Node::take_inventory(&mut nodes, &states?.unwrap_or_default()),
    }
    Ok(nodes)
}

/// `None`, with a word to the user, if they may not list nodes: only warnings depend on them.
pub async fn node_labels(client: &Client) -> anyhow::Result<Option<Nodes>> {
    match read_nodes(client, Source::of::<CoreNode>().metadata_only()).await {
        Ok(nodes) => Ok(Some(Node::index(&nodes))),
        Err(error) if error.downcast_ref().and_then(ReadError::status_code) == Some(FORBIDDEN) => {
            eprintln!("You may not list nodes, so the warnings that depend on them are left out.");
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

async fn read_nodes(client: &Client, source: Source) -> anyhow::Result<Vec<Node>> {
    let (progress, mut nodes) = (Progress::new("Reading nodes", None), Vec::new());
    let read = |json: &str| {
        progress.step();
        nodes.push(serde_json::from_str(json));
    };
    source.for_each(client, read).await?;
    nodes.into_iter().collect::<Result<_, _>>().context("cannot decode a node")
}
