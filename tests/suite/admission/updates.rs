//! Updates: stored faults never strand an object, and packages leave nodes in order.

use gatewright::webhook::review::Purpose::{Mutate, Validate};
use gatewright_api::{Kind, keys};
use serde_json::{Value, json};

use super::{annotated, envelope, in_package, merged, object, send, update};
use crate::admission::hook;

fn depending(edges: &[(&str, &str)]) -> Value {
    edges.iter().fold(json!({}), |changes, (from, to)| {
        let package = json!({"image": "a", "version": "1", "dependsOn": {*to: "1"}});
        merged(&changes, &json!({"spec": {"packages": {*from: package}}}))
    })
}

#[test]
fn a_stored_fault_becomes_a_warning() {
    for (fault, finding) in [
        (in_package(&json!({"image": "a:1"})), "image-inline-tag spec.packages.tune.image"),
        (in_package(&json!({"stageTimeout": "1d"})), "duration-invalid spec.packages.tune.stageTimeout"),
        (json!({"spec": {"priority": "high"}}), "wrong-type spec.priority"),
        (json!({"metadata": {"name": "n".repeat(60)}}), "name-too-long metadata.name"),
        (depending(&[("aa", "bb"), ("bb", "aa")]), "dependency-cycle spec.packages.aa.dependsOn.bb"),
    ] {
        let stored = object(Kind::NodeWright, &fault);
        for changes in [annotated(keys::PAUSE, "true"), in_package(&json!({"version": "2.0.0"}))] {
            update(&stored, &changes).assert(&[], &[finding]);
            send(hook(Mutate(Kind::NodeWright)), &envelope("UPDATE", &merged(&stored, &changes), &stored))
                .assert(&[], &[]);
        }
        let repaired = object(Kind::NodeWright, &json!({}));
        send(hook(Validate(Kind::NodeWright)), &envelope("UPDATE", &repaired, &stored)).assert(&[], &[]);
    }
}

#[test]
fn a_stored_fault_excuses_no_other() {
    let terminating =
        json!({"metadata": {"deletionTimestamp": "2027-01-01T00:00:00Z"}, "spec": {"serial": 1}});
    let stored = merged(&object(Kind::NodeWright, &in_package(&json!({"version": "x"}))), &terminating);
    update(&stored, &in_package(&json!({"version": "y"})))
        .assert(&["version-semver spec.packages.tune.version"], &["wrong-type spec.serial"]);
    assert_eq!(update(&stored, &json!({"spec": {"serial": 2}})).denials(), ["wrong-type spec.serial"]);

    let tangled = object(Kind::NodeWright, &depending(&[("aa", "bb"), ("bb", "aa")]));
    update(&tangled, &depending(&[("bb", "cc"), ("cc", "bb")]))
        .assert(&["dependency-cycle spec.packages.aa.dependsOn.bb"], &[]);
}

#[test]
fn stored_faults_can_be_repaired_one_at_a_time() {
    let edges = [("aa", "bb"), ("bb", "aa"), ("bb", "cc"), ("cc", "bb")];
    update(
        &object(Kind::NodeWright, &depending(&edges)),
        &json!({"spec": {"packages": {"aa": {"dependsOn": null}}}}),
    )
    .assert(&[], &["dependency-cycle spec.packages.bb.dependsOn.cc"]);

    let resources = |fields: Value| in_package(&json!({"resources": fields}));
    let quantities =
        json!({"cpuRequest": "1e1.5", "cpuLimit": 1, "memoryRequest": "1Gi", "memoryLimit": "1Gi"});
    let (stored, squeeze) =
        (object(Kind::NodeWright, &resources(quantities)), resources(json!({"memoryLimit": "1Mi"})));
    let squeezed = ["resources-limit-below-request spec.packages.tune.resources.memoryLimit"];
    assert_eq!(update(&stored, &squeeze).denials(), squeezed);
    update(&merged(&stored, &squeeze), &resources(json!({"cpuRequest": 1}))).assert(&[], &squeezed);
}

fn installed(uninstalling: bool, on_a_node: bool) -> Value {
    let package = in_package(&json!({"uninstall": {"enabled": true, "apply": uninstalling}}));
    let last =
        if on_a_node { json!({"tune|1.0.0": {"stage": "uninstall"}}) } else { json!({"tune|0.9.0": {}}) };
    let status = json!({"status": {"nodeState": {"a": {"x|1": {}}, "b": {"x|1": {}}, "c": last}}});
    merged(&object(Kind::NodeWright, &package), &status)
}

#[test]
fn removal_and_downgrade_wait_for_the_uninstall() {
    let removal = in_package(&Value::Null);
    let downgrade = in_package(&json!({"version": "1.0.0-rc.1", "uninstall": {"apply": false}}));
    let cancelled = "uninstall-cancelled spec.packages.tune.uninstall";
    update(&installed(false, true), &removal)
        .assert(&["package-removed-while-installed spec.packages.tune"], &[]);
    update(&installed(false, false), &removal).assert(&[], &[]);
    update(&installed(false, false), &downgrade)
        .assert(&["downgrade-without-uninstall spec.packages.tune.version"], &[]);
    update(&installed(true, true), &downgrade)
        .assert(&["downgrade-uninstall-incomplete spec.packages.tune.version"], &[cancelled]);
    update(&installed(true, false), &downgrade).assert(&[], &[cancelled]);
    update(&installed(false, true), &in_package(&json!({"version": "v1"}))).assert(&[], &[]);
}

#[test]
fn edits_during_an_uninstall_are_warned_of() {
    let stored = merged(&installed(true, true), &in_package(&json!({"interrupt": {"type": "reboot"}})));
    update(&stored, &in_package(&json!({"version": "2"})))
        .assert(&[], &["uninstall-never-installs spec.packages.tune.uninstall.apply"]);
    update(&stored, &in_package(&json!({"interrupt": null})))
        .assert(&[], &["uninstall-interrupt-removed spec.packages.tune.interrupt"]);
}

#[test]
fn a_parked_object_takes_any_step_but_cannot_be_resumed() {
    let parking = merged(&annotated(keys::PARKED, ""), &annotated(keys::PAUSE, "true"));
    let (free, removal) = (installed(false, true), in_package(&Value::Null));
    let parked = merged(&free, &parking);
    update(&parked, &removal).assert(&[], &[]);
    update(&free, &json!({"metadata": parking["metadata"], "spec": removal["spec"]}))
        .assert(&["package-removed-while-installed spec.packages.tune"], &[]);

    let early = format!("migration-early-unpause metadata.annotations[{:?}]", keys::PAUSE);
    update(&parked, &annotated(keys::PAUSE, "false")).assert(&[&early], &[]);
    update(&parked, &json!({"metadata": {"annotations": {keys::PAUSE: null}}})).assert(&[&early], &[]);
    update(&parked, &json!({"metadata": {"annotations": null}})).assert(&[], &[]);
}
