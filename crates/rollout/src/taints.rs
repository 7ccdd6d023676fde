//! Which taints keep the operator off a node.

use gatewright_api::{Group, Spec, Toleration, node_keys};
use gatewright_k8s::{Node, Taint};

const CORDON: &str = "node.kubernetes.io/unschedulable";

/// The first taint that `spec` does not tolerate. For the operator, even `PreferNoSchedule` blocks a node.
pub fn untolerated<'n>(node: &'n Node, spec: &Spec<'_>) -> Option<&'n Taint> {
    let is_tolerated_implicitly = |taint: &Taint| {
        let is_runtime_required = taint.value == node_keys::RUNTIME_REQUIRED
            && [Group::Current, Group::Legacy].iter().any(|group| taint.key == group.name());
        taint.effect == "NoSchedule"
            && (taint.key == CORDON || (is_runtime_required && spec.runtime_required == Some(true)))
    };
    let is_tolerated = |taint: &Taint| spec.additional_tolerations.iter().any(|it| tolerates(it, taint));
    node.taints().iter().find(|taint| !is_tolerated_implicitly(taint) && !is_tolerated(taint))
}

fn tolerates(Toleration { key, operator, value, effect, .. }: &Toleration<'_>, taint: &Taint) -> bool {
    (effect.is_empty() || **effect == taint.effect)
        && (key.is_empty() || **key == taint.key)
        && match &**operator {
            "" | "Equal" => **value == taint.value,
            other => other == "Exists",
        }
}
