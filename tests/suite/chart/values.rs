//! Values that are refused, and values that become settings.

use std::collections::BTreeSet;

use gatewright_settings::Settings;
use gatewright_testkit::chart::{self, RECONCILER, WEBHOOK, object, render};
use gatewright_testkit::in_parallel;
use serde_json::{Value, json};

use super::rendering::everything;
use super::{merged, roots};

pub fn schema() -> Value {
    serde_json::from_slice(&std::fs::read(chart::path().join("values.schema.json")).unwrap()).unwrap()
}

fn assert_refused(cases: &[(Value, &str)]) {
    in_parallel(cases, |(values, reason)| {
        let error = chart::template(values).failed();
        assert!(error.contains(reason), "{values}: {error}");
    });
}

fn settings(values: &Value) -> [Settings; 2] {
    let rendered = render(values);
    [WEBHOOK, RECONCILER].map(|name| {
        let file = &object(&rendered, "ConfigMap", name)["data"]["settings.yaml"];
        Settings::parse(file.as_str().unwrap().as_bytes(), |_| ()).unwrap()
    })
}

#[test]
fn a_misspelt_or_unusable_value_is_named() {
    assert_refused(&[
        (json!({"replicaCount": 3}), "replicaCount"),
        (json!({"webhook": {"replica": 3}}), "replica"),
        (json!({"webhook": {"resources": {"limit": {}}}}), "limit"),
        (json!({"webhook": {"resources": {"limits": {"memroy": "1Gi"}}}}), "memroy"),
        (json!({"webhook": {"timeoutSeconds": 10}}), "timeoutSeconds"),
        (json!({"webhook": {"replicas": 0}}), "replicas"),
        (json!({"trust": {"installer": {"imag": "a"}}}), "imag"),
        (json!({"admission": {"mode": "audit"}}), "mode"),
        (json!({"migration": {"legacyCleanupDelay": "1d"}}), "legacyCleanupDelay"),
        (json!({"image": {"repository": "example.com/gatewright:1"}}), "repository"),
        (json!({"reconciler": {"extraArgs": ["gpu-operator-namespce=a"]}}), "extraArgs"),
    ]);
}

#[test]
fn a_half_configured_feature_is_refused_with_the_reason() {
    let (on, off) = (json!({"enabled": true}), json!({"enabled": false}));
    let host = |more| merged(json!({"webhook": {"hostNetwork": true, "port": 10260}}), &more);
    let trust = |more| merged(json!({"trust": {"bundle": roots()}}), &more);
    assert_refused(&[
        (json!({"webhook": {"hostNetwork": true}}), "10250 is the kubelet's"),
        (host(json!({"webhook": {"adminPort": 10250}})), "10250 is the kubelet's"),
        (host(json!({"webhook": {"replicas": 1}})), "webhook.replicas to 2"),
        (host(json!({"networkPolicy": on})), "does not apply to pods on the host's network"),
        (json!({"webhook": {"port": 8080}}), "must differ"),
        (json!({"webhook": {"terminationGracePeriodSeconds": 30}}), "above the 110 s"),
        (json!({"server": {"drainDelay": "1m30s"}}), "above the 185 s"),
        (json!({"certificates": {"certManager": on, "existingSecret": "a"}}), "keep one"),
        (
            json!({"certificates": {"certManager": {"issuerRef": {"name": "a"}}}}),
            "needs certificates.certManager.enabled",
        ),
        (
            json!({"certificates": {"certManager": on, "leafLifetime": "48h"}}),
            "that the webhook makes itself",
        ),
        (json!({"certificates": {"clientCa": {"names": ["a"]}}}), "needs certificates.clientCa.configMap"),
        (json!({"trust": {"bundle": "roots.pem"}}), "--set-file"),
        (json!({"trust": {"bundle": ""}}), "holds no PEM certificate"),
        (json!({"trust": {"fingerprint": "sha256:00"}}), "need trust.bundle"),
        (trust(json!({"reconciler": off})), "needs reconciler.enabled"),
        (trust(json!({"reconciler": {"dryRun": true}})), "without reconciler.dryRun"),
        (trust(json!({"reconciler": {"replicas": 0}})), "needs reconciler.enabled"),
        (
            trust(json!({"trust": {"installer": {"source": "init", "image": "a"}}})),
            "leave out trust.installer.image",
        ),
        (json!({"inventory": on, "reconciler": off}), "needs reconciler.enabled"),
        (json!({"inventory": {"deviceApproval": {"mode": "Selector"}}}), "need each other"),
        (json!({"inventory": {"cliqueSource": "Exec"}}), "needs inventory.enabled"),
        (json!({"reconciler": {"extraArgs": ["--gpu-inventory"]}}), "inventory.enabled=true"),
        (json!({"tracing": {"sampleRatio": 1}}), "needs tracing.endpoint"),
        (json!({"networkPolicy": {"apiServerCidrs": ["192.0.2.0/28"]}}), "need networkPolicy.enabled"),
    ]);
}

