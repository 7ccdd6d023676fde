//! Saved clusters, variations of them, and ways to look into objects.

use gatewright_api::status::NodeState;
use gatewright_api::{Group, Spec};
use gatewright_rollout::progress::is_done;
use gatewright_testkit::{fixture, read_yaml};
use serde::Deserialize;
use serde_json::{Value, json};

pub const SKYHOOKS: [&str; 5] = ["burn-in", "gpu-stack", "ssh-hardening", "tuning", "tuning-gpu"];
pub const GPU_02: &str = "gpu-02.rack-b.example.com";

pub fn legacy(key: &str) -> String {
    Group::Legacy.key(key)
}

pub fn current(key: &str) -> String {
    Group::Current.key(key)
}

pub fn settled() -> Vec<Value> {
    read_yaml(fixture("legacy/settled.yaml"))
}

pub fn in_flight() -> Vec<Value> {
    read_yaml(fixture("legacy/in-flight.yaml"))
}

/// After a config edit that needed no reboot, `kernel-params` is done only thanks to `configUpdates`.
pub fn after_a_config_edit() -> Vec<Value> {
    let mut objects = settled();
    for node in ["gpu-01", GPU_02] {
        let state =
            &mut find(&mut objects, "Node", node)["metadata"]["annotations"][legacy("nodeState_gpu-stack")];
        *state = state.as_str().unwrap().replace("post-interrupt", "config").into();
        find(&mut objects, "Skyhook", "gpu-stack")["status"]["nodeState"][node]["kernel-params|1.2.0"]["stage"] =
            "config".into();
    }
    find(&mut objects, "Skyhook", "gpu-stack")["status"]["configUpdates"] =
        json!({"kernel-params": ["notes.txt"]});
    objects
}

pub fn find<'a>(objects: &'a mut [Value], kind: &str, name: &str) -> &'a mut Value {
    objects.iter_mut().find(|object| object["kind"] == kind && object["metadata"]["name"] == name).unwrap()
}

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

pub fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

pub fn label<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["labels"][key].as_str()
}

/// A node's label and annotation keys, and its condition types.
pub fn keys(node: &Value) -> Vec<String> {
    let maps = ["labels", "annotations"].into_iter().filter_map(|map| node["metadata"][map].as_object());
    let conditions = node["status"]["conditions"].as_array().into_iter().flatten();
    maps.flat_map(|map| map.keys().cloned())
        .chain(conditions.map(|it| it["type"].as_str().unwrap().to_owned()))
        .collect()
}

/// The packages of a Skyhook or NodeWright that its operator would count as done, as `package on node`.
pub fn done(group: Group, object: &Value, nodes: &[Value]) -> Vec<String> {
    let spec = Spec::deserialize(&object["spec"]).unwrap();
    let mut done = Vec::new();
    for node in nodes {
        let state = annotation(node, &group.key(&format!("nodeState_{}", name(object))));
        let state: NodeState = serde_json::from_str(state.unwrap_or("{}")).unwrap();
        for (key, package) in spec.packages.iter() {
            let updates =
                Vec::<String>::deserialize(&object["status"]["configUpdates"][key]).unwrap_or_default();
            done.extend(is_done(key, package, &state, &updates).then(|| format!("{key} on {}", name(node))));
        }
    }
    done
}

/// The state of a node on which these packages, each with its version, have finished.
pub fn finished(packages: &[(&str, &str)]) -> Value {
    let entries = packages.iter().map(|(name, version)| {
        let entry = json!({"name": name, "version": version, "image": "example.com/package", "stage": "post-interrupt", "state": "complete"});
        (format!("{name}|{version}"), entry)
    });
    entries.collect()
}

/// A manifest of the same spec in the new group, as a user would write it.
pub fn as_nodewright(skyhook: &Value, annotations: &Value) -> Value {
    json!({"apiVersion": Group::Current.api_version(), "kind": "NodeWright",
        "metadata": {"name": name(skyhook), "annotations": annotations}, "spec": skyhook["spec"]})
}
