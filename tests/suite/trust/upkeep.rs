//! The reconciler's care of ConfigMaps, under the chart's RBAC.

use std::fs;

use gatewright_testkit::chart::NAMESPACE;
use gatewright_testkit::{
    Cluster, Finished, Installation, Process, Resource, eventually, gatewright, scratch,
};
use serde_json::{Value, json};

use super::admission::{RUNNING, opted_out, pods_in};
use super::{BUNDLE_AB, PIN_A, PIN_AB, PIN_B, ROOT_A, ROOT_B, installer_of, key, named, nvca_pod, plain_pod};

const CONFIG_MAP: &str = "nvcf-transport-trust-bundle";

fn wait_for_data(config_maps: &Resource, name: &str, expected: &Value) {
    eventually("the ConfigMap has the expected keys", || {
        let data = config_maps.find(name).map(|mut found| found["data"].take());
        if data.as_ref() == Some(expected) { Ok(()) } else { Err(data) }
    });
}

fn wait_for_event(cluster: &Cluster, namespace: &str, reason: &str) -> String {
    eventually(reason, || {
        let events = cluster.events().namespace(namespace).list();
        Some(events.iter().find(|event| event["reason"] == reason)?["message"].as_str()?.to_owned())
    })
}

fn pod_named(name: &str, mut pod: Value) -> Value {
    pod["metadata"]["name"] = json!(name);
    pod
}

/// Does the kubelet's part: projects the pod's ConfigMap volume, then runs its installer's own arguments
/// with the container's root in a scratch folder. Returns the merged file too.
fn run_installer(cluster: &Cluster, pod: &Value) -> (Finished, String) {
    let root = scratch();
    let installer = installer_of(pod);
    let source = &named(&pod["spec"]["volumes"], "nvcf-transport-trust-bundle")["configMap"];
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let inside = |path: &str| format!("{}{path}", root.path().display());
    let folder =
        inside(&text(&named(&installer["volumeMounts"], "nvcf-transport-trust-bundle")["mountPath"]));
    let stored = cluster.config_maps(&text(&pod["metadata"]["namespace"])).get(&text(&source["name"]));
    fs::create_dir_all(&folder).unwrap();
    for item in source["items"].as_array().unwrap() {
        fs::write(format!("{folder}/{}", text(&item["path"])), text(&stored["data"][text(&item["key"])]))
            .unwrap();
    }
    let words =
        installer["command"].as_array().unwrap()[1..].iter().chain(installer["args"].as_array().unwrap());
    let words = words.map(text).map(|word| if word.starts_with('/') { inside(&word) } else { word });
    let finished = gatewright(&[]).args(words).run();
    (finished, fs::read_to_string(inside("/merged-certs/ca-certificates.crt")).unwrap_or_default())
}

#[track_caller]
fn assert_installs(cluster: &Cluster, pod: &Value, pem: &str) {
    let (finished, merged) = run_installer(cluster, pod);
    assert_eq!((finished.code, &*merged), (Some(0), pem), "{}", finished.stderr);
}

#[test]
fn the_config_map_is_created_and_repaired() {
    let pod = pods_in("repaired").create(&plain_pod()).ok();
    let config_maps = RUNNING.cluster.config_maps("repaired");
    let wanted = json!({key(ROOT_A): ROOT_A});
    wait_for_data(&config_maps, CONFIG_MAP, &wanted);
    for damage in [json!(ROOT_B), Value::Null] {
        config_maps.merge(CONFIG_MAP, &json!({"data": {key(ROOT_A): damage}})).ok();
        wait_for_data(&config_maps, CONFIG_MAP, &wanted);
    }
    config_maps.delete(CONFIG_MAP).ok();
    wait_for_data(&config_maps, CONFIG_MAP, &wanted);
    assert_installs(&RUNNING.cluster, &pod, ROOT_A);
    assert!(wait_for_event(&RUNNING.cluster, "repaired", "TrustBundleRepaired").contains(PIN_A));
    assert!(config_maps.get(CONFIG_MAP)["metadata"]["ownerReferences"].is_null());
    RUNNING.installation.assert_nothing_forbidden();
}

#[test]
fn no_bundle_is_removed_beside_a_pod_that_cannot_be_read() {
    let pods = pods_in("unreadable");
    let config_maps = RUNNING.cluster.config_maps("unreadable");
    // It has no worker, so the webhook never sees its long list.
    let container = json!({"name": "nvcf-trust-bundle-install", "image": "a", "args": vec![""; 20_001]});
    let metadata = json!({"name": "odd", "labels": {"gatewright.dev/trust": "injected"}});
    pods.create(&json!({"metadata": metadata, "spec": {"containers": [container]}})).ok();
    assert!(wait_for_event(&RUNNING.cluster, "unreadable", "ObjectUnreadable").contains("cannot decode"));

    config_maps.create(&json!({"metadata": {"name": CONFIG_MAP}, "data": {key(ROOT_B): ROOT_B}})).ok();
    pods.create(&plain_pod()).ok();
    wait_for_data(&config_maps, CONFIG_MAP, &json!({key(ROOT_A): ROOT_A, key(ROOT_B): ROOT_B}));
    pods.delete_now("odd").ok();
    wait_for_data(&config_maps, CONFIG_MAP, &json!({key(ROOT_A): ROOT_A}));
}