#[test]
fn a_private_key_in_the_bundle_is_refused_and_not_shown() {
    let key = rcgen::KeyPair::generate().unwrap().serialize_pem();
    let error = chart::template(&json!({"trust": {"bundle": roots() + &key}})).failed();
    assert!(error.contains("holds a private key") && !error.contains(key.lines().nth(1).unwrap()), "{error}");
}

#[test]
fn values_reach_the_settings_unchanged() {
    let saved_on_windows = format!("\u{feff}{}", roots().replace('\n', "\r\n"));
    let values = json!({
        "server": {"maxBodyBytes": 50_000_000, "maxBufferedBytes": 100_000_000},
        "operator": {"namespaces": ["no", "010"], "versions": {"1.10": "v0.17.0"}},
        "migration": {"enabled": false, "legacyCleanupDelay": "0s"},
        "trust": {"bundle": saved_on_windows, "installer": {"runAsUser": 1_000_660_000}},
    });
    let [webhook, reconciler] = settings(&merged(everything(), &values));
    assert_eq!(webhook.server.max_body_bytes, 50_000_000);
    assert_eq!(webhook.trust.installer.run_as_user.get(), 1_000_660_000);
    assert!(!reconciler.migration.enabled && reconciler.migration.legacy_cleanup_delay.is_zero());
    for both in [webhook, reconciler] {
        assert_eq!(both.operator.namespaces, ["no", "010"]);
        assert_eq!(both.operator.versions["1.10"], "v0.17.0");
        assert_eq!(both.trust.bundle.as_deref(), saved_on_windows.strip_prefix('\u{feff}'));
        assert!(both.trust.load_bundle().unwrap().is_some());
    }
}

#[test]
fn the_installer_runs_the_charts_image_unless_told_otherwise() {
    let image = json!({"repository": "registry.example.com:5000/gatewright", "tag": "7"});
    for (installer, expected) in [
        (json!({}), Some("registry.example.com:5000/gatewright:7")),
        (json!({"image": "example.com/mirror:1"}), Some("example.com/mirror:1")),
        (json!({"source": "init"}), None),
    ] {
        let [webhook, _] =
            settings(&json!({"image": image, "trust": {"bundle": roots(), "installer": installer}}));
        assert_eq!(webhook.trust.installer.image.as_deref(), expected);
        assert!(webhook.trust.injector().unwrap().is_some());
    }
}

/// The programs list the settings of a section when they meet one that they do not know.
fn settings_in(path: &[&str]) -> BTreeSet<String> {
    let probe = path.iter().rev().fold(json!({"zzzzzzzzzzzz": 0}), |inner, key| json!({*key: inner}));
    let error = Settings::parse(probe.to_string().as_bytes(), |_| ()).unwrap_err().to_string();
    error.split_once("Known here: ").unwrap().1.split(", ").map(str::to_owned).collect()
}

#[test]
fn the_schema_offers_exactly_the_settings_that_the_chart_does_not_decide() {
    let schema = schema();
    for (path, decided_by_chart, chart_only) in [
        (&["admission"][..], &[][..], &[][..]),
        (&["server"], &["listen", "adminListen"], &[]),
        (&["operator"], &[], &[]),
        (&["migration"], &[], &[]),
        (&["trust"], &["bundleFile"], &["namespaceSelector"]),
        (&["trust", "installer"], &[], &[]),
        (&["inventory"], &[], &["enabled"]),
        (&["inventory", "managedNodes"], &[], &[]),
        (&["placement"], &[], &["namespaceSelector"]),
        (&["tracing"], &[], &[]),
    ] {
        let section = path.iter().fold(&schema, |node, key| &node["properties"][key]);
        let offered = section["properties"].as_object().unwrap().keys().map(String::as_str);
        let offered = offered.filter(|key| !chart_only.contains(key)).chain(decided_by_chart.iter().copied());
        assert_eq!(offered.map(str::to_owned).collect::<BTreeSet<_>>(), settings_in(path), "{path:?}");
    }
}
