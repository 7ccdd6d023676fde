//! Decoding a spec, with a finding for each value of the wrong type.

use std::cell::OnceCell;

use gatewright_api::Section;
use gatewright_k8s::{Path, Segment};
use serde::Deserialize;
use serde_json::Value;

use crate::Object;
use crate::codes::request::{SPEC_TOO_LARGE, WRONG_TYPE};
use crate::findings::Findings;

/// Bounds the memory of a decoded spec. A spec that etcd can store has far fewer.
const MOST_VALUES: usize = 400_000;
/// A tree of JSON values takes many times the memory of a decoded spec.
const MOST_VALUES_IN_A_TREE: usize = 60_000;
/// Each wrong type costs another pass.
const MOST_WRONG_TYPES: usize = 10;

/// Owns the repaired text that a decoded spec may have to borrow from.
pub(crate) struct SpecText<'a> {
    object: &'a Object<'a>,
    repaired: OnceCell<String>,
}

impl<'a> SpecText<'a> {
    pub fn of(object: &'a Object<'a>) -> Self {
        Self { object, repaired: OnceCell::new() }
    }

    /// Values of the wrong type are reported and read as absent, so that the other rules still run.
    /// `None` means that the spec is past a limit, which is reported too.
    pub fn decode<'t, T: Deserialize<'t> + Default>(&'t self, findings: &mut Findings) -> Option<T> {
        let text = self.object.spec;
        if text.is_empty() {
            return Some(T::default());
        }
        if self.object.spec_values > MOST_VALUES {
            findings.too_large(format!("the spec has more than {MOST_VALUES} values"));
            return None;
        }
        let decoded = serde_json::from_str::<Section<T>>(text).or_else(|_| {
            let repaired = self.tree().map(|spec| repair(spec, findings, first_fault::<T>));
            serde_json::from_str(self.repaired.get_or_init(|| repaired.unwrap_or_default()))
        });
        if decoded.is_err() {
            let finding =
                SPEC_TOO_LARGE.at(Path::of("spec"), "the spec has more wrong types than can be traced");
            findings.add(finding.remedy("Correct these first; gatewright check shows them all."));
        }
        decoded.ok().map(|spec| spec.into_option().unwrap_or_default())
    }

    /// The spec as a tree. `None` if it is past a limit.
    pub fn tree(&self) -> Option<Value> {
        match self.object.spec {
            "" => Some(Value::Null),
            _ if self.object.spec_values > MOST_VALUES_IN_A_TREE => None,
            text => serde_json::from_str(text).ok(),
        }
    }
}

/// The path of the first value that does not decode, and what was expected there.
fn first_fault<'t, T: Deserialize<'t>>(spec: Value) -> Option<(Vec<Segment>, String)> {
    let error = serde_path_to_error::deserialize::<_, Section<T>>(spec).err()?;
    let steps = error.path().iter().filter_map(|segment| match segment {
        serde_path_to_error::Segment::Map { key } => Some(Segment::Key(key.clone())),
        serde_path_to_error::Segment::Seq { index } => Some(Segment::Index(*index)),
        _ => None,
    });
    // Serde's message quotes the value before this point, and the value may be a secret.
    let message = error.inner().to_string();
    let expected = match message.rsplit_once(", expected ").map_or("", |(_, expected)| expected) {
        "i64" => "a whole number",
        "a boolean" => "true or false",
        other => other,
    };
    Some((steps.collect(), expected.to_owned()))
}

fn repair(
    mut spec: Value,
    findings: &mut Findings,
    first_fault: impl Fn(Value) -> Option<(Vec<Segment>, String)>,
) -> String {
    for _ in 0..MOST_WRONG_TYPES {
        let Some((steps, expected)) = first_fault(spec.clone()) else { break };
        let slot = steps.iter().try_fold(&mut spec, |parent, step| match step {
            Segment::Key(key) => parent.get_mut(key),
            Segment::Index(index) => parent.get_mut(index),
        });
        let found = slot.map(Value::take).unwrap_or_default();
        let path = [Segment::Key("spec".into())].into_iter().chain(steps).collect();
        let message = format!("must be {expected}, but is {}", describe(&found));
        let mut finding = WRONG_TYPE.at(path, message).offender(found.to_string());
        if expected == "a string" && (found.is_number() || found.is_boolean()) {
            finding = finding.remedy("Put the value in quotes.");
        }
        findings.add(finding);
    }
    spec.to_string()
}

fn describe(value: &Value) -> String {
    match value {
        Value::Null => "null".into(),
        Value::Bool(_) => "a boolean".into(),
        Value::Number(number) if number.is_f64() => "a decimal number".into(),
        Value::Number(_) => "a number".into(),
        Value::String(_) => "a string".into(),
        Value::Array(items) => format!("a list of {}", items.len()),
        Value::Object(fields) => format!("an object with {}", gatewright_k8s::counted(fields.len(), "key")),
    }
}
