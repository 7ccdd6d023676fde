//! Running the migration in memory, to show writes beyond those of the next pass.

use std::sync::Arc;

use gatewright_api::Kind;
use gatewright_api::keys::MIRRORED_FROM;
use gatewright_k8s::{Action, FIELD_MANAGER, Objects, PatchKind, Resource, Step, Write};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::snapshot::Snapshot;
use crate::{Options, plan};

/// Far more than a migration takes, so that a plan that never settles cannot hang its caller.
const MAX_PASSES: usize = 200;

/// Calls `each` with every step that would follow if all writes succeeded and nobody else wrote.
/// Returns the resulting snapshot.
pub fn simulate(mut snapshot: Snapshot, options: Options<'_>, mut each: impl FnMut(Step)) -> Snapshot {
    for _ in 0..MAX_PASSES {
        let steps = plan(&snapshot, options).plan.steps;
        if steps.is_empty() {
            break;
        }
        for step in steps {
            step.writes.iter().for_each(|write| snapshot.apply(write));
            each(step);
        }
    }
    snapshot
}

impl Snapshot {
    pub(crate) fn apply(&mut self, write: &Write) {
        match write.target.resource {
            Resource::NODE => apply_in(&mut self.nodes, write),
            Resource::CONFIG_MAP => apply_in(&mut self.config_maps, write),
            Resource::POD => apply_in(&mut self.pods, write),
            other => {
                if let Some(objects) = Kind::of_resource(other).and_then(|kind| self.objects.get_mut(&kind)) {
                    apply_in(objects, write);
                }
            }
        }
    }
}

fn apply_in<T: Serialize + DeserializeOwned>(objects: &mut Objects<T>, write: &Write) {
    let mut object = json!(objects.remove(&write.target).as_deref());
    match &write.action {
        Action::Delete(_) => return,
        Action::Create(body) => {
            object = body.clone();
            object["metadata"]["uid"] = "to-be-assigned".into();
            // Enough of the real `managedFields` for the write that gives them up to be planned.
            let source_annotations = json!({"f:annotations": {format!("f:{MIRRORED_FROM}"): {}}});
            object["metadata"]["managedFields"] = json!([{"manager": FIELD_MANAGER, "fieldsV1": {"f:metadata": source_annotations, "f:spec": {}}}]);
        }
        Action::Patch { kind: PatchKind::StatusStrategic, body, .. } => merge_conditions(&mut object, body),
        Action::Patch { body, .. } => json_patch::merge(&mut object, body),
    }
    // Removing the last finalizer deletes a terminating object.
    let is_finalized =
        matches!(&write.action, Action::Patch { body, .. } if body["metadata"]["finalizers"] == json!([]));
    if let Some(object) = serde_json::from_value(object).ok().filter(|_| !is_finalized) {
        objects.insert(write.target.clone(), Arc::new(object));
    }
}

fn merge_conditions(node: &mut Value, patch: &Value) {
    let Some(conditions) = node["status"]["conditions"].as_array_mut() else { return };
    for change in patch["status"]["conditions"].as_array().into_iter().flatten() {
        conditions.retain(|condition| condition["type"] != change["type"]);
        conditions.extend(change.get("$patch").is_none().then(|| change.clone()));
    }
}
