//! The same promises on manifests from NVIDIA's repository, which are not part of this one.

use std::collections::BTreeSet;
use std::fs;

use gatewright_api::Group;
use gatewright_testkit::{cases, gatewright, in_parallel};
use serde_json::json;

use super::check;
use super::dry_run::{assert_dry_run_agrees, cluster_with_webhook};
use super::forms::{assert_same_findings, values};

fn texts(folder: &str) -> Vec<String> {
    let entries = fs::read_dir(cases().join("manifests").join(folder)).unwrap();
    let texts: Vec<_> = entries.map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap()).collect();
    assert!(texts.len() > 10, "{folder} has only {} files", texts.len());
    texts
}

#[test]
#[ignore = "needs GATEWRIGHT_CASES"]
fn reference_manifests_get_their_verdict_in_every_form() {
    for (folder, code) in [("admitted", 0), ("denied", 1)] {
        in_parallel(&texts(folder), |text| {
            let verdict = check(text.as_str());
            assert_eq!(verdict.code, code, "{text}\n{:?}", verdict.errors());
            assert_same_findings(text);
        });
    }
}

#[test]
#[ignore = "needs GATEWRIGHT_CASES"]
fn reference_manifests_agree_with_a_dry_run() {
    let (cluster, _webhook) = cluster_with_webhook();
    let texts = [texts("admitted"), texts("denied")].concat();
    let objects = texts.iter().flat_map(values);
    let named: BTreeSet<_> =
        objects.filter_map(|it| it["spec"]["deploymentPolicy"].as_str().map(String::from)).collect();
    // A file that defines one of these policies would be an update of it, so those files go first.
    let (users, others): (Vec<_>, Vec<_>) =
        texts.iter().partition(|text| text.contains("deploymentPolicy: "));
    let agree = |text: &&String| assert_dry_run_agrees(&cluster, text, &check(text.as_str()));
    in_parallel(&others, agree);
    for name in named {
        let own = users
            .iter()
            .flat_map(values)
            .find(|it| it["kind"] == "DeploymentPolicy" && it["metadata"]["name"] == name);
        let stand_in = json!({"apiVersion": Group::Legacy.api_version(), "kind": "DeploymentPolicy",
            "metadata": {"name": name}, "spec": {"default": {"budget": {"count": 1}, "strategy": {"fixed": {}}}}});
        cluster.create(&own.unwrap_or(stand_in)).ok();
    }
    in_parallel(&users, agree);
}

#[test]
#[ignore = "needs GATEWRIGHT_CASES"]
fn reference_manifests_migrate_by_their_type_and_switches_alone() {
    in_parallel(&texts("admitted"), |text| {
        let expected: String = (text.split_inclusive('\n'))
            .map(|line| match line.trim_start().split_once(':') {
                Some(("apiVersion" | "skyhook.nvidia.com/pause" | "skyhook.nvidia.com/disable", _)) => {
                    line.replacen("skyhook.nvidia.com", "nodewright.nvidia.com", 1)
                }
                Some(("kind", _)) => line.replace("Skyhook", "NodeWright"),
                _ => line.to_owned(),
            })
            .collect();
        let migrate = |text: &str| gatewright(&["migrate", "-"]).stdin(text).run().ok();
        assert_ne!(&expected, text);
        assert_eq!(migrate(text), expected);
        assert_eq!(migrate(&expected), expected);
        assert_eq!(check(expected).errors(), [""; 0]);
    });
}
