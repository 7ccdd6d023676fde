//! Placement hints through the API server.

use gatewright_gpu::keys;
use gatewright_testkit::eventually;
use serde_json::{Value, json};

use super::site::{Site, shared};

/// The pod as the API server would store it.
fn admitted(site: &Site, limits: &Value, node_selector: &Value) -> Value {
    let container = json!({"name": "main", "image": "trainer", "resources": {"limits": limits}});
    let pod = json!({"metadata": {"name": "p"}, "spec": {"containers": [container], "nodeSelector": node_selector}});
    site.pods("default").dry_run().create(&pod).ok()
}

fn is_hinted(pod: &Value) -> bool {
    pod["metadata"]["labels"].get(keys::PLACED).is_some()
}

#[test]
fn gpu_pods_without_rules_get_a_soft_hint_and_are_admitted_without_the_webhook() {
    let site = shared();
    let gpu = json!({"nvidia.com/gpu": 1});
    let hinted = || eventually("a hint", || Some(admitted(&site, &gpu, &Value::Null)).filter(is_hinted));

    let webhook = site.chart.start_webhook();
    let spread = &hinted()["spec"]["topologySpreadConstraints"][0];
    assert_eq!(spread["whenUnsatisfiable"], "ScheduleAnyway");
    assert_eq!(spread["topologyKey"], "topology.kubernetes.io/zone");
    assert!(!is_hinted(&admitted(&site, &json!({"cpu": 1}), &Value::Null)));
    assert!(!is_hinted(&admitted(&site, &gpu, &json!({"pool": "a"}))));
    drop(webhook);
    assert!(!is_hinted(&admitted(&site, &gpu, &Value::Null)));

    let settings = json!({"placement": {"strategy": "BinPack", "topologyKey": "nvidia.com/gpu.clique"}});
    let webhook = site.chart.webhook_with(&settings).spawn();
    site.chart.serve(&webhook);
    let affinity = &hinted()["spec"]["affinity"]["podAffinity"];
    let term = &affinity["preferredDuringSchedulingIgnoredDuringExecution"][0]["podAffinityTerm"];
    assert_eq!(
        *term,
        json!({"topologyKey": "nvidia.com/gpu.clique", "labelSelector": {"matchLabels": {keys::PLACED: "true"}}})
    );
}
