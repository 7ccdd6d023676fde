//! Whether two specs mean the same, as the operator's Go types see them.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use crate::{GoDuration, Kind, Quantity, QuantityText, Ramp, crd};

/// One step of a path into an object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    Key(String),
    Index(usize),
}

const DURATIONS: [&str; 4] = ["timeout", "gracePeriod", "gracefulShutdown", "stageTimeout"];
/// Objects that Go holds by pointer, so that an empty one differs from none.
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

/// The paths, from `spec` down, at which two specs differ. Defaults, the spelling of quantities and
/// durations, and empty against absent make no difference. In a field that we do not know, any change does.
pub fn spec_changes(kind: Kind, old: &Value, new: &Value) -> Vec<Vec<Step>> {
    let mut walk = Walk { path: vec![Step::Key("spec".into())], changes: Vec::new() };
    walk.compare(&crd::schema(kind)["properties"]["spec"], "", old, new);
    walk.changes
}

struct Walk {
    path: Vec<Step>,
    changes: Vec<Vec<Step>>,
}

impl Walk {
    /// `field` is empty for a map's value or a list's item.
    fn compare(&mut self, schema: &Value, field: &str, old: &Value, new: &Value) {
        if old == new {
            return;
        }
        let both =
            |is_kind: fn(&Value) -> bool| [old, new].iter().all(|side| side.is_null() || is_kind(side));
        if schema["type"] == "object" && both(Value::is_object) {
            if OPTIONAL_OBJECTS.contains(&field) && (old.is_null() || new.is_null()) {
                self.changes.push(self.path.clone());
            } else {
                self.compare_objects(schema, old, new);
            }
        } else if schema["type"] == "array" && both(Value::is_array) {
            let [old, new] = [old, new].map(|side| side.as_array().map(Vec::as_slice).unwrap_or_default());
            if old.len() != new.len() {
                return self.changes.push(self.path.clone());
            }
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                self.path.push(Step::Index(index));
                self.compare(&schema["items"], "", old, new);
                self.path.pop();
            }
        } else if self.meaning(schema, field, old) != self.meaning(schema, field, new) {
            self.changes.push(self.path.clone());
        }
    }

    fn compare_objects(&mut self, schema: &Value, old: &Value, new: &Value) {
        let keys: BTreeSet<&String> =
            [old, new].into_iter().filter_map(Value::as_object).flat_map(|side| side.keys()).collect();
        for key in keys {
            self.path.push(Step::Key(key.clone()));
            match (schema.get("additionalProperties"), old.get(key), new.get(key)) {
                (Some(entry), Some(old), Some(new)) => self.compare(entry, "", old, new),
                (Some(_), ..) => self.changes.push(self.path.clone()),
                (None, ..) => self.compare(&schema["properties"][key], key, &old[key], &new[key]),
            }
            self.path.pop();
        }
    }

    fn meaning<'v>(&'v self, schema: &'v Value, field: &str, value: &'v Value) -> Meaning<'v> {
        let value = if value.is_null() { &schema["default"] } else { value };
        let parsed = if schema.is_null() {
            None
        } else if schema["x-kubernetes-int-or-string"] == true {
            let written = Option::<QuantityText<'_>>::deserialize(value).ok();
            written
                .and_then(|text| text.map_or(Ok(Quantity::ZERO), |text| text.value()).ok())
                .map(Meaning::Quantity)
        } else if DURATIONS.contains(&field) {
            GoDuration::deserialize(value).ok().map(Meaning::Duration)
        } else if schema["type"] == "string" && (value.is_null() || value.is_string()) {
            match (value.as_str().unwrap_or_default(), self.path.as_slice()) {
                // Only a package's own name lies at this depth, and it defaults to the package's key.
                ("", [_, _, Step::Key(package), _]) if field == "name" => Some(Meaning::Text(package)),
                (text, _) => Some(Meaning::Text(text)),
            }
        } else {
            let filled = Ramp::DEFAULTS.iter().find(|(parameter, _)| *parameter == field && value.is_null());
            value.as_i64().or(filled.map(|(_, default)| *default)).map(Meaning::Integer)
        };
        parsed.unwrap_or(Meaning::AsWritten(value))
    }
}

#[derive(PartialEq)]
enum Meaning<'v> {
    Quantity(Quantity),
    Duration(GoDuration),
    Text(&'v str),
    Integer(i64),
    AsWritten(&'v Value),
}

#[cfg(test)]
mod tests {
    use serde_json::json;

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
    fn a_difference_is_reported_at_its_path() {
        for (old, new, path) in [
            (json!({}), json!({"drainConfig": {}}), "drainConfig"),
            (json!({}), json!({"interruptionBudget": {"count": 0}}), "interruptionBudget/count"),
            (json!({}), json!({"future": ""}), "future"),
            (json!({"timeout": "1m"}), json!({"timeout": "60s"}), "timeout"),
            (json!({}), package(json!({})), "packages/tune"),
            (
                package(json!({})),
                package(json!({"gracefulShutdown": "0s"})),
                "packages/tune/gracefulShutdown",
            ),
            (package(json!({})), package(json!({"configMap": {"name": ""}})), "packages/tune/configMap/name"),
            (
                package(json!({"version": "1.0"})),
                package(json!({"version": "1.0.0"})),
                "packages/tune/version",
            ),
        ] {
            let steps: Vec<_> =
                ["spec"].into_iter().chain(path.split('/')).map(|key| Step::Key(key.into())).collect();
            assert_eq!(spec_changes(Kind::Skyhook, &old, &new), [steps], "{old} and {new}");
        }
    }
}
