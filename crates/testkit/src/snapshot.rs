//! Recreates a saved cluster state.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::api::Api;
use crate::files::{elements, text};
use crate::resource::{Resource, name_of};

pub(crate) fn load(api: &Api, objects: &[Value]) {
    let owners: HashSet<&str> = objects
        .iter()
        .flat_map(|object| elements(&object["metadata"]["ownerReferences"]))
        .map(|reference| text(&reference["uid"]))
        .collect();
    let mut uids: Vec<(String, String)> = Vec::new();
    for saved in objects {
        // A package pod has its owner's uid in its arguments too, so references alone are not enough.
        let remapped = uids.iter().fold(saved.to_string(), |json, (old, new)| json.replace(old, new));
        let created = restore(api, serde_json::from_str(&remapped).expect("still JSON"));
        if let Some(old) = saved["metadata"]["uid"].as_str().filter(|uid| owners.contains(uid)) {
            uids.push((old.to_owned(), text(&created["metadata"]["uid"]).to_owned()));
        }
    }
}

fn restore(api: &Api, mut saved: Value) -> Value {
    let metadata = saved["metadata"].as_object_mut().expect("metadata");
    metadata.remove("uid");
    metadata.remove("resourceVersion");
    let (resource, name) = (api.resource_of(&saved), name_of(&saved));
    let set = |resource: &Resource, field: &str| {
        let value = saved.get(field).cloned().unwrap_or_else(|| json!({}));
        resource.json_patch(name, &json!([{"op": "add", "path": format!("/{field}"), "value": value}])).ok()
    };

    let live = match text(&saved["kind"]) {
        "Skyhook" | "NodeWright" => create_at_generation(&resource, &saved, "priority", |priority, left| {
            (priority.as_i64().unwrap_or(1) + left).into()
        }),
        "GPUDevice" => create_at_generation(&resource, &saved, "approved", |approved, left| {
            ((approved == true) ^ (left % 2 == 1)).into()
        }),
        "Namespace" => {
            api.create_namespace(name);
            resource.merge(name, &json!({"metadata": saved["metadata"]})).ok()
        }
        // Admission taints a new node as not ready.
        "Node" => {
            resource.create(&saved).ok();
            set(&resource, "spec")
        }
        _ => resource.create(&saved).ok(),
    };
    if !saved["status"].is_null() && saved["status"] != live["status"] {
        set(&resource.subresource("status"), "status");
    }
    // The writes above have made us the manager of every field.
    if let Some(managers) = saved["metadata"].get("managedFields") {
        resource.merge(name, &json!({"metadata": {"managedFields": managers}})).ok();
    }
    live
}

/// The generation counts changes of the spec, so one field is changed that often, ending at its saved value.
/// `interim` gives its other values, from the saved one and the number of changes left.
fn create_at_generation(
    resource: &Resource,
    saved: &Value,
    field: &str,
    interim: fn(&Value, i64) -> Value,
) -> Value {
    let changes = saved["metadata"]["generation"].as_i64().unwrap_or(1) - 1;
    let value = &saved["spec"][field];
    let with_changes_left = |left: i64| if left == 0 { value.clone() } else { interim(value, left) };
    let mut first = saved.clone();
    if changes > 0 {
        first["spec"][field] = with_changes_left(changes);
    }
    (0..changes).rev().fold(resource.create(&first).ok(), |_, left| {
        resource.merge(name_of(saved), &json!({"spec": {field: with_changes_left(left)}})).ok()
    })
}
