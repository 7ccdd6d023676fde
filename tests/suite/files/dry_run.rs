//! `check` against the real thing: kubectl, the API server and the webhook.

use gatewright_api::{Group, Kind};
use gatewright_testkit::{Cluster, Installation, Process, in_parallel};
use serde_json::json;

use super::{Verdict, check, manifest, nodewright};

pub fn cluster_with_webhook() -> (Cluster, (Installation, Process)) {
    let cluster = Cluster::start();
    cluster.install_crds(Group::Current);
    cluster.install_crds(Group::Legacy);
    let installation = Installation::new(&cluster, &json!({}));
    let webhook = installation.start_webhook();
    (cluster, (installation, webhook))
}

/// What kubectl prints for an error that never reaches the webhook: mostly the start of its path.
fn in_kubectls_words(error: &str) -> String {
    match error.split_once(' ').unwrap() {
        ("unknown-kind", _) => "no matches for kind".to_owned(),
        ("field-required", "metadata.name") => "resource name may not be empty".to_owned(),
        (_, path) => path.split(['.', '[']).take(2).collect::<Vec<_>>().join("."),
    }
}

/// Asserts that the dry run refuses exactly when `verdict` does, and for the webhook's rules by the same code.
#[track_caller]
pub fn assert_dry_run_agrees(cluster: &Cluster, text: &str, verdict: &Verdict) {
    let dry_run = cluster.kubectl(&["apply", "--dry-run=server", "--filename=-"]).stdin(text).run();
    assert_eq!(dry_run.code, Some(verdict.code), "{text}\n{}\n{:?}", dry_run.stderr, verdict.errors());
    assert!(!dry_run.stderr.contains("failed calling webhook"), "{}", dry_run.stderr);
    let is_named =
        |error: &String| dry_run.stderr.contains(&format!("[{}]", error.split(' ').next().unwrap()));
    let by_schema = |error: &String| error.starts_with("field-");
    if dry_run.stderr.contains("admission webhook") {
        assert!(
            verdict.errors().iter().any(|error| is_named(error) || by_schema(error)),
            "{text}\n{}",
            dry_run.stderr
        );
    } else if verdict.code != 0 {
        let is_shown = |error: &String| dry_run.stderr.contains(&in_kubectls_words(error));
        assert!(verdict.errors().iter().any(is_shown), "{text}\n{}", dry_run.stderr);
    }
}

#[test]
fn check_agrees_with_a_server_side_dry_run() {
    let (cluster, _webhook) = cluster_with_webhook();
    let apply = |text: &str| cluster.kubectl(&["apply", "--filename=-"]).stdin(text).run().ok();
    let (admitted, denied) = (manifest("admitted.yaml"), manifest("denied.yaml"));
    apply(admitted.split("\n---\n").next().unwrap());
    let documents: Vec<_> = admitted.split("\n---\n").chain(denied.split("\n---\n")).collect();
    in_parallel(&documents, |text| assert_dry_run_agrees(&cluster, text, &check(*text)));

    let at = |version: &str| {
        nodewright(
            "tuning",
            &format!(
                "{{packages: {{tune: {{image: tune, version: {version}, uninstall: {{enabled: true}}}}}}}}"
            ),
        )
    };
    let legacy = manifest("legacy.yaml").replace("skyhook-tuning", "old");
    let [skyhook, policy, _] = legacy.split("\n---").collect::<Vec<_>>()[..] else {
        panic!("three documents")
    };
    apply(&format!("{}---{policy}\n---\n{skyhook}", at("2.0.0")));
    cluster
        .kind(Kind::Skyhook)
        .subresource("status")
        .merge("old", &json!({"status": {"status": "complete"}}))
        .ok();
    let parked = json!({"gatewright.dev/parked": "", "nodewright.nvidia.com/pause": "true"});
    cluster.kind(Kind::NodeWright).merge("tuning", &json!({"metadata": {"annotations": parked}})).ok();
    let resumed = at("2.0.0")
        .replace("{name: tuning}", "{name: tuning, annotations: {nodewright.nvidia.com/pause: 'false'}}");
    for (text, code) in [
        (at("3.0.0"), None),
        (resumed, Some("migration-early-unpause")),
        (nodewright("other", "{deploymentPolicy: absent}"), Some("policy-not-found")),
        (nodewright("other", "{deploymentPolicy: racks}"), None),
        (nodewright("old", "{}"), Some("migration-early-create")),
        (skyhook.to_owned(), None),
        (skyhook.replace("1.0.0", "1.0.1"), Some("legacy-read-only")),
        (skyhook.replace("skyhook.nvidia.com/pause: \"true\"", ""), Some("legacy-read-only")),
    ] {
        let verdict =
            Verdict::of(cluster.gatewright(&["check", "-", "--against", "cluster"]).stdin(text.as_str()));
        assert_eq!(verdict.errors().first().and_then(|error| error.split(' ').next()), code, "{text}");
        assert_dry_run_agrees(&cluster, &text, &verdict);
    }
}
