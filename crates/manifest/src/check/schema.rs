//! Pruning, defaulting and validation by a CRD's schema, as the API server does them.
//!
//! A JSON Schema library such as jsonschema only validates. Pruning, defaults, `nullable` and
//! `x-kubernetes-*` would still need this walk, and the CRDs use few enough other keywords to check in it.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use gatewright_api::{Kind, crd};
use gatewright_k8s::{Segment, listed, near_miss, quoted};
use gatewright_policy::Finding;
use gatewright_policy::codes::files::{EMPTY_ENTRY, FIELD_REQUIRED, FIELD_TYPE, FIELD_VALUE, UNKNOWN_FIELD};
use regex::Regex;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::metadata;
use crate::lazy_path::LazyPath;
use crate::manifest::Place;

/// The keywords that the CRDs use. A test fails when they come to use another.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Schema {
    #[serde(rename = "type")]
    shape: Shape,
    properties: BTreeMap<String, Schema>,
    additional_properties: Option<Box<Schema>>,
    items: Option<Box<Schema>>,
    required: Vec<String>,
    default: Option<Value>,
    nullable: bool,
    #[serde(rename = "enum")]
    choices: Vec<String>,
    pattern: Option<String>,
    #[serde(skip)]
    compiled: OnceLock<Regex>,
    minimum: Option<i64>,
    maximum: Option<i64>,
    min_length: Option<usize>,
    max_length: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Shape {
    Object,
    Array,
    String,
    Integer,
    Boolean,
    /// The only fields without a `type` in these CRDs are `x-kubernetes-int-or-string`.
    #[default]
    IntOrString,
}

pub(super) struct Outcome {
    pub findings: Vec<Finding>,
    pub is_well_typed: bool,
}

struct Walk<'a> {
    kind: Kind,
    place: &'a Place,
    text: &'a str,
    outcome: Outcome,
}

fn schema_of(kind: Kind) -> &'static Schema {
    static SCHEMAS: [OnceLock<Schema>; 4] = [const { OnceLock::new() }; 4];
    SCHEMAS[kind as usize].get_or_init(|| {
        let decode = |schema: &Value| Schema::deserialize(schema).expect("our own schemas are well formed");
        let mut schema = decode(crd::schema(kind));
        schema.properties.insert("metadata".into(), decode(&metadata::schema()));
        schema
    })
}

/// Leaves `object` with its defaults, and with only known fields of the right type.
pub(super) fn apply(kind: Kind, object: &mut Value, place: &Place, text: &str) -> Outcome {
    let walk = || Walk { kind, place, text, outcome: Outcome { findings: Vec::new(), is_well_typed: true } };
    let (schema, mut body) = (schema_of(kind), walk());
    let status_schema = schema.properties.get("status");
    let status = status_schema.and_then(|schema| Some((schema, object.as_object_mut()?.remove("status")?)));
    body.value(object, schema, LazyPath::Root);
    // The API server discards a manifest's status before it validates, but after it looks for unknown fields.
    if let Some((schema, mut status)) = status {
        let mut discarded = walk();
        if discarded.value(&mut status, schema, LazyPath::Root.key("status")) {
            object["status"] = status;
        }
        let unknown = discarded.outcome.findings.into_iter().filter(|finding| *finding.rule == UNKNOWN_FIELD);
        body.outcome.findings.extend(unknown);
    }
    body.outcome
}

