use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use gatewright_cluster::{ClusterArgs, Source};
use gatewright_k8s::{Resource, counted, listed, printable};
use gatewright_settings::Settings;
use gatewright_trust::names::{CURRENT, LABEL};
use gatewright_trust::plan::{self, CURRENT_KEY};
use gatewright_trust::{Fingerprint, InjectedBy, LIVE_PODS, WORKER, Worker};
use serde::Serialize;

use crate::cli::output::OutputArgs;

/// List LLM worker pods by the bundle that they pin, and mark the stale ones
///
/// A pod is stale if its bundle is not the one that the reconciler has recorded as configured.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    cluster: ClusterArgs,
    /// The namespace that Gatewright runs in [default: wherever its record is found]
    #[arg(long, short)]
    namespace: Option<String>,
    /// Compare with this bundle instead
    #[arg(long, value_name = "FILE")]
    trust_bundle: Option<PathBuf>,
    /// Compare with the bundle of this settings file instead
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(Serialize)]
struct TrustStatus {
    configured: Option<String>,
    groups: Vec<Group>,
}

#[derive(Serialize)]
struct Group {
    state: State,
    fingerprint: Option<String>,
    pods: Vec<PinnedPod>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
enum State {
    Current,
    Stale,
    /// There is no configured bundle to compare with.
    Unknown,
    NotInjected,
    OptedOut,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
struct PinnedPod {
    namespace: String,
    name: String,
    injected_by_nvca: bool,
    terminating: bool,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(args: &Args) -> anyhow::Result<()> {
    let settings =
        Settings::load(args.config.as_deref(), |it| it.trust.bundle_flag.clone_from(&args.trust_bundle))?;
    let (given, client) = (settings.trust.load_bundle()?, args.cluster.connect().await?);
    let configured = match given {
        Some(bundle) => Some(bundle.fingerprint().clone()),
        None => recorded(&client, args.namespace.as_deref()).await?,
    };
    let status = TrustStatus::new(configured.as_ref(), workers(&client).await?);
    Ok(args.output.print(&status, TrustStatus::write_text)?)
}

/// The fingerprint that the reconciler recorded. Any tenant can forge one, so several are an error.
async fn recorded(client: &kube::Client, namespace: Option<&str>) -> anyhow::Result<Option<Fingerprint>> {
    let source = Source::new(Resource::CONFIG_MAP)
        .labels(format!("{LABEL}={CURRENT}"))
        .namespace(namespace.unwrap_or_default());
    let records: Vec<plan::ConfigMap> = source
        .list(client)
        .await
        .context("cannot look up the configured bundle; give it with --trust-bundle")?
        .unwrap_or_default();
    ensure!(
        records.len() <= 1,
        "several namespaces record a configured bundle ({}); name Gatewright's with --namespace",
        listed(records.iter().map(|record| &record.metadata.namespace), 5)
    );
    Ok(records.first().and_then(|record| Fingerprint::parse(record.data.get(CURRENT_KEY)?)))
}

async fn workers(client: &kube::Client) -> anyhow::Result<Vec<Worker>> {
    let mut read = Vec::new();
    let keep = |json: &str| {
        if json.contains(WORKER) {
            read.extend(Worker::read(json).transpose());
        }
    };
    Source::new(Resource::POD).fields(LIVE_PODS).for_each(client, keep).await?;
    read.into_iter().collect::<Result<_, _>>().context("cannot read a pod")
}

impl TrustStatus {
    fn new(configured: Option<&Fingerprint>, workers: Vec<Worker>) -> Self {
        let mut groups: BTreeMap<_, Vec<PinnedPod>> = BTreeMap::new();
        for Worker { namespace, name, terminating, opted_out, pin } in workers {
            let state = match (&pin, configured) {
                (Some(pin), Some(configured)) if pin.fingerprint == *configured => State::Current,
                (Some(_), Some(_)) => State::Stale,
                (Some(_), None) => State::Unknown,
                (None, _) if opted_out => State::OptedOut,
                (None, _) => State::NotInjected,
            };
            let injected_by_nvca = pin.as_ref().is_some_and(|pin| pin.by == InjectedBy::Nvca);
            let pod = PinnedPod { namespace, name, injected_by_nvca, terminating };
            groups.entry((state, pin.map(|pin| pin.fingerprint.to_string()))).or_default().push(pod);
        }
        let group = |((state, fingerprint), mut pods): (_, Vec<PinnedPod>)| {
            pods.sort();
            Group { state, fingerprint, pods }
        };
        Self {
            configured: configured.map(ToString::to_string),
            groups: groups.into_iter().map(group).collect(),
        }
    }

    fn write_text(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let unknown = "none is recorded; give one with --trust-bundle to find stale pods";
        writeln!(out, "Configured bundle: {}", self.configured.as_deref().unwrap_or(unknown))?;
        if self.groups.is_empty() {
            writeln!(out, "\nThere are no live LLM worker pods.")?;
        }
        for Group { state, fingerprint, pods } in &self.groups {
            let (mark, advice) = match state {
                State::Current => ("current", ""),
                State::Stale => ("stale", ", to be recreated"),
                State::Unknown => ("pinned", ""),
                State::NotInjected => ("not injected", ", to be recreated"),
                State::OptedOut => ("opted out", ""),
            };
            let pin = fingerprint.as_ref().map(|pin| format!("{pin} ")).unwrap_or_default();
            writeln!(out, "\n{pin}{mark}: {}{advice}", counted(pods.len(), "pod"))?;
            for pod in pods {
                let by = if pod.injected_by_nvca { " (injected by NVCA)" } else { "" };
                let leaving = if pod.terminating { " (terminating)" } else { "" };
                writeln!(out, "  {}/{}{by}{leaving}", printable(&pod.namespace), printable(&pod.name))?;
            }
        }
        Ok(())
    }
}