#[test]
fn nvcas_keys_and_other_keys_are_left_alone() {
    let pods = pods_in("shared");
    let config_maps = RUNNING.cluster.config_maps("shared");
    let mut data = json!({"nvcf-ca-bundle.pem": ROOT_B, "fingerprint": "NVCA's", "notes": "mine"});
    config_maps
        .create(
            &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": CONFIG_MAP}, "data": data}),
        )
        .ok();
    pods.create(&pod_named("theirs", nvca_pod(PIN_A))).ok();
    pods.create(&plain_pod()).ok();
    data[key(ROOT_A)] = json!(ROOT_A);
    wait_for_data(&config_maps, CONFIG_MAP, &data);
}

#[test]
fn a_config_map_that_cannot_be_written_is_reported_and_stops_no_other() {
    let pods = pods_in("frozen");
    let frozen =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": CONFIG_MAP}, "immutable": true});
    RUNNING.cluster.config_maps("frozen").create(&frozen).ok();
    pods.create(&plain_pod()).ok();
    assert!(wait_for_event(&RUNNING.cluster, "frozen", "WriteRefused").contains("immutable"));

    pods_in("thawed").create(&plain_pod()).ok();
    RUNNING.cluster.config_maps("frozen").delete(CONFIG_MAP).ok();
    for namespace in ["thawed", "frozen"] {
        wait_for_data(&RUNNING.cluster.config_maps(namespace), CONFIG_MAP, &json!({key(ROOT_A): ROOT_A}));
    }
}

#[test]
fn status_shows_every_kind_of_worker_and_trusts_no_forged_record() {
    let pods = pods_in("listed");
    pods.create(&pod_named("theirs", nvca_pod(PIN_B))).ok();
    pods.create(&pod_named("out", opted_out(plain_pod()))).ok();
    pods.create(&pod_named("missed", opted_out(plain_pod()))).ok();
    pods.merge("missed", &json!({"metadata": {"annotations": null}})).ok();
    wait_for_data(
        &RUNNING.cluster.config_maps(NAMESPACE),
        "gatewright-trust",
        &json!({"fingerprint": PIN_A}),
    );
    let metadata = json!({"name": "forged", "labels": {"gatewright.dev/trust": "current"}});
    RUNNING
        .cluster
        .config_maps("listed")
        .create(&json!({"metadata": metadata, "data": {"fingerprint": PIN_B}}))
        .ok();

    let ambiguous = RUNNING.cluster.gatewright(&["trust", "status"]).run().failed();
    assert!(
        ambiguous.contains("(gatewright-system, listed); name Gatewright's with --namespace"),
        "{ambiguous}"
    );
    let text = RUNNING.cluster.gatewright(&["trust", "status", "--namespace", NAMESPACE]).run().ok();
    for (pod, heading) in [
        ("listed/theirs (injected by NVCA)", &*format!("{PIN_B} stale")),
        ("listed/missed", "not injected"),
        ("listed/out", "opted out"),
    ] {
        assert!(text.split("\n\n").any(|group| group.starts_with(heading) && group.contains(pod)), "{text}");
    }
}

/// A cluster whose bundle went from root A to both roots, with the pod `old` from before and `new` from after.
struct Rotated {
    cluster: Cluster,
    installation: Installation,
    webhook: Process,
    reconciler: Process,
    old: Value,
    new: Value,
}

fn both_keys() -> Value {
    json!({key(ROOT_A): ROOT_A, key(BUNDLE_AB): BUNDLE_AB})
}

impl Rotated {
    fn start() -> Self {
        let cluster = Cluster::start();
        let installation = Installation::new(&cluster, &json!({"trust": {"bundle": ROOT_A}}));
        let (webhook, reconciler) = (installation.start_webhook(), installation.start_reconciler());
        cluster.create_namespace("team");
        let old = cluster.pods("team").create(&pod_named("old", plain_pod())).ok();
        wait_for_data(&cluster.config_maps("team"), CONFIG_MAP, &json!({key(ROOT_A): ROOT_A}));
        wait_for_data(&cluster.config_maps(NAMESPACE), &archived(PIN_A), &json!({key(ROOT_A): ROOT_A}));

        installation.upgrade(&json!({"trust": {"bundle": BUNDLE_AB}}));
        webhook.kill();
        reconciler.terminate();
        let (webhook, reconciler) = (installation.start_webhook(), installation.start_reconciler());
        let new = cluster.pods("team").create(&pod_named("new", plain_pod())).ok();
        wait_for_data(&cluster.config_maps("team"), CONFIG_MAP, &both_keys());
        wait_for_data(&cluster.config_maps(NAMESPACE), "gatewright-trust", &json!({"fingerprint": PIN_AB}));
        Self { cluster, installation, webhook, reconciler, old, new }
    }

    fn config_maps(&self) -> Resource {
        self.cluster.config_maps("team")
    }

