use gatewright_gpu::NodeGpus;
use gatewright_k8s::Node;
use serde_json::json;

use super::*;
use crate::{Action, NodeIndex};

fn node(name: &str, state: Option<(&str, &str)>, labels: &Value) -> Node {
    let state = state.map(|(key, stage)| json!({key: {"stage": stage, "state": "complete"}}).to_string());
    let annotations: BTreeMap<_, _> =
        state.map(|state| ("nodewright.nvidia.com/nodeState_tuning", state)).into_iter().collect();
    Node::deserialize(json!({"metadata": {"name": name, "labels": labels, "annotations": annotations}}))
        .unwrap()
}

/// The package `sysctl` at 1.0.0, with the fields of `edit` replaced.
fn object(edit: &Value) -> Value {
    let mut package = json!({"version": "1.0.0", "image": "example.com/sysctl", "interrupt": {"type": "reboot"},
        "configMap": {"a.conf": "1", "notes": "1"}, "configInterrupts": {"*.conf": {"type": "service"}}});
    package.as_object_mut().unwrap().extend(edit.as_object().unwrap().clone());
    json!({"metadata": {"name": "tuning"}, "spec": {"packages": {"sysctl": package}}})
}

fn forecast_of(applied: &Value, stored: Option<&Value>, policy: Option<&str>, nodes: &[Node]) -> Forecast {
    let change = Change { kind: Kind::NodeWright, applied, stored, counterpart: None, policy };
    let with_gpus: Vec<_> = nodes.iter().map(|node| (node.clone(), NodeGpus::of(node, None))).collect();
    forecast(&change, &with_gpus, &NodeIndex::of(nodes)).unwrap()
}

fn work(applied: &Value, stored: &Value, state: Option<(&str, &str)>) -> Option<(Action, Option<Interrupt>)> {
    let forecast = forecast_of(applied, Some(stored), None, &[node("a", state, &json!({}))]);
    forecast.nodes[0].work.first().map(|work| (work.action, work.interrupt))
}

#[test]
fn each_edit_runs_what_the_operator_would_run() {
    let (stored, done) = (object(&json!({})), Some(("sysctl|1.0.0", "post-interrupt")));
    let (reboot, uninstall) =
        (Some(Interrupt::Reboot), json!({"uninstall": {"enabled": true, "apply": true}}));
    for (edit, state, expected) in [
        (json!({}), done, None),
        (json!({}), None, Some((Action::Install, reboot))),
        (json!({}), Some(("sysctl|1.0.0", "apply")), Some((Action::Finish, reboot))),
        (json!({}), Some(("sysctl-extra|0.1.0", "config")), Some((Action::Install, reboot))),
        (json!({"image": "example.com/other"}), done, None),
        (json!({"version": "1.1.0"}), done, Some((Action::Upgrade, reboot))),
        (json!({"version": "0.9.0"}), done, Some((Action::Downgrade, reboot))),
        (json!({"version": "v1.0.0"}), done, Some((Action::Install, reboot))),
        (
            json!({"configMap": {"a.conf": "2", "notes": "1"}}),
            done,
            Some((Action::Reconfigure, Some(Interrupt::Service))),
        ),
        (json!({"configMap": {"a.conf": "1", "notes": "2"}}), done, Some((Action::Reconfigure, None))),
        // Removing a key records no update, so the package's own interrupt is due.
        (json!({"configMap": {"a.conf": "1"}}), done, Some((Action::Reconfigure, reboot))),
        (uninstall.clone(), done, Some((Action::Uninstall, reboot))),
        (uninstall, None, None),
    ] {
        assert_eq!(work(&object(&edit), &stored, state), expected, "{edit} on {state:?}");
    }
}

#[test]
fn a_recorded_config_update_suppresses_the_interrupt_until_an_upgrade() {
    let (mut stored, at_config) = (object(&json!({})), Some(("sysctl|1.0.0", "config")));
    stored["status"] = json!({"configUpdates": {"sysctl": ["notes"]}});
    assert_eq!(work(&object(&json!({})), &stored, at_config), None);
    let upgrade = work(&object(&json!({"version": "2.0.0"})), &stored, at_config);
    assert_eq!(upgrade, Some((Action::Upgrade, Some(Interrupt::Reboot))));
}

