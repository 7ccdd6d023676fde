mod text;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use gatewright_api::{GoDuration, Kind, Mode};
use gatewright_cluster::ClusterArgs;
use gatewright_cluster::migration::{refresh_nodes_and_config_maps, refresh_objects};
use gatewright_k8s::{Resource, Write};
use gatewright_migration::{AtRisk, ObjectStatus, Options, Snapshot, at_risk, plan, simulate};
use gatewright_settings::Settings;
use jiff::Timestamp;
use serde::Serialize;

use crate::cli::output::OutputArgs;

/// Show where the migration stands, what it will write, and what it keeps from running again
///
/// It only reads, and needs neither the reconciler nor the NodeWright CRDs.
#[derive(clap::Args)]
pub struct Args {
    /// The reconciler's settings file, if it changes the operator or migration sections
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The reconciler's rollback window, as a Go duration [default: 24h]
    #[arg(long, env = "LEGACY_CLEANUP_DELAY", value_name = "DURATION")]
    legacy_cleanup_delay: Option<GoDuration>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    mode: Mode,
    /// What shows the mode. None if no operator runs.
    operator: Option<String>,
    missing_crds: Vec<String>,
    holds: BTreeMap<String, String>,
    objects: Vec<ObjectRow>,
    rollback_window_seconds: u64,
    /// What must happen before the pending writes are made.
    pending_on: Vec<&'static str>,
    pending_writes: Vec<PendingWrite>,
    at_risk: Vec<AtRisk>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ObjectRow {
    kind: &'static str,
    name: String,
    step: &'static str,
    needs_attention: bool,
    message: String,
    window_ends: Option<Timestamp>,
}

impl From<ObjectStatus> for ObjectRow {
    fn from(report: ObjectStatus) -> Self {
        // State that has outlived its objects goes by its own name, not by that of the first node.
        let is_state = report.subject.resource == Resource::NODE && !report.name.is_empty();
        Self {
            kind: if is_state { "NodeState" } else { report.subject.resource.kind },
            name: if is_state { report.name } else { report.subject.name },
            step: report.state.into(),
            needs_attention: report.state.needs_attention(),
            message: report.message,
            window_ends: report.window_ends,
        }
    }
}

#[derive(Serialize)]
struct PendingWrite {
    verb: &'static str,
    kind: &'static str,
    namespace: String,
    name: String,
    paths: Vec<String>,
}

impl From<Write> for PendingWrite {
    fn from(write: Write) -> Self {
        let (verb, paths, target) = (write.verb(), write.paths(), write.target);
        Self { verb, kind: target.resource.kind, namespace: target.namespace, name: target.name, paths }
    }
}

impl Status {
    fn of(cluster: Snapshot, options: Options<'_>) -> Self {
        let migration = plan(&cluster, Options { max_steps: 1, ..options });
        let mut status = Self {
            mode: cluster.mode(),
            operator: cluster.operator.as_ref().map(|detected| detected.evidence.clone()),
            missing_crds: Kind::ALL
                .into_iter()
                .filter(|kind| !cluster.serves(*kind))
                .map(Kind::crd_name)
                .collect(),
            holds: migration.holds,
            objects: migration.statuses.into_iter().map(ObjectRow::from).collect(),
            rollback_window_seconds: options.cleanup_delay.as_secs(),
            pending_on: Vec::new(),
            pending_writes: Vec::new(),
            at_risk: at_risk(&cluster),
        };
        let cluster = if migration.plan.steps.is_empty() { status.suppose_ready(cluster) } else { cluster };
        simulate(cluster, options, |step| {
            status.pending_writes.extend(step.writes.into_iter().map(PendingWrite::from));
        });
        status
    }

    /// Assumes that the old operator is stopped and the CRDs are applied, to show the writes beforehand.
    fn suppose_ready(&mut self, mut cluster: Snapshot) -> Snapshot {
        if cluster.operator.take_if(|detected| detected.mode == Mode::Old).is_some() {
            self.pending_on.push("the old operator is stopped");
        }
        let missing: Vec<_> =
            [Kind::NodeWright, Kind::Policy].into_iter().filter(|kind| !cluster.serves(*kind)).collect();
        if !missing.is_empty() {
            self.pending_on.push("the NodeWright CRDs are applied");
        }
        cluster.objects.extend(missing.into_iter().map(|kind| (kind, BTreeMap::new())));
        cluster
    }
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let settings = Settings::load(args.config.as_deref(), |_| ())?;
    let (client, mut cluster) = (args.cluster.connect().await?, Snapshot::default());
    refresh_objects(&client, &settings.operator, &mut cluster).await?;
    refresh_nodes_and_config_maps(&client, &mut cluster).await?;
    let options = Options {
        now: Timestamp::now(),
        cleanup_delay: *args.legacy_cleanup_delay.unwrap_or(settings.migration.legacy_cleanup_delay),
        operator_namespaces: &settings.operator.namespaces,
        max_steps: usize::MAX,
    };
    args.output.print(&Status::of(cluster, options), text::write)?;
    Ok(ExitCode::SUCCESS)
}