    fn while_the_reconciler_is_down(&mut self, change: impl FnOnce(&Self)) {
        self.reconciler.terminate();
        change(self);
        self.reconciler = self.installation.start_reconciler();
    }

    fn both_installers_succeed_even_after_a_deletion(&self) {
        for _ in 0..2 {
            assert_installs(&self.cluster, &self.old, ROOT_A);
            assert_installs(&self.cluster, &self.new, BUNDLE_AB);
            self.config_maps().delete(CONFIG_MAP).ok();
            wait_for_data(&self.config_maps(), CONFIG_MAP, &both_keys());
        }
    }

    fn status_marks_the_old_pod_as_stale(&self) {
        let status = |more: &[&str]| self.cluster.gatewright(&["trust", "status"]).args(more).run().ok();
        let expected = format!(
            "Configured bundle: {PIN_AB}\n\n{PIN_AB} current: 1 pod\n  team/new\n\n\
             {PIN_A} stale: 1 pod, to be recreated\n  team/old\n"
        );
        assert_eq!(status(&[]), expected);
        let against_a =
            status(&["-o", "json", "--trust-bundle", super::file("root-a.pem").to_str().unwrap()]);
        let stale = &serde_json::from_str::<Value>(&against_a).unwrap()["groups"][1];
        assert_eq!((&stale["state"], &stale["pods"][0]["name"]), (&json!("stale"), &json!("new")));
        assert_eq!(self.reconciler.metric(r#"gatewright_trust_pods{bundle="stale"}"#), Some(1.0));
    }

    fn a_lost_archive_is_rebuilt_from_a_namespace(&mut self) {
        self.while_the_reconciler_is_down(|this| {
            this.cluster.config_maps(NAMESPACE).delete(&archived(PIN_A)).ok();
        });
        wait_for_data(&self.cluster.config_maps(NAMESPACE), &archived(PIN_A), &json!({key(ROOT_A): ROOT_A}));
    }

    fn a_bundle_lost_everywhere_is_reported_until_it_is_archived_again(&mut self) {
        let archive = self.cluster.config_maps(NAMESPACE);
        let backup =
            json!({"metadata": {"name": archived(PIN_A)}, "data": archive.get(&archived(PIN_A))["data"]});
        self.while_the_reconciler_is_down(|this| {
            archive.delete(&archived(PIN_A)).ok();
            this.config_maps().delete(CONFIG_MAP).ok();
        });
        assert!(wait_for_event(&self.cluster, "team", "TrustBundleLost").contains(PIN_A));
        wait_for_data(&self.config_maps(), CONFIG_MAP, &json!({key(BUNDLE_AB): BUNDLE_AB}));
        archive.create(&backup).ok();
        wait_for_data(&self.config_maps(), CONFIG_MAP, &both_keys());
    }

    fn the_old_key_goes_with_its_last_pod(&self) {
        let pods = self.cluster.pods("team");
        pods.merge("old", &json!({"metadata": {"labels": null}})).ok();
        let stale = || self.reconciler.metric(r#"gatewright_trust_pods{bundle="stale"}"#);
        eventually("the cache has lost the pod", || stale() == Some(0.0));
        // The plan that repairs this key would also have removed the other.
        self.config_maps().merge(CONFIG_MAP, &json!({"data": {key(BUNDLE_AB): "edited"}})).ok();
        wait_for_data(&self.config_maps(), CONFIG_MAP, &both_keys());

        pods.merge("old", &json!({"metadata": {"labels": self.old["metadata"]["labels"]}})).ok();
        eventually("the cache has the pod again", || stale() == Some(1.0));
        pods.delete_now("old").ok();
        wait_for_data(&self.config_maps(), CONFIG_MAP, &json!({key(BUNDLE_AB): BUNDLE_AB}));
        assert_installs(&self.cluster, &self.new, BUNDLE_AB);
    }

    fn an_outage_stops_workers_and_no_other_pod(&self) {
        self.webhook.kill();
        let pods = self.cluster.pods("team").dry_run();
        assert!(pods.create(&plain_pod()).refused().contains("failed calling webhook"));
        let mut other = plain_pod();
        other["spec"]["containers"][0]["name"] = json!("web");
        pods.create(&other).ok();
        other["spec"]["containers"] = Value::Null;
        assert!(pods.create(&other).refused().contains("spec.containers: Required value"));
    }
}

fn archived(pin: &str) -> String {
    format!("gatewright-trust-{}", pin.trim_start_matches("sha256:"))
}

/// One story, since it changes the whole cluster's bundle and a control plane is costly.
#[test]
fn an_old_pod_survives_a_rotation() {
    let mut rotated = Rotated::start();
    rotated.both_installers_succeed_even_after_a_deletion();
    rotated.status_marks_the_old_pod_as_stale();
    rotated.a_lost_archive_is_rebuilt_from_a_namespace();
    rotated.a_bundle_lost_everywhere_is_reported_until_it_is_archived_again();
    rotated.the_old_key_goes_with_its_last_pod();
    rotated.an_outage_stops_workers_and_no_other_pod();
    rotated.installation.assert_nothing_forbidden();
}
