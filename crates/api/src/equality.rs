//! Whether two specs mean the same, as the operator's Go types see them.

use std::collections::BTreeSet;

use gatewright_k8s::Segment;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{Kind, Quantity, QuantityText, StrategyParameters, crd, parse_nanos};

const MAX_CHANGES: usize = 1000;
const DURATIONS: [&str; 4] = ["timeout", "gracePeriod", "gracefulShutdown", "stageTimeout"];
/// Objects that Go holds by pointer, so that an empty one differs from an absent one.
const OPTIONAL_OBJECTS: [&str; 15] = [
    "drainConfig",
    "deploymentPolicyOptions",
    "resources",
    "uninstall",
    "interrupt",
    "strategy",
    "fixed",
    "linear",
    "exponential",
    "valueFrom",
    "configMapKeyRef",
    "secretKeyRef",
    "fieldRef",
    "resourceFieldRef",
    "fileKeyRef",
];

/// The paths, from `spec` down, at which two specs differ in meaning. At most 1,000.
pub fn spec_changes(kind: Kind, old: &Value, new: &Value) -> Vec<Vec<Segment>> {
    let mut changes = Vec::new();
    diff(&canonical(kind, old), &canonical(kind, new), &mut vec![Segment::Key("spec".into())], &mut changes);
    changes
}

fn diff(old: &Value, new: &Value, path: &mut Vec<Segment>, changes: &mut Vec<Vec<Segment>>) {
    let children: Vec<_> = match (old, new) {
        _ if old == new => return,
        (Value::Object(old), Value::Object(new)) => {
            let keys: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
            keys.into_iter().map(|key| (Segment::key(key), old.get(key).zip(new.get(key)))).collect()
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).enumerate().map(|(index, pair)| (Segment::Index(index), Some(pair))).collect()
        }
        _ => return changes.push(path.clone()),
    };
    for (segment, pair) in children {
        if changes.len() == MAX_CHANGES {
            return;
        }
        path.push(segment);
        match pair {
            Some((old, new)) => diff(old, new, path, changes),
            None => changes.push(path.clone()),
        }
        path.pop();
    }
}

/// A form that two specs share exactly when they mean the same. Defaults, the spelling of quantities and
/// durations, and empty against absent make no difference. In a field that we do not know, any change does.
///
/// The migration stores a hash of this form, so it must not change for a spec that is valid today.
pub fn canonical(kind: Kind, spec: &Value) -> Value {
    let mut spec = normalize(&crd::schema(kind)["properties"]["spec"], "", spec).unwrap_or_else(|| json!({}));
    for (key, package) in spec.get_mut("packages").and_then(Value::as_object_mut).into_iter().flatten() {
        if let Some(fields) = package.as_object_mut() {
            fields.retain(|field, value| field != "name" || value != key);
            if fields.is_empty() {
                *package = Value::Null;
            }
        }
    }
    spec
}

