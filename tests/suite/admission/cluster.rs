//! Admission behind a real API server, registered by Service name as the chart does it.

use std::sync::LazyLock;

use gatewright_api::{Group, Kind, keys};
use gatewright_testkit::{Cluster, Installation, Process, Reply, eventually};
use serde_json::{Value, json};

use super::{annotated, causes, in_package, merged, object, warning_codes};

struct Site {
    cluster: Cluster,
    webhook: Process,
    _installation: Installation,
}

/// Each test uses names of its own.
static SITE: LazyLock<Site> = LazyLock::new(|| {
    let cluster = Cluster::start();
    cluster.install_crds(Group::Current);
    cluster.install_crds(Group::Legacy);
    for node in ["a", "b", "c", "d"] {
        let labels = json!({"gpu": "true", "host": node, "skyhook.nvidia.com/pool": "blue"});
        let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": node, "labels": labels}});
        cluster.create(&node).ok();
    }
    // What a cluster can hold from a time without a webhook.
    let faults = json!({"metadata": {"finalizers": ["example.com/hold"]}, "spec": {"deploymentPolicy": "gone",
        "interruptionBudget": null, "packages": {"tune": {"gracefulShutdown": "1d"}}}});
    cluster.create(&named(Kind::NodeWright, "stranded", &faults)).ok();
    let installation = Installation::new(&cluster, &json!({}));
    Site { webhook: installation.start_webhook(), cluster, _installation: installation }
});

fn named(kind: Kind, name: &str, changes: &Value) -> Value {
    merged(&object(kind, changes), &json!({"metadata": {"name": name}}))
}

fn paced_by(policy: &str) -> Value {
    json!({"spec": {"deploymentPolicy": policy, "interruptionBudget": null}})
}

fn warnings(reply: &Reply) -> Vec<String> {
    assert!(reply.is_ok(), "{}", reply.message());
    warning_codes(reply.warnings.iter().map(String::as_str))
}

#[track_caller]
fn assert_denied(reply: &Reply, code: u16, finding: &str) {
    assert_eq!((reply.code, causes(&reply.body)), (code, vec![finding.to_owned()]), "{}", reply.message());
}

fn kubectl_apply(objects: &[&Value]) -> gatewright_testkit::Finished {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    SITE.cluster.kubectl(&["apply", "-f", "-"]).stdin(list.to_string()).run()
}

#[test]
fn every_way_of_writing_a_nodewright_is_judged() {
    let nodewrights = SITE.cluster.kind(Kind::NodeWright);
    let resources =
        json!({"cpuRequest": "4000m", "cpuLimit": 4, "memoryRequest": "8192Mi", "memoryLimit": "8Gi"});
    let sound = named(Kind::NodeWright, "verbs", &in_package(&json!({"resources": resources})));
    let fault = in_package(&json!({"version": "secret-sauce"}));
    let (faulty, finding) = (merged(&sound, &fault), "version-semver spec.packages.tune.version");

    assert_denied(&nodewrights.create(&faulty), 403, finding);
    assert_denied(&SITE.cluster.kind(Kind::NodeWright).dry_run().create(&faulty), 403, finding);
    SITE.cluster.kind(Kind::NodeWright).dry_run().create(&sound).ok();
    assert_eq!(nodewrights.find("verbs"), None);
    assert_eq!(nodewrights.apply(&sound).ok()["spec"]["packages"], sound["spec"]["packages"]);
    assert_denied(&nodewrights.apply(&faulty), 403, finding);
    assert_denied(&nodewrights.merge("verbs", &fault), 403, finding);
    let undecodable = nodewrights.merge("verbs", &in_package(&json!({"stageTimeout": "1d"})));
    assert_denied(&undecodable, 400, "duration-invalid spec.packages.tune.stageTimeout");

    let shown = kubectl_apply(&[&merged(&faulty, &in_package(&json!({"image": "a:1"})))]).failed();
    assert!(
        shown.contains("denied the request: 2 faults:\n  - spec.packages.tune.image: contains the tag"),
        "{shown}"
    );
    nodewrights.delete("verbs").ok();
    assert!(!SITE.webhook.log().contains("secret-sauce"));
}

#[test]
fn an_object_with_stored_faults_can_be_paused_and_deleted() {
    let nodewrights = SITE.cluster.kind(Kind::NodeWright);
    let stored =
        ["policy-not-found spec.deploymentPolicy", "duration-invalid spec.packages.tune.gracefulShutdown"];
    assert_eq!(warnings(&nodewrights.merge("stranded", &annotated(keys::PAUSE, "true"))), stored);
    nodewrights.delete("stranded").ok();
    assert_denied(&nodewrights.merge("stranded", &paced_by("other")), 403, stored[0]);
    nodewrights.merge("stranded", &json!({"metadata": {"finalizers": null}})).ok();
    assert_eq!(nodewrights.find("stranded"), None);
}

