//! Each rule on a new NodeWright, by code and path.

use gatewright_api::{Kind, keys};
use serde_json::{Value, json};

use super::{annotated, create, in_package, object};

/// Each row is a JSON merge patch, then ` => ` and the one finding that it causes.
fn rows(table: &str) -> impl Iterator<Item = (Value, &str)> {
    table.lines().map(str::trim).filter(|row| !row.is_empty()).map(|row| {
        let (changes, finding) = row.split_once(" => ").unwrap();
        (changes.parse().unwrap(), finding)
    })
}

fn create_with(changes: &Value) -> super::Response {
    create(&object(Kind::NodeWright, changes))
}

#[test]
fn faults_in_the_spec_are_denied() {
    for (spec, finding) in rows(
        r#"
        {"interruptionBudget": {"percent": 0}} => budget-both spec.interruptionBudget
        {"deploymentPolicy": "slow"} => policy-and-budget spec.interruptionBudget
        {"drainConfig": {"timeout": "-1s"}} => drain-timeout-negative spec.drainConfig.timeout
        {"drainConfig": {"gracePeriod": "-1ns"}} => drain-grace-negative spec.drainConfig.gracePeriod
        {"drainConfig": {"timeout": "1d"}} => duration-invalid spec.drainConfig.timeout
        {"nodeSelectors": {"matchLabels": {"a b": "c"}}} => node-selector spec.nodeSelectors.matchLabels["a b"]
        {"nodeSelectors": {"matchExpressions": [{"key": "a", "operator": "In"}]}} => node-selector spec.nodeSelectors.matchExpressions[0].values
        {"podNonInterruptLabels": {"matchExpressions": [{"key": "a", "operator": "Gt"}]}} => pod-selector spec.podNonInterruptLabels.matchExpressions[0].operator
        {"packages": {"cuda12": {"image": "a", "version": "1"}}} => package-name spec.packages.cuda12
        {"packages": {"root-mount": {"image": "a", "version": "1", "configMap": {"a": ""}}}} => package-volume-name spec.packages.root-mount
        "#,
    ) {
        assert_eq!(create_with(&json!({"spec": spec})).denials(), [finding]);
    }
}

#[test]
fn faults_in_a_package_are_denied() {
    for (fields, finding) in rows(
        r#"
        {"name": "other"} => package-name-mismatch name
        {"version": "1.02"} => version-semver version
        {"version": "1.0.0+build"} => package-label version
        {"version": "1.0.0-rc-"} => package-label version
        {"version": "1.0.0-a-.b", "configMap": {"a": ""}} => config-map-name version
        {"image": "localhost:5000"} => image-inline-tag image
        {"image": "a/b@"} => image-inline-digest image
        {"configMap": {"a/b": ""}} => config-map-key configMap["a/b"]
        {"configInterrupts": {"a?": {"type": "noop"}}, "configMap": {"ab": ""}} => config-interrupt-key configInterrupts["a?"]
        {"configInterrupts": {"*": {"type": "noop"}}} => config-interrupt-glob configInterrupts["*"]
        {"resources": {"cpuRequest": 1}} => resources-partial resources
        {"resources": {"cpuRequest": 1, "cpuLimit": 1, "memoryRequest": "1Gi", "memoryLimit": "1G"}} => resources-limit-below-request resources.memoryLimit
        {"resources": {"cpuRequest": -1, "cpuLimit": 1, "memoryRequest": 1, "memoryLimit": 1}} => resources-not-positive resources.cpuRequest
        {"resources": {"cpuRequest": 1, "cpuLimit": "1K", "memoryRequest": 1, "memoryLimit": 1}} => quantity-invalid resources.cpuLimit
        {"env": [{"name": "A", "valueFrom": {"resourceFieldRef": {"divisor": "1e1.5"}}}]} => quantity-invalid env[0].valueFrom.resourceFieldRef.divisor
        {"uninstall": {"apply": true}} => uninstall-apply-without-enabled uninstall.apply
        {"stageTimeout": "-1s"} => stage-timeout-negative stageTimeout
        {"gracefulShutdown": "30"} => duration-invalid gracefulShutdown
        {"dependsOn": {"base": ""}} => dependency-version-empty dependsOn.base
        {"dependsOn": {"base": "1"}} => dependency-missing dependsOn.base
        {"dependsOn": {"tune": "1.0.0"}} => dependency-cycle dependsOn.tune
        "#,
    ) {
        create_with(&in_package(&fields)).assert(&[&finding.replacen(' ', " spec.packages.tune.", 1)], &[]);
    }
}

