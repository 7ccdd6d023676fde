//! Legacy objects are read-only.

use gatewright::webhook::review::Purpose::{Mutate, Validate};
use gatewright_api::{Kind, keys};
use serde_json::{Value, json};

use super::{annotated, create, envelope, in_package, merged, object, send, update};
use crate::admission::hook;

const DEPRECATED: &[&str] = &["legacy-deprecated"];

#[test]
fn an_edit_names_each_field_and_the_object_to_edit_instead() {
    let stored = object(Kind::Skyhook, &json!({}));
    let changes = merged(
        &in_package(&json!({"version": "2", "unheardOf": 1})),
        &annotated(keys::LEGACY_PAUSE, "false"),
    );
    let response = update(&stored, &changes);
    let denials = [
        "legacy-read-only metadata.annotations[\"skyhook.nvidia.com/pause\"]",
        "legacy-read-only spec.packages.tune.unheardOf",
        "legacy-read-only spec.packages.tune.version",
    ];
    response.assert(&denials, DEPRECATED);
    assert_eq!(response.0["status"]["code"], 403);
    assert!(
        response
            .message()
            .contains("Edit NodeWright \"tuning\" (nodewrights.nodewright.nvidia.com) instead.")
    );
}

#[test]
fn a_tag_that_the_old_webhook_cut_off_is_explained() {
    let stored = object(Kind::Skyhook, &in_package(&json!({"image": "a/b"})));
    let response = update(&stored, &in_package(&json!({"image": "a/b:1.0.0"})));
    response.assert(&["legacy-read-only spec.packages.tune.image"], DEPRECATED);
    assert!(response.message().contains("remove the tag"));
    assert!(
        !update(&stored, &in_package(&json!({"image": "a/c:1.0.0"}))).message().contains("remove the tag")
    );
}

#[test]
fn writes_that_change_no_meaning_pass_whatever_the_stored_faults() {
    let faulty = json!({"image": "a:1", "gracefulShutdown": "1d", "resources": {"cpuLimit": 4}});
    let stored = object(Kind::Skyhook, &in_package(&faulty));
    for changes in [
        json!({}),
        json!({"metadata": {"labels": {"a": "b"}, "finalizers": ["c"]}}),
        annotated(keys::LEGACY_PAUSE, ""),
        in_package(&json!({"name": "tune", "env": [], "resources": {"cpuLimit": "4000m"}})),
        json!({"metadata": {"deletionTimestamp": "2027-01-01T00:00:00Z"}, "spec": {"priority": 1}}),
    ] {
        update(&stored, &changes).assert(&[], DEPRECATED);
    }
}

#[test]
fn a_create_is_validated_and_warned_of() {
    create(&object(Kind::Skyhook, &in_package(&json!({"version": "x"}))))
        .assert(&["version-semver spec.packages.tune.version"], DEPRECATED);
    create(&object(Kind::Skyhook, &in_package(&json!({"stageTimeout": "-1s"})))).assert(&[], DEPRECATED);
    create(&object(Kind::LegacyPolicy, &json!({"spec": null})))
        .assert(&["policy-budget spec.default.budget"], DEPRECATED);
}

#[test]
fn filling_in_a_policys_defaults_is_no_edit() {
    let stored = object(Kind::LegacyPolicy, &json!({}));
    let filled =
        send(hook(Mutate(Kind::LegacyPolicy)), &envelope("UPDATE", &stored, &stored)).applied_to(&stored);
    assert_ne!(filled, stored);
    update(&stored, &filled).assert(&[], DEPRECATED);
    update(&stored, &json!({"spec": {"default": {"strategy": {"fixed": {"initialBatch": 2}}}}}))
        .assert(&["legacy-read-only spec.default.strategy.fixed.initialBatch"], DEPRECATED);
    send(hook(Validate(Kind::LegacyPolicy)), &envelope("DELETE", &Value::Null, &stored))
        .assert(&[], &["not-checked metadata.name"]);
}