#[test]
fn a_policy_is_defaulted_found_at_once_and_protected() {
    for [user, policy] in [Group::Current.kinds(), Group::Legacy.kinds()] {
        let name = format!("canary-{}", user.plural());
        let labelled = named(policy, &name, &json!({"metadata": {"labels": {"test": "in-use"}}}));
        kubectl_apply(&[&labelled, &named(user, &name, &paced_by(&name))]).ok();
        let policies = SITE.cluster.kind(policy);
        assert_eq!(policies.get(&name)["spec"]["default"]["strategy"]["fixed"]["safetyLimit"], 50);

        let misspelt = SITE.cluster.create(&named(user, "misspelt", &paced_by(&name[1..])));
        assert_denied(&misspelt, 403, "policy-not-found spec.deploymentPolicy");
        assert!(misspelt.message().contains(&format!("Did you mean {name:?}?")), "{}", misspelt.message());
        for elsewhere in [name.as_str(), "../nodes/a"] {
            let across = SITE.cluster.create(&named(user.counterpart(), "across", &paced_by(elsewhere)));
            assert_denied(&across, 403, "policy-not-found spec.deploymentPolicy");
        }

        for refused in [policies.delete(&name), SITE.cluster.kind(policy).labels("test=in-use").delete_all()]
        {
            assert_denied(&refused, 403, "policy-in-use metadata.name");
            assert!(refused.message().contains(&format!("in use by 1 {}: {name}", user.name())));
        }
        SITE.cluster.kind(user).delete(&name).ok();
        policies.delete(&name).ok();
    }
}

#[test]
fn a_skyhook_can_be_applied_again_and_deleted_but_not_edited() {
    let skyhooks = SITE.cluster.kind(Kind::Skyhook);
    let manifest = named(Kind::Skyhook, "frozen", &in_package(&json!({"gracefulShutdown": "60s"})));
    // The old webhook stored names and durations in its own spelling.
    let stored = json!({"metadata": {"finalizers": [keys::LEGACY_FINALIZER]},
        "spec": {"packages": {"tune": {"name": "tune", "gracefulShutdown": "1m0s"}}}});
    assert_eq!(warnings(&skyhooks.create(&merged(&manifest, &stored))), ["legacy-deprecated"]);
    assert!(
        kubectl_apply(&[&manifest])
            .stderr
            .contains("Warning: Skyhook in skyhook.nvidia.com/v1alpha1 is deprecated")
    );
    assert_eq!(skyhooks.get("frozen")["spec"]["packages"]["tune"]["gracefulShutdown"], "60s");

    let edit = skyhooks.merge("frozen", &json!({"spec": {"priority": 1}}));
    assert_denied(&edit, 403, "legacy-read-only spec.priority");
    assert_eq!(edit.warnings.len(), 1);
    skyhooks.delete("frozen").ok();
    skyhooks.merge("frozen", &json!({"metadata": {"finalizers": null}})).ok();
    assert_eq!(skyhooks.find("frozen"), None);
}

#[test]
fn selectors_and_reboots_are_weighed_against_the_nodes() {
    let trial = || SITE.cluster.kind(Kind::NodeWright).dry_run();
    let selecting = |key: &str| json!({"spec": {"nodeSelectors": {"matchLabels": {key: "blue"}}}});
    let renamed = trial().create(&named(Kind::NodeWright, "reach", &selecting("nodewright.nvidia.com/pool")));
    assert_eq!(warnings(&renamed), ["selector-matches-no-node spec.nodeSelectors"]);
    assert!(renamed.warnings[0].ends_with("did you mean \"skyhook.nvidia.com/pool\"?"));
    SITE.cluster.nodes().merge("a", &json!({"metadata": {"labels": {"tint": "blue"}}})).ok();
    eventually("the new label is seen", || {
        warnings(&trial().create(&named(Kind::NodeWright, "reach", &selecting("tint")))).is_empty()
    });

    let rebooting = json!({"interrupt": {"type": "reboot"}, "configMap": {"grub": "1", "motd": "1"},
        "configInterrupts": {"gr*": {"type": "reboot"}}});
    let budget = |count: u8| json!({"spec": {"interruptionBudget": {"count": count}}});
    let all_at_once = &["reboots-all-at-once spec.interruptionBudget"][..];
    let wide = merged(&named(Kind::NodeWright, "reach", &in_package(&rebooting)), &budget(4));
    assert_eq!(warnings(&SITE.cluster.create(&wide)), all_at_once);
    for (changes, expected) in [
        (in_package(&json!({"version": "2"})), all_at_once),
        (in_package(&json!({"configMap": {"grub": "2"}})), all_at_once),
        (in_package(&json!({"configMap": {"motd": "2"}})), &[]),
        (in_package(&json!({"configMap": {"motd": null}})), all_at_once),
        (merged(&in_package(&json!({"version": "2"})), &budget(3)), &[]),
        (json!({"spec": {"priority": 1}}), &[]),
    ] {
        assert_eq!(warnings(&trial().merge("reach", &changes)), expected, "{changes}");
    }
    let hasty = json!({"spec": {"default": {"strategy": {"fixed": {"initialBatch": 9}}}}});
    SITE.cluster.create(&named(Kind::Policy, "hasty", &hasty)).ok();
    let changes = merged(&paced_by("hasty"), &in_package(&json!({"version": "2"})));
    assert_eq!(warnings(&trial().merge("reach", &changes)), ["reboots-all-at-once spec.deploymentPolicy"]);
}

