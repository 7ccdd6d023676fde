//! What users read, and what `warn` mode changes.

use gatewright::webhook::review::Purpose::Validate;
use gatewright_api::{Kind, keys};
use serde_json::{Value, json};

use super::{annotated, create, envelope, in_package, merged, object, send_with};
use crate::admission::hook;

#[test]
fn all_faults_come_at_once_with_near_misses_and_the_cycles_path() {
    let needing = |other: &str| json!({"image": "a", "version": "1", "dependsOn": {other: "1"}});
    let packages = json!({"aa": needing("bb"), "bb": needing("cc"), "cc": needing("aa"), "dd": needing("tnue"),
        "tune": {"configMap": {"grub.conf": ""}, "configInterrupts": {"grub.cnf": {"type": "reboot"}}}});
    let response = create(&object(Kind::NodeWright, &json!({"spec": {"packages": packages}})));
    let expected = r#"3 faults:
  - spec.packages.aa.dependsOn.bb: the packages wait for each other: aa -> bb -> cc -> aa [dependency-cycle]. Remove one of these dependencies.
  - spec.packages.dd.dependsOn.tnue: this object has no package "tnue" [dependency-missing]. Did you mean "tune"? Add the package to this object, or remove the dependency.
  - spec.packages.tune.configInterrupts["grub.cnf"]: configMap has no key "grub.cnf" [config-interrupt-key]. Did you mean "grub.conf"? Use a key of configMap, or a glob with '*'."#;
    assert_eq!(response.message(), expected);
    assert_eq!(
        (&response.0["status"]["code"], &response.0["status"]["reason"]),
        (&json!(403), &json!("Forbidden"))
    );
    assert_eq!(
        response.0["auditAnnotations"]["denied"],
        "config-interrupt-key,dependency-cycle,dependency-missing"
    );
}

#[test]
fn warnings_fit_what_the_api_server_passes_on() {
    let package = json!({"image": format!("\u{1b}[2J\n{}", "é".repeat(300)), "version": "1"});
    let packages: Value = (0..60).map(|n| (format!("p{n}-{}", "x".repeat(38)), package.clone())).collect();
    let response = create(&object(Kind::Skyhook, &json!({"spec": {"packages": packages}})));
    let warnings = response.warning_texts();
    assert!(
        warnings.iter().all(|warning| warning.len() <= 256 && !warning.contains(char::is_control)),
        "{warnings:?}"
    );
    assert!(warnings.concat().len() <= 4096);
    assert!(warnings[0].contains("[legacy-deprecated]") && warnings[1].contains("[image-syntax]"));
    assert!(warnings.last().unwrap().starts_with(&format!("{} more warnings", 62 - warnings.len())));
}

#[test]
fn values_that_may_be_secret_are_never_quoted() {
    let fields = json!({"env": [{"name": "A", "value": "hunter2", "valueFrom": {}}], "resources": "hunter2",
        "configMap": {"a/b": "hunter2", "c": ["hunter2"]}, "uninstall": {"apply": "hunter2, expected hunter2"}});
    let response = create(&object(Kind::NodeWright, &in_package(&fields)));
    assert_eq!(response.denials().len(), 4);
    assert!(!response.0.to_string().contains("hunter2"), "{response:?}");
}

#[test]
fn warn_mode_relaxes_spec_and_read_only_rules_and_no_others() {
    let leniently = |hook, old: &Value, changes: &Value| {
        let review = envelope("UPDATE", &merged(old, changes), old).to_string();
        send_with(&json!({"admission": {"mode": "warn"}}), hook, review.as_bytes())
    };
    let parking = merged(&annotated(keys::PARKED, ""), &annotated(keys::PAUSE, "true"));
    let (stored, bad_version) = (object(Kind::NodeWright, &parking), in_package(&json!({"version": "x"})));
    let relaxed = leniently(hook(Validate(Kind::NodeWright)), &stored, &bad_version);
    relaxed.assert(&[], &["version-semver spec.packages.tune.version"]);
    assert_eq!(relaxed.0["auditAnnotations"], json!({"would-deny": "version-semver"}));
    leniently(hook(Validate(Kind::Skyhook)), &object(Kind::Skyhook, &json!({})), &bad_version)
        .assert(&[], &["legacy-deprecated", "legacy-read-only spec.packages.tune.version"]);

    leniently(hook(Validate(Kind::NodeWright)), &stored, &in_package(&json!({"stageTimeout": "1d"})))
        .assert(&["duration-invalid spec.packages.tune.stageTimeout"], &[]);
    leniently(hook(Validate(Kind::NodeWright)), &stored, &annotated(keys::PAUSE, "false"))
        .assert(&["migration-early-unpause metadata.annotations[\"nodewright.nvidia.com/pause\"]"], &[]);
}
