//! The API server's audit log.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::credentials::CONTROLLERS;
use crate::files;

/// One answered request.
#[derive(Clone, Debug)]
pub struct AuditEvent {
    /// Compare it with [`crate::Api::user`].
    pub user: String,
    pub(crate) user_agent: String,
    /// As in RBAC rules.
    pub verb: String,
    /// The plural, without the group.
    pub resource: String,
    /// Empty for the object itself.
    pub subresource: String,
    /// Empty for a cluster-scoped request.
    pub namespace: String,
    /// Empty for a request on a collection.
    pub name: String,
    code: u16,
    /// Whether the request had the `dryRun` parameter.
    pub dry_run: bool,
    /// Whether RBAC or an admission policy refused it.
    pub(crate) is_unauthorized: bool,
    /// Added by the authorizer and by admission, such as one for each webhook call.
    pub annotations: BTreeMap<String, String>,
}

impl AuditEvent {
    /// Whether it was a write that the API server accepted, and not a dry run.
    pub fn is_write(&self) -> bool {
        let verbs = ["create", "update", "patch", "delete", "deletecollection"];
        verbs.contains(&self.verb.as_str()) && (200..300).contains(&self.code) && !self.dry_run
    }

    fn parse(line: &str) -> Self {
        let event: Value = serde_json::from_str(line).expect("an audit event");
        let text = |pointer| event.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
        Self {
            user: text("/user/username"),
            user_agent: text("/userAgent"),
            verb: text("/verb"),
            resource: text("/objectRef/resource"),
            subresource: text("/objectRef/subresource"),
            namespace: text("/objectRef/namespace"),
            name: text("/objectRef/name"),
            code: u16::deserialize(&event["responseStatus"]["code"]).unwrap_or_default(),
            dry_run: text("/requestURI").contains("dryRun="),
            is_unauthorized: event["annotations"]["authorization.k8s.io/decision"] == "forbid"
                || text("/responseStatus/message").contains("ValidatingAdmissionPolicy"),
            annotations: BTreeMap::deserialize(&event["annotations"]).unwrap_or_default(),
        }
    }
}

/// Records every request for a resource but the control plane's own and the administrator's reads.
pub(crate) fn policy() -> Value {
    json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "rules": [
            {"level": "None", "users": ["system:apiserver", CONTROLLERS]},
            {"level": "None", "nonResourceURLs": ["*"]},
            {"level": "None", "userGroups": ["system:masters"], "verbs": ["get", "list", "watch"]},
            {"level": "Metadata"},
        ],
    })
}

pub(crate) fn read(log: &Path) -> Vec<AuditEvent> {
    let log = files::read(log);
    // The last line may be half written.
    log.split_inclusive('\n').filter(|line| line.ends_with('\n')).map(AuditEvent::parse).collect()
}