#[test]
fn a_review_of_twelve_megabytes_is_served() {
    // The API server writes each of these characters as six bytes.
    let package = json!({"image": "a", "version": "1", "configMap": {"script": "<".repeat(1 << 20)}});
    let large =
        named(Kind::NodeWright, "large", &json!({"spec": {"packages": {"aa": package, "bb": package}}}));
    let trial = SITE.cluster.kind(Kind::NodeWright).dry_run();
    assert_eq!(warnings(&trial.create(&large)), [""; 0]);
    let faulty = merged(&large, &in_package(&json!({"version": "x"})));
    assert_denied(&trial.create(&faulty), 403, "version-semver spec.packages.tune.version");
}

#[test]
fn the_crds_default_constrain_and_print() {
    let nodewrights = SITE.cluster.kind(Kind::NodeWright);
    let changes = json!({"spec": {"drainConfig": {}, "packages": {"tune": {"uninstall": {}}}}});
    let spec = &nodewrights.create(&named(Kind::NodeWright, "columns", &changes)).ok()["spec"];
    assert_eq!((&spec["priority"], &spec["sequencing"]), (&json!(200), &json!("node")));
    assert_eq!(spec["drainConfig"]["force"], true);
    assert_eq!(spec["packages"]["tune"]["uninstall"], json!({"enabled": false, "apply": false}));
    let invalid = nodewrights.merge("columns", &in_package(&json!({"containerSHA": "x"})));
    assert_denied(&invalid, 422, "FieldValueInvalid spec.packages.tune.containerSHA");

    let table = SITE.cluster.kubectl(&["get", "nodewright", "columns"]).run().ok();
    let heading = table.lines().next().unwrap().split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(heading, "NAME STATUS PRIORITY AGE NODES IN-PROGRESS COMPLETE NODES PACKAGES POLICY");
    for (argument, group) in [("nodewright", Group::Current), ("skyhook", Group::Legacy)] {
        let printed = gatewright_testkit::gatewright(&["crds", argument]).run().ok();
        let read = SITE
            .cluster
            .kubectl(&["create", "--dry-run=client", "-o", "json", "-f", "-"])
            .stdin(printed)
            .run()
            .ok();
        let read: Vec<Value> =
            serde_json::Deserializer::from_str(&read).into_iter().map(Result::unwrap).collect();
        assert_eq!(read, gatewright_api::crd::for_group(group));
    }
}

#[test]
fn crds_may_come_late_and_a_failed_read_is_never_absence() {
    let cluster = Cluster::start();
    let installation = Installation::new(&cluster, &json!({}));
    let webhook = installation.start_webhook();
    cluster.install_crds(Group::Current);
    cluster.create(&named(Kind::Policy, "late", &json!({}))).ok();
    cluster.create(&named(Kind::NodeWright, "late", &paced_by("late"))).ok();
    eventually("the policy is cached", || {
        webhook.metric("gatewright_cache_objects{cache=\"policies\"}") == Some(1.0)
    });

    let bindings = cluster.resource("rbac.authorization.k8s.io/v1", "ClusterRoleBinding");
    bindings.labels("app.kubernetes.io/name=gatewright").delete_all().ok();
    let unknown = named(Kind::NodeWright, "unknown", &paced_by("unknown"));
    eventually("the rights are gone", || cluster.create(&unknown).code != 403);
    assert_denied(&cluster.create(&unknown), 429, "lookup-failed");
    assert_denied(&cluster.kind(Kind::Policy).delete("late"), 429, "lookup-failed");
    cluster.kind(Kind::NodeWright).merge("late", &annotated(keys::PAUSE, "true")).ok();
}
