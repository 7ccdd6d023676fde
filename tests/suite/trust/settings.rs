use gatewright_settings::Settings;
use gatewright_trust::TrustSettings;
use serde_json::{Value, json};

use super::{PIN_A, PIN_B, ROOT_A, file};

fn settings(value: Value) -> TrustSettings {
    serde_json::from_value(value).unwrap()
}

#[test]
fn trust_is_off_until_there_is_a_bundle() {
    for value in [json!({}), json!({"bundle": "", "bundleFile": null, "fingerprint": " "})] {
        assert!(settings(value).injector().unwrap().is_none());
    }
}

#[test]
fn the_bundle_comes_from_the_flag_or_else_the_settings() {
    let pin = |value, flag: Option<&str>| {
        let mut settings = settings(value);
        settings.bundle_flag = flag.map(file);
        settings.injector().unwrap().unwrap().fingerprint().to_string()
    };
    assert_eq!(pin(json!({}), Some("root-b.pem")), PIN_B);
    assert_eq!(pin(json!({"bundle": ROOT_A}), Some("root-b.pem")), PIN_B);
    assert_eq!(pin(json!({"bundleFile": file("root-b.pem")}), None), PIN_B);
    assert_eq!(pin(json!({"bundle": ROOT_A, "fingerprint": PIN_A.to_uppercase()}), None), PIN_A);
}

#[test]
fn a_differing_fingerprint_is_refused_with_both_values() {
    let error = settings(json!({"bundle": ROOT_A, "fingerprint": PIN_B})).injector().unwrap_err();
    assert_eq!(
        error.to_string(),
        format!("trust.fingerprint: it is {PIN_B}, but the bundle's fingerprint is {PIN_A}")
    );
}

#[test]
fn a_bad_setting_is_named() {
    let mount_paths =
        ["", "certs", "/", "/a/", "/a//b", "/a/./b", "/a/../b", "/merged-certs", "/nvcf/trust/x"];
    let cases = [
        (json!({"bundle": "none"}), "trust.bundle"),
        (json!({"bundle": ROOT_A.repeat(1000)}), "trust.bundle"),
        (json!({"bundleFile": file("absent.pem")}), "trust.bundleFile"),
        (json!({"bundle": ROOT_A, "bundleFile": file("root-a.pem")}), "trust.bundleFile"),
        (json!({"bundle": ROOT_A, "fingerprint": PIN_A[7..]}), "trust.fingerprint"),
        (json!({"fingerprint": PIN_A}), "trust.fingerprint"),
        (json!({"configMapName": "Roots"}), "trust.configMapName"),
        (json!({"installer": {"image": "a b"}}), "trust.installer.image"),
        (json!({"installer": {"source": "init", "image": "a"}}), "trust.installer.image"),
    ];
    for (value, setting) in
        cases.into_iter().chain(mount_paths.map(|path| (json!({"mountPath": path}), "trust.mountPath")))
    {
        let parsed = Settings::parse(json!({"trust": value}).to_string().as_bytes(), |_| ());
        // Only a fault in a file shows later than in the check.
        let error = parsed.map_or_else(
            |error| error.to_string(),
            |parsed| {
                assert_eq!(value, json!({"bundleFile": file("absent.pem")}));
                parsed.trust.injector().unwrap_err().to_string()
            },
        );
        assert!(error.starts_with(&format!("{setting}: ")), "{value}: {error}");
    }
    assert!(settings(json!({"mountPath": "/nvcf/trusted"})).check().is_ok());
    assert!(serde_json::from_value::<TrustSettings>(json!({"installer": {"runAsUser": 0}})).is_err());
}
