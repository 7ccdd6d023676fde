use gatewright_api::Group;
use gatewright_testkit::yaml;
use serde_json::json;

use super::{IN_FLIGHT, SETTLED, Site, user_with};
use crate::files::{Verdict, nodewright};

#[test]
fn both_snapshots_hold_only_deprecated_objects() {
    for (site, objects, summary) in [
        (&*SETTLED, 6, "Audited 6 objects and 0 pods: 0 errors"),
        (&*IN_FLIGHT, 8, "Audited 8 objects and 2 pods: 0 errors"),
    ] {
        let verdict = Verdict::of(site.user.gatewright(&["audit"]));
        assert_eq!(
            (verdict.code, verdict.columns(&["code"])),
            (0, vec!["legacy-deprecated".to_owned(); objects])
        );
        let table = site.user.gatewright(&["audit"]).run().ok();
        assert!(
            table.starts_with("SEVERITY") && table.contains("gpu-stack") && table.contains(summary),
            "{table}"
        );
        site.assert_only_read();
    }
}

#[test]
fn missing_rights_are_named() {
    let rules = json!([{"apiGroups": ["skyhook.nvidia.com", "nodewright.nvidia.com"], "resources": ["*"], "verbs": ["list"]}]);
    let user = user_with(&SETTLED.cluster, "auditor", &rules);
    let incomplete = user.gatewright(&["audit"]).run();
    assert!(incomplete.code == Some(2) && incomplete.stderr.contains("--skip-pods"), "{incomplete:?}");
    let finished = user.gatewright(&["audit", "--skip-pods"]).run();
    assert!(finished.code == Some(0) && finished.stderr.contains("may not list nodes"), "{finished:?}");
}

#[test]
fn a_cluster_with_both_groups_shows_stored_faults_and_plans_from_migrated_state() {
    let site = Site::load("legacy/settled.yaml");
    site.cluster.install_crds(Group::Current);
    let stored = [
        nodewright("orphan", "{deploymentPolicy: gpu-rollout}"),
        nodewright("sound", "{interruptionBudget: {count: 1}}"),
        nodewright(
            "tagged",
            "{packages: {tune: {image: 'tune:1', version: '1', gracefulShutdown: 1d}}, interruptionBudget: {count: 1}}",
        ),
    ];
    for object in yaml(&stored.join("---\n")) {
        site.cluster.create(&object).ok();
    }
    for name in ["llm-worker", "other"] {
        let pod =
            json!({"metadata": {"name": name}, "spec": {"containers": [{"name": name, "image": "worker"}]}});
        site.cluster.pods("default").create(&pod).ok();
    }

    let verdict = Verdict::of(site.user.gatewright(&["audit"]));
    let mut found = verdict.columns(&["kind", "name", "severity", "code"]);
    found.retain(|row| !row.ends_with("legacy-deprecated"));
    let expected = [
        "NodeWright orphan error policy-not-found",
        "NodeWright tagged error duration-invalid",
        "NodeWright tagged error image-inline-tag",
        "Pod llm-worker warning trust-not-injected",
    ];
    assert_eq!((verdict.code, found), (1, expected.map(String::from).to_vec()));

    let reports = yaml(&site.user.gatewright(&["audit", "--output", "policy-report"]).run().stdout);
    let [cluster, namespace] = &reports[..] else { panic!("{reports:?}") };
    assert_eq!(cluster["kind"], "ClusterPolicyReport");
    assert_eq!(cluster["summary"], json!({"pass": 1, "fail": 3, "warn": 6, "error": 0, "skip": 0}));
    assert_eq!(
        (&namespace["kind"], &namespace["metadata"]["namespace"]),
        (&json!("PolicyReport"), &json!("default"))
    );
    assert_eq!(
        namespace["results"][0]["resources"][0]["uid"],
        site.cluster.pods("default").get("llm-worker")["metadata"]["uid"]
    );

    super::plan::assert_plans_follow_the_migration(&site);
    super::plan::assert_the_inventory_corrects_the_labels(&site);
    super::plan::assert_the_old_operator_keeps_legacy_objects_writable(&site);
    site.assert_only_read();
}
