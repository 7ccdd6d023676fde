//! The Helm chart, rendered.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::files::{repository, yaml};
use crate::pod;
use crate::program::{Finished, Program, helm};

/// The name of the Helm release.
pub const RELEASE: &str = "gatewright";
/// The Helm release's namespace.
pub const NAMESPACE: &str = "gatewright-system";
/// The name of the webhook's Deployment, Service, service account and configurations.
pub const WEBHOOK: &str = "gatewright";
/// The name of the reconciler's Deployment and service account.
pub const RECONCILER: &str = "gatewright-reconciler";

/// The chart's folder in the source tree.
pub fn path() -> PathBuf {
    repository().join("charts/gatewright")
}

/// Runs `helm template`, which may refuse the values.
pub fn template(values: &Value) -> Finished {
    helm(&["template", RELEASE, "--namespace", NAMESPACE, "--skip-tests", "--values=-"])
        .arg(path())
        .stdin(values.to_string())
        .run()
}

/// The objects that these values give, in the order that Helm installs them.
#[track_caller]
pub fn render(values: &Value) -> Vec<Value> {
    yaml(&template(values).ok())
}

/// One of the rendered objects.
#[track_caller]
pub fn object<'a>(rendered: &'a [Value], kind: &str, name: &str) -> &'a Value {
    let found = rendered.iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == name);
    found.unwrap_or_else(|| panic!("the chart has no {kind} {name}"))
}

/// The container of a rendered Deployment as a local command, which has no cluster. `objects` must hold
/// the ConfigMaps and Secrets that it mounts.
pub fn container(objects: &[Value], deployment: &Value) -> Program {
    pod::command(deployment, &json!({}), |kind, name| object(objects, kind, name).clone())
}
