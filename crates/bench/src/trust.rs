//! The trust controller and the trust commands, at a usual size and at ten times that.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Context;
use gatewright_testkit::{
    Cluster, Process, Program, eventually_within, fixture, gatewright, in_parallel, scratch,
};
use gatewright_trust::{Bundle, Injector, TrustSettings};
use serde_json::{Value, json};

const TIMEOUT: Duration = Duration::from_mins(10);
const CONFIG_MAP: &str = "nvcf-transport-trust-bundle";

/// The trust controller, `trust status`, `trust fingerprint`, `install-trust` and `inject`
#[derive(clap::Args)]
pub struct Args {
    /// Worker pods in the smaller run. Half share one namespace, and the others have one each
    #[arg(long, default_value_t = 200)]
    pods: usize,
}

pub async fn run(args: &Args) -> anyhow::Result<()> {
    let pods = args.pods;
    let measure = move || {
        for scale in [1, 10] {
            println!("\n{} pods", pods * scale);
            commands(pods * scale, 15 * scale)?;
            controller(pods * scale)?;
        }
        Ok(())
    };
    tokio::task::spawn_blocking(measure).await?
}

fn report(what: &str, time: Duration) {
    println!("  {what:<52} {:>9.1} ms", time.as_secs_f64() * 1000.0);
}

/// The median of five runs.
fn time_command(what: &str, command: impl Fn() -> Program) {
    let mut times = [(); 5].map(|()| {
        let started = Instant::now();
        command().run().ok();
        started.elapsed()
    });
    times.sort();
    report(what, times[2]);
}

/// As large as the pods that NVCA makes.
fn worker_pod(name: &str, namespace: &str) -> Value {
    let container = |name: &str, variables: usize| {
        let variable = |index| json!({"name": format!("FUNCTION_SETTING_{index}"), "value": "x".repeat(40)});
        json!({
            "name": name,
            "image": format!("registry.example.com/{name}:1.2.0"),
            "env": (0..variables).map(variable).collect::<Value>(),
            "resources": {"requests": {"cpu": "500m", "memory": "512Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}},
        })
    };
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {
            "initContainers": [container("init", 40)],
            "containers": [container("llm-worker", 45), container("llm-credential-manager", 20)],
        },
    })
}

fn commands(pods: usize, certificates: usize) -> anyhow::Result<()> {
    let folder = scratch();
    let (manifest, roots) = (folder.path().join("pods.yaml"), folder.path().join("roots.pem"));
    let documents =
        (0..pods).map(|index| gatewright_manifest::to_yaml(&worker_pod(&format!("worker-{index}"), "team")));
    fs::write(&manifest, documents.collect::<Vec<_>>().join("---\n"))?;
    fs::write(&roots, fs::read(fixture("trust/root-b.pem"))?.repeat(certificates))?;
    let pin = Bundle::read(&roots)?.fingerprint().to_string();

    time_command(&format!("trust fingerprint, {certificates} certificates"), || {
        gatewright(&["trust", "fingerprint"]).arg(&roots)
    });
    time_command(&format!("install-trust, {certificates} certificates"), || {
        let files = ["--system-bundle=roots.pem", "--trust-bundle=roots.pem", "--output-bundle=merged.pem"];
        gatewright(&["install-trust", "--expected-fingerprint", &pin]).args(files).current_dir(folder.path())
    });
    time_command("inject, all pods in one file", || {
        gatewright(&["inject", "--trust-bundle"]).arg(&roots).arg(&manifest)
    });
    Ok(())
}

fn create_injected(cluster: &Cluster, injector: &Injector, pods: &[(String, String)]) {
    in_parallel(pods, |(namespace, name)| {
        let mut pod = worker_pod(name, namespace);
        let patch = injector.review(&pod.to_string()).patch.operations();
        json_patch::patch(&mut pod, &patch).expect("the patch applies");
        cluster.create(&pod).ok();
    });
}

fn start_reconciler(cluster: &Cluster, bundle: &Path) -> Process {
    cluster.reconciler(&["--admin-listen", "127.0.0.1:0", "--trust-bundle"]).arg(bundle).spawn()
}

fn wait_for_decisions(reconciler: &Process, reason: &str, count: usize) {
    let series = format!(r#"gatewright_decisions_total{{controller="trust",reason="{reason}""#);
    let count = f64::from(u32::try_from(count).unwrap_or(u32::MAX));
    eventually_within(TIMEOUT, reason, || reconciler.metric(&series) >= Some(count));
}

fn controller(pods: usize) -> anyhow::Result<()> {
    let cluster = Cluster::start();
    let (old, new) = (fixture("trust/root-a.pem"), fixture("trust/bundle-ab.pem"));
    let injector = injector_of(&old)?;
    let namespaces: Vec<String> = (0..=pods / 2).map(|index| format!("team-{index}")).collect();
    in_parallel(&namespaces, |name| cluster.create_namespace(name));
    let namespace_of = |index| namespaces.get(index).unwrap_or(&namespaces[0]).clone();
    let workers: Vec<_> = (0..pods).map(|index| (namespace_of(index), format!("worker-{index}"))).collect();
    create_injected(&cluster, &injector, &workers);

    let started = Instant::now();
    let reconciler = start_reconciler(&cluster, &old);
    wait_for_decisions(&reconciler, "TrustBundlePlaced", namespaces.len());
    report(&format!("start, and place {} ConfigMaps", namespaces.len()), started.elapsed());
    report("  the reconciler's CPU for that", reconciler.cpu_time());

    let (started, config_maps) = (Instant::now(), cluster.config_maps(&namespaces[0]));
    config_maps.delete(CONFIG_MAP).ok();
    eventually_within(TIMEOUT, "the ConfigMap is restored", || config_maps.find(CONFIG_MAP));
    report("restore one deleted ConfigMap", started.elapsed());
    time_command("trust status", || cluster.gatewright(&["trust", "status"]));

    let mut peak = reconciler.peak_memory();
    reconciler.terminate();
    in_parallel(&workers, |(namespace, name)| drop(cluster.pods(namespace).delete_now(name).ok()));
    let injector = injector_of(&new)?;
    create_injected(&cluster, &injector, &workers);
    let started = Instant::now();
    let reconciler = start_reconciler(&cluster, &new);
    wait_for_decisions(&reconciler, "TrustBundleRetired", namespaces.len());
    report("start, and rotate every ConfigMap", started.elapsed());
    report("  the reconciler's CPU for that", reconciler.cpu_time());
    peak = peak.max(reconciler.peak_memory());
    println!("  {:<52} {:>9} MB", "the reconciler's peak memory", peak / 1_000_000);
    Ok(())
}

fn injector_of(bundle: &Path) -> anyhow::Result<Injector> {
    let mut settings = TrustSettings::default();
    settings.bundle_flag = Some(bundle.to_owned());
    settings.injector()?.context("a bundle was given")
}