impl Walk<'_> {
    /// Checks a value, and returns whether to keep it.
    fn value(&mut self, value: &mut Value, schema: &Schema, at: LazyPath<'_>) -> bool {
        match (schema.shape, &mut *value) {
            (_, Value::Null) if schema.nullable => {}
            (Shape::Object, Value::Object(fields)) => self.object(fields, schema, at),
            (Shape::Array, Value::Array(items)) => {
                if let Some(schema) = &schema.items {
                    let mut indexes = 0..;
                    items.retain_mut(|item| {
                        self.value(item, schema, at.index(indexes.next().unwrap_or_default()))
                    });
                }
            }
            (Shape::Boolean, Value::Bool(_)) => {}
            (Shape::String | Shape::IntOrString, Value::String(text)) => {
                self.outcome.findings.extend(schema.text_fault(text, at));
            }
            (Shape::Integer | Shape::IntOrString, Value::Number(number)) if number.is_i64() => {
                self.outcome
                    .findings
                    .extend(number.as_i64().and_then(|number| schema.range_fault(number, at)));
            }
            _ => return self.mistyped(value, schema, at),
        }
        true
    }

    fn object(&mut self, fields: &mut Map<String, Value>, schema: &Schema, at: LazyPath<'_>) {
        let mut dropped = Vec::new();
        fields.retain(|key, value| {
            let at = at.key(key);
            let Some(field) = schema.properties.get(key).or(schema.additional_properties.as_deref()) else {
                self.outcome.findings.push(self.unknown(schema, at));
                return false;
            };
            if value.is_null() && !field.nullable {
                if schema.additional_properties.is_some() {
                    self.outcome.findings.push(EMPTY_ENTRY.at(at.path(), "has no value and is dropped"));
                }
                return false;
            }
            let is_kept = self.value(value, field, at);
            dropped.extend((!is_kept && schema.required.contains(key)).then(|| key.clone()));
            is_kept
        });
        for (key, field) in &schema.properties {
            if let Some(default) = field.default.as_ref().filter(|_| !fields.contains_key(key)) {
                fields.insert(key.clone(), default.clone());
            }
        }
        for key in schema.required.iter().filter(|key| !fields.contains_key(*key) && !dropped.contains(key)) {
            let finding = FIELD_REQUIRED.at(at.key(key).path(), "is required");
            self.outcome.findings.push(finding.remedy(format!("Add `{key}`.")));
        }
    }

    fn unknown(&self, parent: &Schema, at: LazyPath<'_>) -> Finding {
        let (key, path) = (at.field(), at.path());
        let finding = UNKNOWN_FIELD.at(path.clone(), "is not a field of this object");
        let is_new_only =
            path.steps().iter().try_fold(schema_of(self.kind.counterpart()), Schema::child).is_some();
        if is_new_only {
            return finding.remedy(
                "Only a NodeWright has it. Run `gatewright migrate` on this file, or remove the field.",
            );
        }
        if let Some(meant) = near_miss(key, parent.properties.keys().map(String::as_str)) {
            return finding.suggest(Some(meant));
        }
        let mut owners = parent.properties.iter().filter(|(_, child)| child.properties.contains_key(key));
        let hint = match owners.next() {
            Some((owner, _)) => format!("It may belong under `{owner}`."),
            None => format!("The fields here are {}.", listed(parent.properties.keys(), 16)),
        };
        finding.remedy(format!("{} {hint}", UNKNOWN_FIELD.remedy))
    }

    /// Reports a wrong type. A scalar that only lacks quotes is kept as a string, so the rules still run.
    fn mistyped(&mut self, value: &mut Value, schema: &Schema, at: LazyPath<'_>) -> bool {
        let path = at.path();
        let written = &self.text[self.place.locate(&path)];
        let wants_text = matches!(schema.shape, Shape::String | Shape::IntOrString);
        if wants_text && (value.is_number() || value.is_boolean()) {
            let finding = FIELD_TYPE
                .at(path, format!("must be a string, but without quotes it is {}", describe(value)));
            self.outcome.findings.push(finding.remedy(format!("Quote it: {}.", quoted(written))));
            *value = written.into();
            return true;
        }
        let unquoted = value.as_str().and_then(crate::read::resolve).unwrap_or_default();
        let remedy = match schema.shape {
            Shape::Integer if unquoted.is_i64() => "Remove the quotes.",
            Shape::Boolean if unquoted.is_boolean() => "Remove the quotes.",
            Shape::Array => "Start each item with `- `, or put them in square brackets.",
            Shape::Object if value.is_array() => "Write `name: value` entries, without `- `.",
            _ => FIELD_TYPE.remedy,
        };
        let message = format!("must be {}, but is {}", schema.shape.name(), describe(value));
        self.outcome.findings.push(FIELD_TYPE.at(path, message).remedy(remedy));
        self.outcome.is_well_typed = false;
        false
    }
}

