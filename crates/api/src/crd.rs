//! The CRDs, generated from this crate's types.

mod status;

use std::sync::OnceLock;

use gatewright_k8s::Resource;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use self::status::Status;
use crate::{Group, Kind, PolicySpec, Spec, Strategy, StrategyParameters};

/// The schema of `T` in the subset of OpenAPI that a CRD takes. An `Option` is optional, not nullable.
pub fn structural<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let generator = settings.with_transform(RecursiveTransform(make_structural)).into_generator();
    generator.into_root_schema_for::<T>().to_value()
}

fn make_structural(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    if let Some([Value::Object(inner), null]) =
        schema.get("anyOf").and_then(Value::as_array).map(Vec::as_slice)
        && null["type"] == "null"
    {
        let outer = std::mem::replace(schema, inner.clone());
        schema.extend(outer.into_iter().filter(|(keyword, _)| keyword != "anyOf"));
    }
    // An enum whose variants have doc comments comes as a `oneOf` of constants.
    if let Some(Value::Array(variants)) = schema.remove("oneOf") {
        let names = variants.iter().flat_map(|variant| match &variant["enum"] {
            Value::Array(names) => names.as_slice(),
            _ => std::slice::from_ref(&variant["const"]),
        });
        schema.extend([("type".into(), json!("string")), ("enum".into(), names.cloned().collect())]);
    }
    if let Some(Value::Array(types)) = schema.get("type") {
        schema["type"] = types[0].clone();
    }
    if let Some(Value::Array(names)) = schema.get_mut("enum") {
        names.retain(|name| !name.is_null());
    }
    schema.retain(|keyword, value| match keyword.as_str() {
        "title" => false,
        "default" => !value.is_null(),
        "format" => value.as_str().is_some_and(|format| !format.starts_with("uint")),
        _ => true,
    });
}

fn remove_field(schema: &mut Value, parent: &str, field: &str) {
    if let Some(Value::Object(fields)) = schema.pointer_mut(&format!("{parent}/properties")) {
        fields.remove(field);
    }
}

fn spec_schema(kind: Kind) -> Value {
    if !kind.is_policy() {
        let mut spec = structural::<Spec<'_>>();
        if kind == Kind::Skyhook {
            remove_field(&mut spec, "", "runtimeRequiredCordonAfter");
            remove_field(&mut spec, "/properties/packages/additionalProperties", "stageTimeout");
        }
        return spec;
    }
    let mut spec = structural::<PolicySpec<'_>>();
    for owner in ["default", "compartments/items"] {
        for strategy in Strategy::TYPES {
            for (parameter, _) in StrategyParameters::ONLY_IN.iter().filter(|(_, only)| *only != strategy) {
                let parent = format!("/properties/{owner}/properties/strategy/properties/{strategy}");
                remove_field(&mut spec, &parent, parameter);
            }
        }
    }
    spec
}

/// The `openAPIV3Schema` of a whole object.
pub fn schema(kind: Kind) -> &'static Value {
    static SCHEMAS: [OnceLock<Value>; 4] = [const { OnceLock::new() }; 4];
    SCHEMAS[kind as usize].get_or_init(|| {
        let mut schema = json!({"type": "object", "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "spec": spec_schema(kind),
        }});
        if !kind.is_policy() {
            schema["properties"]["status"] = structural::<Status>();
        }
        schema
    })
}

const COLUMNS: [(&str, &str, &str); 7] = [
    ("Status", "string", ".status.status"),
    ("Priority", "integer", ".spec.priority"),
    ("Age", "date", ".metadata.creationTimestamp"),
    ("Nodes In-Progress", "integer", ".status.nodesInProgress"),
    ("Complete Nodes", "string", ".status.completeNodes"),
    ("Packages", "string", ".status.packageList"),
    ("Policy", "string", ".spec.deploymentPolicy"),
];

/// A cluster-scoped CRD with one version. Each of the `columns` is a name, a type and a JSON path.
pub fn definition(resource: Resource, schema: &Value, columns: &[(&str, &str, &str)]) -> Value {
    let (group, Resource { kind, plural, .. }) = (resource.group(), resource);
    let mut version = json!({"name": Group::VERSION, "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
    if schema["properties"].get("status").is_some() {
        version["subresources"] = json!({"status": {}});
    }
    if !columns.is_empty() {
        let column =
            |(name, kind, path): &(&str, &str, &str)| json!({"name": name, "type": kind, "jsonPath": path});
        version["additionalPrinterColumns"] = columns.iter().map(column).collect();
    }
    let names = json!({"kind": kind, "listKind": format!("{kind}List"), "plural": plural, "singular": kind.to_lowercase()});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {"group": group, "scope": "Cluster", "names": names, "versions": [version]},
    })
}

/// The group's CRDs, in the order of [`Group::kinds`].
pub fn for_group(group: Group) -> [Value; 2] {
    group.kinds().map(|kind| {
        let columns: &[_] = if kind.is_policy() { &[] } else { &COLUMNS };
        definition(kind.resource(), schema(kind), columns)
    })
}
