//! The rules and defaults of a DeploymentPolicy.

use gatewright::webhook::review::Purpose::Mutate;
use gatewright_api::Kind;
use serde_json::{Value, json};

use super::{create, envelope, object, send, update};
use crate::admission::hook;

#[test]
fn every_fault_of_a_policy_is_reported() {
    let rack = json!({"matchLabels": {"rack": "a"}});
    let policy = object(
        Kind::Policy,
        &json!({"spec": {"default": {"budget": {"percent": 5}}, "compartments": [
            {"name": "__default__", "selector": rack, "budget": {"count": 1}, "strategy": {}},
            {"name": "a", "selector": rack, "budget": {}},
            {"name": "a", "selector": {"matchLabels": {"rack": "-"}}, "budget": {"count": 1}},
            {"name": "b", "selector": {}, "budget": {"count": 1}, "strategy": {"fixed": {}, "linear": {}}},
            {"name": "c", "selector": {"matchLabels": {}}, "budget": {"count": 1}},
        ]}}),
    );
    let faults = [
        "compartment-name-reserved spec.compartments[0].name",
        "policy-strategy spec.compartments[0].strategy",
        "policy-budget spec.compartments[1].budget",
        "compartment-selector-duplicate spec.compartments[1].selector",
        "compartment-name-duplicate spec.compartments[2].name",
        "compartment-selector spec.compartments[2].selector.matchLabels.rack",
        "policy-strategy spec.compartments[3].strategy",
        "policy-budget spec.default.budget",
    ];
    create(&policy).assert(&faults, &[]);
    update(&policy, &json!({"metadata": {"labels": {"a": "b"}}})).assert(&[], &faults);
}

#[test]
fn a_strategy_from_a_newer_operator_passes() {
    let strategy = json!({"fixed": null, "canary": {"steps": [1, 5]}});
    create(&object(Kind::Policy, &json!({"spec": {"default": {"strategy": strategy}}}))).assert(&[], &[]);
}

#[test]
fn defaults_fill_only_what_is_missing() {
    let spec = json!({"default": {"strategy": {"fixed": null, "linear": {"delta": 3, "novel": true}}},
        "compartments": [{"name": "plain"}, {"name": "fast", "strategy": {"exponential": {"safetyLimit": 9}}}]});
    let policy = object(Kind::Policy, &json!({"spec": spec}));
    let patched =
        send(hook(Mutate(Kind::Policy)), &envelope("CREATE", &policy, &Value::Null)).applied_to(&policy);
    let linear =
        json!({"initialBatch": 1, "batchThreshold": 100, "safetyLimit": 50, "delta": 3, "novel": true});
    let exponential = json!({"initialBatch": 1, "batchThreshold": 100, "safetyLimit": 9, "growthFactor": 2});
    assert_eq!(patched["spec"]["default"]["strategy"], json!({"linear": linear}));
    assert_eq!(
        patched["spec"]["compartments"],
        json!([{"name": "plain"}, {"name": "fast", "strategy": {"exponential": exponential}}])
    );
}
