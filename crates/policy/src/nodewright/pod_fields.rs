//! Variables and tolerations that Kubernetes would refuse in a package's pod. Values are never shown.

use gatewright_api::{EnvVar, Toleration};
use gatewright_k8s::names::{is_label_key, is_label_value};
use gatewright_k8s::{Path, quoted};

use super::package::Named;
use crate::codes::nodewright::{ENV_INVALID, TOLERATION_INVALID};
use crate::findings::Findings;

pub fn check_env(named: &Named<'_>, findings: &mut Findings) {
    for (index, variable) in named.package.env.iter().enumerate() {
        if let Some((field, fault)) = env_fault(variable) {
            findings.add(ENV_INVALID.at(named.at("env").index(index).field(field), fault));
        }
    }
}

fn env_fault(variable: &EnvVar<'_>) -> Option<(&'static str, &'static str)> {
    let name = &*variable.name;
    if name.is_empty() || name.bytes().any(|byte| byte == b'=' || !(b' '..=b'~').contains(&byte)) {
        return Some(("name", "a name must be printable ASCII without '=', and not empty"));
    }
    let source = variable.value_from.as_ref()?;
    if !variable.value.is_empty() {
        return Some(("valueFrom", "cannot be combined with value"));
    }
    (source.sources() != 1).then_some(("valueFrom", "must have exactly one source"))
}

pub fn check_tolerations(tolerations: &[Toleration<'_>], findings: &mut Findings) {
    for (index, toleration) in tolerations.iter().enumerate() {
        let Toleration { key, operator, value, effect, toleration_seconds } = toleration;
        let mut warn = |field, message: String| {
            let path = Path::of("spec.additionalTolerations").index(index).field(field);
            findings.add(TOLERATION_INVALID.at(path, message));
        };
        if !key.is_empty() && !is_label_key(key) {
            warn("key", format!("{} is not a taint key", quoted(key)));
        }
        match &**operator {
            "Exists" if value.is_empty() => {}
            "Exists" => warn("value", "the operator Exists takes no value".into()),
            "" | "Equal" if key.is_empty() => {
                warn("operator", "without a key the operator must be Exists".into());
            }
            "" | "Equal" if is_label_value(value) => {}
            "" | "Equal" => warn("value", format!("{} is not a taint value", quoted(value))),
            // Newer clusters can compare numbers.
            "Gt" | "Lt" => {}
            other => warn("operator", format!("{} is neither Equal nor Exists", quoted(other))),
        }
        if !matches!(&**effect, "" | "NoSchedule" | "PreferNoSchedule" | "NoExecute") {
            warn("effect", format!("{} is not NoSchedule, PreferNoSchedule or NoExecute", quoted(effect)));
        } else if toleration_seconds.is_some() && *effect != "NoExecute" {
            warn("tolerationSeconds", "needs the effect NoExecute".into());
        }
    }
}