impl Schema {
    fn child(&self, step: &Segment) -> Option<&Self> {
        match step {
            Segment::Key(key) => self.properties.get(key).or(self.additional_properties.as_deref()),
            Segment::Index(_) => self.items.as_deref(),
        }
    }

    fn text_fault(&self, text: &str, at: LazyPath<'_>) -> Option<Finding> {
        let fault = |why: String| FIELD_VALUE.at(at.path(), format!("{} {why}", quoted(text)));
        if !self.choices.is_empty() && !self.choices.iter().any(|choice| choice == text) {
            let finding = fault("is not one of the choices".into())
                .remedy(format!("Use one of {}.", self.choices.join(", ")));
            return Some(finding.suggest(near_miss(text, self.choices.iter().map(String::as_str))));
        }
        if let Some(least) = self.min_length.filter(|least| text.chars().count() < *least) {
            return Some(fault("is too short".into()).remedy(format!("Use {least} or more characters.")));
        }
        if let Some(most) = self.max_length.filter(|most| text.chars().count() > *most) {
            return Some(fault("is too long".into()).remedy(format!("Use at most {most} characters.")));
        }
        let pattern = self.pattern.as_ref()?;
        // In Go, `\S` excludes only these ASCII spaces.
        let compile =
            || Regex::new(&pattern.replace(r"\S", r"[^\t\n\f\r ]")).expect("our own patterns are valid");
        (!self.compiled.get_or_init(compile).is_match(text)).then(|| match self.shape {
            Shape::IntOrString => fault("is not a quantity".into())
                .remedy("Write a number with an optional suffix, such as 500m, 2 or 8Gi."),
            _ => fault(format!("does not match {pattern}")),
        })
    }

    fn range_fault(&self, number: i64, at: LazyPath<'_>) -> Option<Finding> {
        let is_inside =
            (self.minimum.unwrap_or(i64::MIN)..=self.maximum.unwrap_or(i64::MAX)).contains(&number);
        (!is_inside).then(|| {
            let bounds = [("at least", self.minimum), ("at most", self.maximum)];
            let bounds: Vec<_> =
                bounds.iter().filter_map(|(side, bound)| Some(format!("{side} {}", (*bound)?))).collect();
            let finding = FIELD_VALUE.at(at.path(), format!("{number} is out of range"));
            finding.remedy(format!("Use {}.", bounds.join(" and ")))
        })
    }
}

impl Shape {
    fn name(self) -> &'static str {
        match self {
            Self::Object => "a mapping",
            Self::Array => "a list",
            Self::String => "a string",
            Self::Integer => "a whole number",
            Self::Boolean => "true or false",
            Self::IntOrString => "a whole number or a string",
        }
    }
}

fn describe(value: &Value) -> String {
    match value {
        Value::Null => "empty".into(),
        Value::Bool(_) => format!("the boolean {value}"),
        Value::Number(_) => format!("the number {value}"),
        Value::String(text) => format!("the string {}", quoted(text)),
        Value::Array(_) => Shape::Array.name().into(),
        Value::Object(_) => Shape::Object.name().into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What `Schema` enforces, then what only describes or is implied by it.
    const KNOWN: &str = "type properties additionalProperties items required default nullable enum pattern \
        minimum maximum minLength maxLength \
        description format anyOf x-kubernetes-int-or-string x-kubernetes-map-type x-kubernetes-list-type";

    fn assert_known(schema: &Value) {
        for keyword in schema.as_object().unwrap().keys() {
            assert!(KNOWN.split_whitespace().any(|known| known == keyword), "{keyword} is not checked");
        }
        assert!(schema.get("type").is_some() || schema["x-kubernetes-int-or-string"] == true, "{schema}");
        assert!(schema.get("format").is_none_or(|format| format == "int64"), "{schema}");
        assert!(schema.get("x-kubernetes-list-type").is_none_or(|kind| kind == "atomic"), "{schema}");
        let fields = schema["properties"].as_object().into_iter().flat_map(Map::values);
        fields.chain(schema.get("items")).chain(schema.get("additionalProperties")).for_each(assert_known);
    }

    #[test]
    fn the_crds_use_no_keyword_that_goes_unchecked() {
        for kind in Kind::ALL {
            assert_known(&crd::schema(kind)["properties"]["spec"]);
        }
    }
}
