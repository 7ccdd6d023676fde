//! From the chart's schema to sample values.

use serde_json::{Value, json};

use super::samples;
use crate::chart::items;

/// Any other keyword may bound a value in a way that no sample reaches, so it fails the test.
const KEYWORDS: [&str; 19] = [
    "$ref",
    "$schema",
    "additionalProperties",
    "definitions",
    "dependencies",
    "description",
    "enum",
    "items",
    "maxItems",
    "maxLength",
    "maximum",
    "minItems",
    "minLength",
    "minimum",
    "pattern",
    "properties",
    "propertyNames",
    "required",
    "type",
];

/// What the chart must do with a sample. Whatever it renders must start.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Expected {
    Renders,
    Refused,
    Either,
}

pub struct Sample {
    pub values: Value,
    pub expected: Expected,
}

/// One place in the values, with the samples that vary it.
pub struct Leaf {
    /// Dotted, with `[]` for a list's item, `*` for a map's value and `<key>` for its key.
    pub path: String,
    pub samples: Vec<Sample>,
}

impl Leaf {
    fn of(path: &str, samples: impl IntoIterator<Item = (Value, Expected)>) -> Option<Self> {
        let samples: Vec<_> =
            samples.into_iter().map(|(values, expected)| Sample { values, expected }).collect();
        (!samples.is_empty()).then(|| Self { path: path.to_owned(), samples })
    }

    fn wrapped(mut self, wrap: impl Fn(Value) -> Value) -> Self {
        for sample in &mut self.samples {
            sample.values = wrap(sample.values.take());
        }
        self
    }
}

/// Every place in the schema.
pub fn leaves(schema: &Value) -> Vec<Leaf> {
    walk(schema, schema, "", "")
}

/// `name` is like `path`, but starts at the innermost definition.
fn walk(root: &Value, node: &Value, path: &str, name: &str) -> Vec<Leaf> {
    for keyword in node.as_object().unwrap().keys() {
        assert!(KEYWORDS.contains(&&**keyword), "{path}: no samples are made for `{keyword}`");
    }
    if let Some(reference) = node["$ref"].as_str() {
        let definition = root.pointer(&reference[1..]).unwrap();
        return walk(root, definition, path, reference.rsplit('/').next().unwrap());
    }
    let below = |child: &Value, step: &str| {
        let [path, name] =
            [path, name].map(|start| format!("{start}{step}").trim_start_matches('.').to_owned());
        walk(root, child, &path, &name)
    };
    let first = |leaves: &[Leaf]| leaves[0].samples[0].values.clone();
    let is = |kind: &str| node["type"] == kind || items(&node["type"]).contains(&json!(kind));

    let mut leaves = Vec::new();
    for (key, child) in node["properties"].as_object().into_iter().flatten() {
        let found = below(child, &format!(".{key}"));
        leaves.extend(found.into_iter().map(|leaf| leaf.wrapped(|value| json!({key: value}))));
    }
    if node["additionalProperties"].is_object() {
        let values = below(&node["additionalProperties"], ".*");
        let keys = below(&super::overlaid(&node["propertyNames"], &json!({"type": "string"})), ".<key>");
        let (key, value) = (first(&keys), first(&values));
        let entry = |key: &Value, value: &Value| json!({key.as_str().unwrap(): value});
        leaves.extend(values.into_iter().map(|leaf| leaf.wrapped(|value| entry(&key, &value))));
        leaves.extend(keys.into_iter().map(|leaf| leaf.wrapped(|key| entry(&key, &value))));
    }

    let mut own: Vec<_> =
        items(&node["enum"]).iter().map(|member| (member.clone(), Expected::Renders)).collect();
    let bounds = |keywords: [&'static str; 2]| keywords.into_iter().filter_map(|keyword| node.get(keyword));
    let sizes = |keywords| bounds(keywords).map(|size| usize::try_from(size.as_u64().unwrap()).unwrap());
    own.extend(bounds(["minimum", "maximum"]).map(|bound| (bound.clone(), Expected::Renders)));
    if is("string") {
        let lengths: Vec<usize> = sizes(["minLength", "maxLength"]).collect();
        own.extend(samples::texts(path, name, node.get("pattern").is_some(), &lengths));
    } else if is("boolean") {
        own.extend([true, false].map(|switch| (switch.into(), Expected::Renders)));
    } else if is("integer") || is("number") {
        own.extend(samples::NUMBERS.map(|number| (number.into(), Expected::Either)));
    } else if is("array") {
        let found = below(&node["items"], "[]");
        own.push((json!([]), Expected::Either));
        own.extend(
            sizes(["minItems", "maxItems"]).map(|size| (vec![first(&found); size].into(), Expected::Renders)),
        );
        leaves.extend(found.into_iter().map(|leaf| leaf.wrapped(|item| json!([item]))));
    } else if is("object") && leaves.is_empty() {
        own.push((json!({"unforeseen": "a"}), Expected::Either));
    }
    leaves.extend(Leaf::of(path, own));
    leaves
}
