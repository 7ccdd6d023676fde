//! The API server's own record of who asked for what.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::credentials::CONTROLLERS;
use crate::files;

/// One answered request.
#[derive(Clone, Debug)]
pub struct AuditEvent {
    pub user: String,
    pub user_agent: String,
    pub verb: String,
    pub resource: String,
    pub subresource: String,
    pub namespace: String,
    pub name: String,
    pub code: u16,
    pub dry_run: bool,
    /// Whether RBAC or an admission policy refused it.
    pub is_unauthorized: bool,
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
