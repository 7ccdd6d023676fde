use gatewright_policy::Finding;
use gatewright_trust::{Bundle, Injector, audit};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::{BUNDLE_AB, PIN_A, PIN_AB, ROOT_B, hardened_pod, inject, injector, nvca_pod, plain_pod};

static INJECTORS: std::sync::LazyLock<Vec<Injector>> = std::sync::LazyLock::new(|| {
    let moved = json!({"bundle": ROOT_B, "mountPath": "/nvcf/transport-tls", "configMapName": "roots"});
    [json!({}), moved, json!({"installer": {"source": "init"}})].map(injector).into()
});

/// Pods before and after injection, by either injector.
fn seeds() -> Vec<Value> {
    let fresh = [plain_pod(), hardened_pod()];
    let injected = INJECTORS.iter().flat_map(|injector| fresh.iter().map(|pod| inject(injector, pod).0));
    injected.chain(fresh.clone()).chain([nvca_pod(PIN_A)]).collect()
}

fn pointers(value: &Value, at: &str, found: &mut Vec<String>) {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields.iter().map(|(key, child)| (key.replace('/', "~1"), child)).collect(),
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, child)| (index.to_string(), child)).collect()
        }
        _ => Vec::new(),
    };
    for (step, child) in children {
        found.push(format!("{at}/{step}"));
        pointers(child, &format!("{at}/{step}"), found);
    }
}

#[derive(Clone, Debug)]
enum Damage {
    Remove,
    Repeat,
    Replace(Value),
}

fn damaged_pod() -> impl Strategy<Value = Value> {
    let replacements = json!([
        null,
        [],
        {},
        [null],
        [{}],
        0,
        true,
        "",
        "/",
        "llm-worker",
        "STARGATE_TLS_CERT_PATH",
        "nvcf-trust-bundle-install",
        "nvcf-transport-trust-bundle",
        "nvcf-trust-merged-certs",
    ]);
    let replacement = select(replacements.as_array().unwrap().clone()).prop_map(Damage::Replace);
    let damage = prop_oneof![Just(Damage::Remove), Just(Damage::Repeat), replacement];
    (select(seeds()), prop::collection::vec((any::<Index>(), damage), 0..6)).prop_map(|(mut pod, damages)| {
        for (place, damage) in damages {
            let mut paths = Vec::new();
            pointers(&pod, "", &mut paths);
            let path = place.get(&paths);
            let operation = match damage {
                Damage::Remove => json!([{"op": "remove", "path": path}]),
                Damage::Repeat => json!([{"op": "copy", "from": path, "path": path}]),
                Damage::Replace(value) => json!([{"op": "replace", "path": path, "value": value}]),
            };
            json_patch::patch(&mut pod, &serde_json::from_value::<json_patch::Patch>(operation).unwrap())
                .unwrap();
        }
        pod
    })
}

/// As the API server writes a pod, which lets the reader pass over other containers.
fn with_names_first(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            format!("[ {} ]", items.iter().map(with_names_first).collect::<Vec<_>>().join(" , "))
        }
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by_key(|(key, _)| *key != "name");
            let fields =
                fields.iter().map(|(key, field)| format!("{}: {}", json!(key), with_names_first(field)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(","))
        }
        scalar => scalar.to_string(),
    }
}

fn spliced(text: &str, from: Index, length: usize, insert: &str) -> String {
    let start = from.index(text.len());
    [&text[..start], insert, &text[text.len().min(start + length)..]].concat()
}

proptest! {
    #![proptest_config(Config { cases: 1500, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_patch_applies_and_a_second_pass_patches_nothing(pod in damaged_pod(), which in any::<Index>()) {
        let injector = which.get(&INJECTORS);
        let first = injector.review(&pod.to_string());
        prop_assert!(first.patch.is_empty() || !first.findings.iter().any(Finding::is_error));
        let mut patched = pod;
        prop_assert!(json_patch::patch(&mut patched, &first.patch.operations()).is_ok());
        let second = injector.review(&patched.to_string());
        prop_assert!(second.patch.is_empty(), "{:?}", second.patch);
        if !first.patch.is_empty() {
            prop_assert!(!second.findings.iter().any(Finding::is_error), "{:?}", second.findings);
            prop_assert_eq!(audit(&patched.to_string()), None);
        }
    }

    #[test]
    fn the_order_of_fields_changes_no_patch(pod in damaged_pod()) {
        let sorted = INJECTORS[0].review(&pod.to_string());
        if !sorted.findings.iter().any(|finding| finding.rule.code == "trust-pod-undecodable") {
            let reordered = INJECTORS[0].review(&with_names_first(&pod));
            prop_assert_eq!((sorted.patch.operations(), sorted.findings), (reordered.patch.operations(), reordered.findings));
        }
    }

    #[test]
    fn garbled_json_is_refused_without_a_panic(from in any::<Index>(), length in 0..20_usize, insert in r#"[\[\]{}",:\\é0]{0,3}"#) {
        static POD: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| hardened_pod().to_string());
        let garbled = spliced(&POD, from, length, &insert);
        let mutation = INJECTORS[0].review(&garbled);
        if serde_json::from_str::<Value>(&garbled).is_err() {
            prop_assert_eq!(mutation.findings[0].rule.code, "trust-pod-undecodable");
        }
    }

    #[test]
    fn a_bundle_keeps_its_fingerprint_only_if_its_content_is_unchanged(
        from in any::<Index>(), length in 0..4_usize, insert in "[-A=é \n]{0,3}",
    ) {
        let garbled = spliced(BUNDLE_AB, from, length, &insert);
        let content = |text: &str| text.split_ascii_whitespace().collect::<String>();
        if let Ok(bundle) = Bundle::parse(garbled.as_bytes()) {
            prop_assert_eq!(bundle.fingerprint().to_string() == PIN_AB, content(&garbled) == content(BUNDLE_AB));
        }
    }
}