#[test]
fn doubtful_settings_are_admitted_with_a_warning() {
    for (spec, finding) in rows(
        r#"
        {"nodeSelectors": null, "interruptionBudget": null} => every-node-at-once spec.nodeSelectors
        {"interruptionBudget": {"count": 0}} => budget-zero spec.interruptionBudget.count
        {"interruptionBudget": null, "deploymentPolicy": "slow"} => not-checked spec.deploymentPolicy
        {"autoTaintNewNodes": true} => needs-runtime-required spec.autoTaintNewNodes
        {"runtimeRequiredCordonAfter": true} => needs-runtime-required spec.runtimeRequiredCordonAfter
        {"additionalTolerations": [{"value": "a"}]} => toleration-invalid spec.additionalTolerations[0].operator
        {"additionalTolerations": [{"key": "a", "effect": "Never"}]} => toleration-invalid spec.additionalTolerations[0].effect
        {"packages": {"tune": {"image": "https://a/b"}}} => image-syntax spec.packages.tune.image
        {"packages": {"tune": {"agentImageOverride": "a:"}}} => image-syntax spec.packages.tune.agentImageOverride
        {"packages": {"tune": {"env": [{"name": "A=B"}]}}} => env-invalid spec.packages.tune.env[0].name
        {"packages": {"tune": {"env": [{"name": "A", "valueFrom": {}}]}}} => env-invalid spec.packages.tune.env[0].valueFrom
        {"packages": {"tune": {"gracefulShutdown": "-1s"}}} => graceful-shutdown-negative spec.packages.tune.gracefulShutdown
        {"packages": {"tune": {"interrupt": {"type": "service"}}}} => interrupt-without-services spec.packages.tune.interrupt.services
        {"packages": {"tune": {"uninstall": {"enabled": true, "apply": true}}}} => uninstall-never-installs spec.packages.tune.uninstall.apply
        "#,
    ) {
        create_with(&json!({"spec": spec})).assert(&[], &[finding]);
    }
    let at = |key| format!("metadata.annotations[{key:?}]");
    create_with(&annotated(keys::PAUSE, "True"))
        .assert(&[], &[&format!("pause-disable-value {}", at(keys::PAUSE))]);
    create_with(&annotated(keys::LEGACY_DISABLE, "true"))
        .assert(&[], &[&format!("legacy-annotation-ignored {}", at(keys::LEGACY_DISABLE))]);
}

#[test]
fn sound_specs_pass_in_silence() {
    for changes in [
        annotated(keys::PAUSE, "false"),
        in_package(&json!({"env": [{"name": "A", "valueFrom": {"futureRef": {}}}]})),
        json!({"spec": null}),
        json!({"spec": {"fromTheFuture": {"a": [1]}, "additionalTolerations": [{"operator": "Exists"}]}}),
        json!({"spec": {"packages": {"root-mount": {"image": "a", "version": "1"}}}}),
        in_package(
            &json!({"name": "tune", "image": "localhost:5000/org/tune", "resources": {"cpuLimit": "0"}}),
        ),
        in_package(
            &json!({"configMap": {"a.conf": ""}, "configInterrupts": {"*.[a-c]onf": {"type": "reboot"}}}),
        ),
    ] {
        create_with(&changes).assert(&[], &[]);
    }
}

#[test]
fn limits_hold_at_their_exact_edges() {
    let named = |length: usize| create_with(&json!({"metadata": {"name": "n".repeat(length)}}));
    named(50).assert(&[], &[]);
    named(51).assert(&[], &["name-long metadata.name"]);
    named(53).assert(&[], &["name-long metadata.name"]);
    named(54).assert(&["name-too-long metadata.name"], &[]);

    let labelled =
        |length: usize| create_with(&in_package(&json!({"version": "1".repeat(length - "tune-".len())})));
    labelled(63).assert(&[], &[]);
    labelled(64).assert(&["package-label spec.packages.tune.version"], &[]);

    let filled = |bytes: usize| {
        create_with(&in_package(&json!({"configMap": {"a": "x".repeat(bytes - 2), "b": "é"}})))
    };
    filled(1 << 20).assert(&[], &[]);
    filled((1 << 20) + 1).assert(&["config-map-size spec.packages.tune.configMap"], &[]);
}
