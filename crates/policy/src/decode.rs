//! Decoding a spec, with a finding for each value of the wrong type.

use gatewright_api::Section;
use gatewright_k8s::{Path, Segment};
use serde::Deserialize;
use serde_json::Value;

use crate::Object;
use crate::codes::request::{SPEC_TOO_LARGE, WRONG_TYPE};
use crate::findings::Findings;

/// Bounds the memory of a decoded spec. A spec that etcd can store has far fewer.
const MAX_VALUES: usize = 400_000;
/// Lower, since a `Value` takes many times the memory of a decoded spec.
const MAX_VALUES_IN_A_TREE: usize = 60_000;
/// Finding each one takes another decoding of the spec.
const MAX_WRONG_TYPES: usize = 10;

/// Values of the wrong type are reported and read as absent, so that the other rules still run.
/// `None` means that the spec is past a limit, which is reported too.
pub(crate) fn spec<'a, T: Deserialize<'a> + Default>(
    object: &Object<'a>,
    findings: &mut Findings,
) -> Option<T> {
    if object.spec.is_empty() {
        return Some(T::default());
    }
    if object.spec_values > MAX_VALUES {
        findings.too_large(format!("the spec has more than {MAX_VALUES} values"));
        return None;
    }
    let decoded = serde_json::from_str::<Section<T>>(object.spec).ok();
    let decoded = decoded.or_else(|| without_wrong_types(tree(object)?, findings));
    if decoded.is_none() {
        let finding = SPEC_TOO_LARGE.at(Path::of("spec"), "the spec has more wrong types than can be traced");
        findings.add(finding.remedy("Correct these first; gatewright check shows them all."));
    }
    decoded.map(|spec| spec.into_option().unwrap_or_default())
}

/// The spec as a `Value`. `None` if it is past a limit.
pub(crate) fn tree(object: &Object<'_>) -> Option<Value> {
    match object.spec {
        "" => Some(Value::Null),
        _ if object.spec_values > MAX_VALUES_IN_A_TREE => None,
        text => serde_json::from_str(text).ok(),
    }
}

/// The path of the value that did not decode, and what was expected there.
fn locate(error: &serde_path_to_error::Error<serde_json::Error>) -> (Vec<Segment>, String) {
    let segments = error.path().iter().filter_map(|segment| match segment {
        serde_path_to_error::Segment::Map { key } => Some(Segment::Key(key.clone())),
        serde_path_to_error::Segment::Seq { index } => Some(Segment::Index(*index)),
        _ => None,
    });
    // Only the end of serde's message is kept: the rest quotes the value, which may be a secret.
    let message = error.inner().to_string();
    let expected = match message.rsplit_once(", expected ").map_or("", |(_, expected)| expected) {
        "i64" => "a whole number",
        "a boolean" => "true or false",
        other => other,
    };
    (segments.collect(), expected.to_owned())
}

/// Reports each value of the wrong type and replaces it with null, until the spec decodes.
fn without_wrong_types<'a, T: Deserialize<'a>>(mut spec: Value, findings: &mut Findings) -> Option<T> {
    for _ in 0..MAX_WRONG_TYPES {
        let (segments, expected) = match serde_path_to_error::deserialize(spec.clone()) {
            Ok(decoded) => return Some(decoded),
            Err(error) => locate(&error),
        };
        let slot = segments.iter().try_fold(&mut spec, |parent, segment| match segment {
            Segment::Key(key) => parent.get_mut(key),
            Segment::Index(index) => parent.get_mut(index),
        });
        let found = slot.map(Value::take).unwrap_or_default();
        let path = [Segment::Key("spec".into())].into_iter().chain(segments).collect();
        let message = format!("must be {expected}, but is {}", describe(&found));
        let mut finding = WRONG_TYPE.at(path, message).offender(found.to_string());
        if expected == "a string" && (found.is_number() || found.is_boolean()) {
            finding = finding.remedy("Put the value in quotes.");
        }
        findings.add(finding);
    }
    T::deserialize(spec).ok()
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