/// `None` for a value that means the same as no value. `field` is empty for a map's value or a list's item.
fn normalize(schema: &Value, field: &str, value: &Value) -> Option<Value> {
    let is_strategy_default = |(name, default): &(&str, i64)| *name == field && value == default;
    match value {
        Value::Null => None,
        _ if schema.is_null() => Some(value.clone()),
        _ if *value == schema["default"] || StrategyParameters::DEFAULTS.iter().any(is_strategy_default) => {
            None
        }
        Value::Object(entries) if schema["type"] == "object" => {
            let normalized: Map<_, _> = (entries.iter())
                .filter_map(|(key, value)| match schema.get("additionalProperties") {
                    Some(entry) => Some((key.clone(), normalize(entry, "", value).unwrap_or_default())),
                    None => Some((key.clone(), normalize(&schema["properties"][key], key, value)?)),
                })
                .collect();
            (!normalized.is_empty() || OPTIONAL_OBJECTS.contains(&field)).then_some(normalized.into())
        }
        Value::Array(items) if schema["type"] == "array" => (!items.is_empty()).then(|| {
            items.iter().map(|item| normalize(&schema["items"], "", item).unwrap_or_default()).collect()
        }),
        _ if schema["x-kubernetes-int-or-string"] == true => {
            match QuantityText::deserialize(value).map(|text| text.value()) {
                Ok(Ok(quantity)) => (quantity != Quantity::ZERO).then(|| quantity.to_string().into()),
                _ => Some(value.clone()),
            }
        }
        Value::String(text) if DURATIONS.contains(&field) => {
            Some(parse_nanos(text).map_or(value.clone(), |nanos| format!("{nanos}ns").into()))
        }
        Value::String(text) if text.is_empty() && schema["default"].is_null() => None,
        _ => Some(value.clone()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn package(fields: Value) -> Value {
        Value::from_iter([("packages", Value::from_iter([("tune", fields)]))])
    }

    #[test]
    fn spelling_and_defaults_make_no_difference() {
        for (old, new) in [
            (Value::Null, json!({"priority": 200, "serial": false, "deploymentPolicy": "", "packages": {}})),
            (json!({}), json!({"nodeSelectors": {"matchLabels": {}}, "interruptionBudget": {"count": null}})),
            (
                json!({"drainConfig": {"timeout": "1m"}}),
                json!({"drainConfig": {"timeout": "60s", "force": true}}),
            ),
            (package(json!({"name": "tune", "env": []})), package(json!({}))),
            (package(json!({"env": [{"name": "A"}]})), package(json!({"env": [{"name": "A", "value": ""}]}))),
            (
                package(json!({"resources": {"cpuLimit": 4}})),
                package(json!({"resources": {"cpuLimit": "4000m", "cpuRequest": "0"}})),
            ),
        ] {
            assert_eq!(spec_changes(Kind::Skyhook, &old, &new), [[]; 0], "{old} and {new}");
        }
        let stored = json!({"default": {"strategy": {"linear": {}}}});
        let filled = json!({"default": {"strategy": {"linear": {"delta": 1, "safetyLimit": 50}}}});
        assert_eq!(spec_changes(Kind::LegacyPolicy, &stored, &filled), [[]; 0]);
    }

    #[test]
    fn the_canonical_form_is_stable() {
        let spec = package(json!({"name": "tune", "stageTimeout": "1m", "resources": {"cpuLimit": "500m"}}));
        let expected =
            r#"{"packages":{"tune":{"resources":{"cpuLimit":"5e-1"},"stageTimeout":"60000000000ns"}}}"#;
        assert_eq!(canonical(Kind::NodeWright, &spec).to_string(), expected);
    }

    #[test]
    fn a_difference_is_reported_at_its_path() {
        for (old, new, path) in [
            (json!({}), json!({"drainConfig": {}}), "drainConfig"),
            (json!({}), json!({"interruptionBudget": {"count": 0}}), "interruptionBudget"),
            (json!({}), json!({"future": ""}), "future"),
            (json!({"timeout": "1m"}), json!({"timeout": "60s"}), "timeout"),
            (json!({}), package(json!({})), "packages"),
            (
                package(json!({"version": "1"})),
                package(json!({"gracefulShutdown": "0s", "version": "1"})),
                "packages/tune/gracefulShutdown",
            ),
            (
                package(json!({"configMap": {"a": ""}})),
                package(json!({"configMap": {"name": "", "a": ""}})),
                "packages/tune/configMap/name",
            ),
            (
                package(json!({"version": "1.0"})),
                package(json!({"version": "1.0.0"})),
                "packages/tune/version",
            ),
        ] {
            let segments: Vec<_> =
                ["spec"].into_iter().chain(path.split('/')).map(|key| Segment::Key(key.into())).collect();
            assert_eq!(spec_changes(Kind::Skyhook, &old, &new), [segments], "{old} and {new}");
        }
    }
}
