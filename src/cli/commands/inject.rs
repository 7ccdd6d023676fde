use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use gatewright_k8s::{Path, listed, printable, quoted};
use gatewright_manifest::{Input, Manifest, to_yaml};
use gatewright_policy::Finding;
use gatewright_settings::Settings;
use gatewright_trust::{Mutation, WORKER};
use serde_json::{Value, json};

/// Show a pod as the webhook would patch it
///
/// A workload such as a Deployment is shown as the pod that it would create. Other kinds are skipped.
/// Exits 1 if the webhook would refuse a pod.
#[derive(clap::Args)]
pub struct Args {
    /// A manifest, or - for standard input
    file: PathBuf,
    /// PEM file of the roots to inject; overrides the settings file
    #[arg(long, value_name = "FILE")]
    trust_bundle: Option<PathBuf>,
    /// The webhook's settings file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[arg(long, short, value_enum, default_value_t = Output::Yaml)]
    output: Output,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Yaml,
    Json,
    /// The JSON Patch alone
    Patch,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let settings =
        Settings::load(args.config.as_deref(), |it| it.trust.bundle_flag.clone_from(&args.trust_bundle))?;
    let injector = (settings.trust.injector()?)
        .context("there is no bundle to inject: give --trust-bundle, or --config with trust.bundle set")?;
    let placement = settings.placement.placement();
    let input = Input::read(&args.file)?;
    let mut out = std::io::BufWriter::new(std::io::stdout().lock());
    let (mut shown, mut refused) = (0, 0);
    let mut skipped = BTreeSet::new();
    for manifest in input.documents() {
        let manifest = manifest?;
        let Some((origin, mut pod)) = pod_in(&manifest) else {
            skipped.insert(quoted(manifest.kind_name()));
            continue;
        };
        let Mutation { patch, findings } = injector.review(&pod.to_string());
        let mut patch = patch.operations();
        let report = |field: &Path, text: &str| {
            let place = origin.steps().iter().chain(field.steps()).cloned().collect();
            let (line, column) = input.position(manifest.locate(&place).start);
            eprintln!("{}:{line}:{column}: {text}", printable(input.name()));
        };
        for finding in &findings {
            report(&finding.path, &format!("{}: {finding}", finding.level()));
        }
        if findings.iter().any(Finding::is_error) {
            refused += 1;
            continue;
        }
        json_patch::patch(&mut pod, &patch)?;
        if let Some(placement) = &placement {
            let hints = placement.review(&pod.to_string()).operations();
            json_patch::patch(&mut pod, &hints)?;
            patch.0.extend(hints.0);
        }
        if patch.is_empty() && findings.is_empty() {
            let note = format!(
                "note: unchanged, since it has no {WORKER} container, opts out or is injected already"
            );
            report(&Path::root(), &note);
        }
        match args.output {
            Output::Yaml => write!(out, "{}{}", if shown == 0 { "" } else { "---\n" }, to_yaml(&pod))?,
            Output::Json => writeln!(out, "{pod:#}")?,
            Output::Patch => writeln!(out, "{:#}", json!(patch))?,
        }
        shown += 1;
    }
    out.flush()?;
    let found = if skipped.is_empty() { String::new() } else { format!(", only {}", listed(skipped, 5)) };
    ensure!(shown + refused > 0, "{} holds no Pod and no workload with a pod template{found}", input.name());
    Ok(if refused == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The pod that a manifest is or would create, and where in the manifest it stands.
fn pod_in(manifest: &Manifest) -> Option<(Path, Value)> {
    let object = &manifest.value;
    let fields = match manifest.kind_name() {
        "Pod" => return Some((Path::root(), object.clone())),
        "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" | "Job" => "spec.template",
        "CronJob" => "spec.jobTemplate.spec.template",
        _ => return None,
    };
    let template = fields.split('.').try_fold(object, |value, field| value.get(field))?;
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": template["metadata"], "spec": template["spec"]});
    if pod["metadata"].is_null() || pod["metadata"].is_object() {
        pod["metadata"]["generateName"] = json!(format!("{}-", manifest.name()));
        if let Some(namespace) = object["metadata"].get("namespace") {
            pod["metadata"]["namespace"] = namespace.clone();
        }
    }
    Some((Path::of(fields), pod))
}
