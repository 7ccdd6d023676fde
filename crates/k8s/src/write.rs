//! Write requests as data, so that they can be shown and tested without a client.

use std::fmt;

use serde_json::{Value, json};

use crate::ObjectRef;

/// The name under which the API server records the fields that a write sets.
pub const FIELD_MANAGER: &str = "gatewright-reconciler";

/// What must still be true of an object for a write to succeed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Precondition {
    /// The object still has this `resourceVersion`.
    Version(String),
    /// The object has not been replaced by another of the same name.
    Uid(String),
}

impl Precondition {
    /// The field of `metadata`, or of a deletion's `preconditions`, and its value.
    fn field(&self) -> (&'static str, &str) {
        match self {
            Self::Version(version) => ("resourceVersion", version),
            Self::Uid(uid) => ("uid", uid),
        }
    }
}

/// What a patch applies to, and how it is merged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PatchKind {
    /// A JSON merge patch of the object.
    Object,
    /// A JSON merge patch of the status subresource.
    Status,
    /// A strategic merge patch of the status subresource, which only built-in kinds accept.
    StatusStrategic,
}

/// The request of a [`Write`]. An existing object cannot be changed without a precondition.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// Holds the whole object, and fails if it exists.
    Create(Value),
    /// Changes some fields.
    Patch {
        /// Decides the URL and the content type.
        kind: PatchKind,
        /// Sent in the patch's `metadata`.
        precondition: Precondition,
        /// The patch, without the precondition.
        body: Value,
    },
    /// The precondition is sent in the `DeleteOptions`.
    Delete(Precondition),
}

/// One change to one object. It displays as verb, object and field paths, without any value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Write {
    /// The object to create, patch or delete.
    pub target: ObjectRef,
    /// What to do to it.
    pub action: Action,
}

impl Write {
    /// Creates `body`, a JSON object, with the target's API version, kind, namespace and name.
    pub fn create(target: ObjectRef, mut body: Value) -> Self {
        body["apiVersion"] = target.resource.api_version.into();
        body["kind"] = target.resource.kind.into();
        body["metadata"]["name"] = target.name.as_str().into();
        if !target.namespace.is_empty() {
            body["metadata"]["namespace"] = target.namespace.as_str().into();
        }
        Self { target, action: Action::Create(body) }
    }

    /// A JSON merge patch of the object.
    pub fn patch(target: ObjectRef, precondition: Precondition, body: Value) -> Self {
        Self { target, action: Action::Patch { kind: PatchKind::Object, precondition, body } }
    }

    /// A JSON merge patch of the status, which replaces a list whole.
    pub fn patch_status(target: ObjectRef, precondition: Precondition, body: Value) -> Self {
        Self { target, action: Action::Patch { kind: PatchKind::Status, precondition, body } }
    }

    /// A strategic merge patch of the status, which merges conditions by type.
    pub fn patch_status_strategic(target: ObjectRef, precondition: Precondition, body: Value) -> Self {
        Self { target, action: Action::Patch { kind: PatchKind::StatusStrategic, precondition, body } }
    }

    /// A deletion with the resource's default propagation policy.
    pub fn delete(target: ObjectRef, precondition: Precondition) -> Self {
        Self { target, action: Action::Delete(precondition) }
    }

    /// The action's name in logs, metrics and the output of `status`.
    pub fn verb(&self) -> &'static str {
        match self.action {
            Action::Create(_) => "create",
            Action::Patch { kind: PatchKind::Object, .. } => "patch",
            Action::Patch { .. } => "patch-status",
            Action::Delete(_) => "delete",
        }
    }

    /// `None` for a creation.
    pub fn precondition(&self) -> Option<&Precondition> {
        match &self.action {
            Action::Create(_) => None,
            Action::Patch { precondition, .. } | Action::Delete(precondition) => Some(precondition),
        }
    }

    /// `newer` replaces the precondition: it is the `resourceVersion` from an earlier write of the same step.
    pub fn request_body(&self, newer: Option<&str>) -> Value {
        let (mut body, parent, precondition) = match &self.action {
            Action::Create(body) => return body.clone(),
            Action::Patch { precondition, body, .. } => (body.clone(), "metadata", precondition),
            Action::Delete(precondition) => (json!({}), "preconditions", precondition),
        };
        let (field, value) = newer.map_or(precondition.field(), |version| ("resourceVersion", version));
        body[parent][field] = value.into();
        body
    }

    /// The fields that are set or removed. A list counts as one field.
    pub fn paths(&self) -> Vec<String> {
        let mut paths = Vec::new();
        if let Action::Create(body) | Action::Patch { body, .. } = &self.action {
            collect_paths(body, "", &mut paths);
        }
        paths.retain(|path| {
            !matches!(&**path, "apiVersion" | "kind" | "metadata.name" | "metadata.namespace")
        });
        paths
    }
}

fn collect_paths(value: &Value, parent: &str, paths: &mut Vec<String>) {
    for (key, child) in value.as_object().into_iter().flatten() {
        let is_plain = !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let path = match (is_plain, parent) {
            (true, "") => key.clone(),
            (true, _) => format!("{parent}.{key}"),
            (false, _) => format!("{parent}[{key:?}]"),
        };
        if child.as_object().is_some_and(|fields| !fields.is_empty()) {
            collect_paths(child, &path, paths);
        } else {
            paths.push(path);
        }
    }
}

impl fmt::Display for Write {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.verb(), self.target)?;
        let paths = self.paths();
        if paths.is_empty() { Ok(()) } else { write!(out, ": {}", paths.join(", ")) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Resource;

    #[test]
    fn a_description_names_fields_and_hides_values() {
        let body = json!({"data": {"ca.crt": "secret", "a\nb": null}, "spec": {"env": [{"secret": 1}]}});
        assert_eq!(
            Write::create(Resource::CONFIG_MAP.within("team", "roots"), body).to_string(),
            r#"create ConfigMap team/roots: data["a\nb"], data["ca.crt"], spec.env"#
        );
    }

    #[test]
    fn a_request_carries_its_precondition() {
        let node = Resource::NODE.named("a");
        let patch = Write::patch(node.clone(), Precondition::Version("7".into()), json!({"spec": {}}));
        assert_eq!(patch.request_body(None), json!({"metadata": {"resourceVersion": "7"}, "spec": {}}));
        assert_eq!(patch.request_body(Some("9"))["metadata"], json!({"resourceVersion": "9"}));
        let delete = Write::delete(node, Precondition::Uid("u".into()));
        assert_eq!(delete.request_body(None), json!({"preconditions": {"uid": "u"}}));
    }
}