#[test]
fn an_interrupt_added_to_a_finished_package_fires_without_a_drain() {
    let nodes = [node("a", Some(("sysctl|1.0.0", "config")), &json!({}))];
    let forecast = forecast_of(&object(&json!({})), Some(&object(&json!({"interrupt": null}))), None, &nodes);
    assert_eq!(forecast.nodes[0].work[0].action, Action::Interrupt);
    assert!(forecast.notes[0].contains("1 node may reboot with pods running"), "{:?}", forecast.notes);
}

#[test]
fn ignored_tainted_and_unreadable_nodes_are_skipped() {
    let tainted = |key: &str, value: &str| json!({"metadata": {"name": key}, "spec": {"taints": [{"key": key, "value": value, "effect": "NoSchedule"}]}});
    let nodes = Vec::<Node>::deserialize(json!([
        {"metadata": {"name": "ignored", "labels": {"nodewright.nvidia.com/ignore": "true"}}},
        {"metadata": {"name": "broken", "annotations": {"nodewright.nvidia.com/nodeState_tuning": "{"}}},
        tainted("nodewright.nvidia.com", "runtime-required"),
        tainted("dedicated", "gpu"),
        tainted("node.kubernetes.io/unschedulable", ""),
    ]))
    .unwrap();
    let blocked = |applied: &Value| {
        forecast_of(applied, None, None, &nodes)
            .nodes
            .iter()
            .map(|node| node.blocked.is_some())
            .collect::<Vec<_>>()
    };
    let mut applied = object(&json!({}));
    assert_eq!(blocked(&applied), [true, true, true, true, false]);
    applied["spec"]["runtimeRequired"] = true.into();
    applied["spec"]["additionalTolerations"] = json!([{"key": "dedicated", "value": "gpu"}]);
    assert_eq!(blocked(&applied), [true, true, false, false, false]);
}

#[test]
fn the_peak_adds_up_compartments_gpus_and_cliques() {
    let clique = |number: u8| format!("7b968a6d-c8aa-45e1-9e07-e1e51be99c31.{number}");
    let gpu_node = |name, rack: &str, gpus: &str, number| {
        node(
            name,
            None,
            &json!({"rack": rack, "nvidia.com/gpu.count": gpus, "nvidia.com/gpu.clique": clique(number)}),
        )
    };
    let nodes = [
        gpu_node("a1", "a", "4", 1),
        gpu_node("a2", "a", "8", 1),
        gpu_node("a3", "a", "2", 1),
        gpu_node("b1", "b", "4", 2),
        gpu_node("b2", "b", "4", 3),
        gpu_node("unselected", "c", "4", 3),
    ];
    let mut applied = object(&json!({}));
    applied["spec"]["deploymentPolicy"] = "racks".into();
    applied["spec"]["nodeSelectors"] =
        json!({"matchExpressions": [{"key": "rack", "operator": "NotIn", "values": ["c"]}]});
    let policy = json!({"default": {"budget": {"count": 1}, "strategy": {"fixed": {}}},
        "compartments": [{"name": "a", "selector": {"matchLabels": {"rack": "a"}}, "budget": {"count": 2}}]});
    let forecast = forecast_of(&applied, None, Some(&policy.to_string()), &nodes);
    assert_eq!(forecast.at_once, AtOnce { nodes: 3, interrupted: 3, rebooted: 3, gpus: 16, cliques: 2 });
    let expected = [(1, 3, 3, 2), (2, 1, 1, 1), (3, 2, 1, 1)].map(|(number, nodes, interrupted, at_once)| {
        CliqueForecast { name: clique(number), nodes, interrupted, at_once }
    });
    assert_eq!(forecast.cliques, expected);
    assert_eq!(
        forecast.at_once.to_string(),
        "3 nodes affected, 3 interrupted, 3 rebooted, 16 GPUs out, 2 cliques broken"
    );
    assert_eq!(forecast_of(&applied, None, None, &nodes).held, Some("without its policy"));
}

#[test]
fn gpus_without_a_label_come_from_capacity_or_are_said_to_be_unknown() {
    let nodes = Vec::<Node>::deserialize(json!([
        {"metadata": {"name": "plugin-only"}, "status": {"capacity": {"nvidia.com/gpu": "4"}}},
        {"metadata": {"name": "no-driver", "labels": {"nvidia.com/gpu.present": "true"}}},
        {"metadata": {"name": "cpu"}},
    ]))
    .unwrap();
    let forecast = forecast_of(&object(&json!({})), None, None, &nodes);
    assert_eq!(forecast.at_once.gpus, 4);
    assert!(forecast.notes[0].contains("leave out 1 interrupted node "), "{:?}", forecast.notes);
}
