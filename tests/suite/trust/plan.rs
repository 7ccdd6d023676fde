//! The plans that keep ConfigMaps in place.

use std::collections::BTreeMap;

use gatewright_k8s::{Plan, Resource};
use gatewright_trust::plan::{
    ArchiveEntry, Copies, KnownBundles, Need, PinCounts, PodPin, plan_archive, plan_namespace,
};
use serde_json::{Value, json};

use super::{PIN_A, PIN_B, ROOT_A, ROOT_B, bundle, inject, injector, key, nvca_pod, plain_pod};

/// After a rotation from A to B.
fn rotated() -> KnownBundles {
    let mut known = KnownBundles::new(Some(bundle(ROOT_B)));
    known.add(&bundle(ROOT_A));
    known
}

/// Applies the plan, checks that a second one writes nothing, and returns the data and the reasons given.
fn settle(pins: &[(&str, Need)], mut stored: Value, known: &KnownBundles) -> (Value, Vec<&'static str>) {
    let needs = pins.iter().map(|(pem, need)| (bundle(pem).fingerprint().clone(), *need)).collect();
    let plan = |stored: &Value| {
        let copies = serde_json::from_value::<Option<_>>(stored.clone()).unwrap().map(Copies::of);
        plan_namespace(&Resource::CONFIG_MAP.within("team", "roots"), &needs, copies.as_ref(), known)
    };
    let first = plan(&stored);
    for write in first.writes() {
        assert_eq!(write.verb(), if stored.is_null() { "create" } else { "patch" });
        json_patch::merge(&mut stored, &write.request_body(None));
    }
    assert_eq!(plan(&stored).steps, []);
    (stored["data"].clone(), reasons(&first))
}

fn reasons(plan: &Plan) -> Vec<&'static str> {
    plan.steps
        .iter()
        .flat_map(|step| &step.events)
        .chain(&plan.ongoing)
        .map(|decision| decision.reason)
        .collect()
}

#[test]
fn each_pinned_bundle_gets_its_own_key() {
    let (data, reasons) =
        settle(&[(ROOT_A, Need::Present), (ROOT_B, Need::Present)], Value::Null, &rotated());
    assert_eq!(data, json!({key(ROOT_A): ROOT_A, key(ROOT_B): ROOT_B}));
    assert_eq!(reasons, ["TrustBundlePlaced"]);
}

#[test]
fn an_edited_key_is_restored_and_a_reformatted_one_is_not() {
    let pins = [(ROOT_A, Need::Present), (ROOT_B, Need::Present)];
    let reformatted = ROOT_B.replace('\n', "\r\n");
    let (data, reasons) =
        settle(&pins, json!({"data": {key(ROOT_A): ROOT_B, key(ROOT_B): reformatted}}), &rotated());
    assert_eq!(data, json!({key(ROOT_A): ROOT_A, key(ROOT_B): reformatted}));
    assert_eq!(reasons, ["TrustBundleRepaired"]);
}

#[test]
fn only_our_unused_keys_go() {
    let kept = json!({"nvcf-ca-bundle.pem": "NVCA's", "fingerprint": PIN_A, "sha256-x.pem": "mine", key(ROOT_B): ROOT_B});
    let mut stored = json!({"data": kept});
    stored["data"][key(ROOT_A)] = json!(ROOT_A);
    assert_eq!(settle(&[], stored, &rotated()), (kept, vec!["TrustBundleRetired"]));
}

#[test]
fn a_terminating_pod_keeps_its_key_but_gets_no_new_one() {
    let pins = [(ROOT_A, Need::KeepIfPresent)];
    let data = json!({key(ROOT_A): ROOT_A});
    assert_eq!(settle(&pins, json!({"data": data}), &rotated()), (data, vec![]));
    assert_eq!(settle(&pins, Value::Null, &rotated()), (Value::Null, vec![]));
}

#[test]
fn an_unknown_bundle_is_kept_if_there_and_reported_if_not() {
    let (pins, known) = ([(ROOT_A, Need::Present)], KnownBundles::new(Some(bundle(ROOT_B))));
    let data = json!({key(ROOT_A): ROOT_A});
    assert_eq!(settle(&pins, json!({"data": data}), &known), (data, vec![]));
    assert_eq!(settle(&pins, Value::Null, &known), (Value::Null, vec!["TrustBundleLost"]));
}

#[test]
fn the_archive_holds_the_configured_and_the_pinned_bundles() {
    let pinned = [bundle(ROOT_A).fingerprint().clone()];
    let mut stored = BTreeMap::<String, Value>::new();
    let pass = |stored: &mut BTreeMap<String, Value>, known: &KnownBundles| {
        let read =
            |object: &Value| ArchiveEntry::of(serde_json::from_value(object.clone()).unwrap()).unwrap();
        let entries: Vec<_> = stored.values().map(read).collect();
        let plan =
            plan_archive("ours", &stored.keys().map(String::as_str).zip(&entries).collect(), &pinned, known);
        for write in plan.writes() {
            json_patch::merge(
                stored.entry(write.target.name.clone()).or_default(),
                &write.request_body(None),
            );
        }
        reasons(&plan)
    };
    assert_eq!(
        pass(&mut stored, &rotated()),
        ["TrustBundleArchived", "TrustBundleArchived", "TrustBundleConfigured"]
    );
    assert_eq!(stored["gatewright-trust"]["data"], json!({"fingerprint": PIN_B}));

    let archived_a = format!("gatewright-trust-{}", &PIN_A[7..]);
    stored.get_mut(&archived_a).unwrap()["data"][key(ROOT_A)] = json!("edited");
    assert_eq!(pass(&mut stored, &rotated()), ["TrustBundleArchived"]);
    assert_eq!(stored[&archived_a]["data"], json!({key(ROOT_A): ROOT_A}));
    assert!(pass(&mut stored, &rotated()).is_empty());

    assert_eq!(pass(&mut stored, &KnownBundles::default()), ["TrustBundleConfigured"]);
    assert_eq!(stored["gatewright-trust"]["data"], json!({"fingerprint": ""}));
    assert_eq!(stored.len(), 3);
}

#[test]
fn only_live_pods_that_we_injected_have_a_pin() {
    let need = |pod: &Value, config_map| {
        PodPin::read(&pod.to_string(), config_map).unwrap().map(|pod_pin| pod_pin.need)
    };
    let ours = "nvcf-transport-trust-bundle";
    let (mut pod, _) = inject(&injector(json!({})), &plain_pod());
    assert_eq!(need(&pod, ours), Some(Need::Present));
    assert_eq!(need(&pod, "another"), None);
    assert_eq!(need(&nvca_pod(PIN_A), ours), None);
    pod["metadata"]["deletionTimestamp"] = json!("2027-01-01T00:00:00Z");
    assert_eq!(need(&pod, ours), Some(Need::KeepIfPresent));
    pod["status"] = json!({"phase": "Failed"});
    assert_eq!(need(&pod, ours), None);
}

#[test]
fn pin_counts_change_with_the_first_and_the_last_pod() {
    let fingerprint = bundle(ROOT_A).fingerprint().clone();
    let pod_pin = |need| Some(PodPin { fingerprint: fingerprint.clone(), need });
    let mut pin_counts = PinCounts::default();
    assert!(pin_counts.set("team", "one", pod_pin(Need::Present)));
    assert!(!pin_counts.set("team", "one", pod_pin(Need::Present)));
    assert!(!pin_counts.set("team", "two", pod_pin(Need::Present)));
    assert!(pin_counts.set("team", "two", pod_pin(Need::KeepIfPresent)));
    assert_eq!(pin_counts.needs("team"), [(fingerprint.clone(), Need::Present)].into());
    assert_eq!(pin_counts.pods_pinning(&fingerprint), 2);
    assert!(pin_counts.set("team", "one", None));
    assert_eq!(pin_counts.needs("team"), [(fingerprint.clone(), Need::KeepIfPresent)].into());
    assert!(pin_counts.set("team", "two", None));
    assert!(pin_counts.pins().next().is_none() && pin_counts.namespaces().next().is_none());
}

#[test]
fn many_stray_keys_make_one_event() {
    let strays: Value = (0..500).map(|index| (format!("sha256-{index:064}.pem"), "stray")).collect();
    assert_eq!(settle(&[], json!({"data": strays}), &rotated()), (json!({}), vec!["TrustBundleRetired"]));
}

#[test]
fn tenants_cannot_fill_the_library() {
    let root = |_| rcgen::generate_simple_self_signed([]).unwrap().cert.pem();
    for (padding, room) in [(0, 64), (1_000_000, 5)] {
        let mut known = KnownBundles::default();
        for pem in (0..70).map(root) {
            if known.can_adopt() {
                known.add(&bundle(&(pem + &" ".repeat(padding))));
            }
        }
        assert_eq!(known.count(), room);
    }
}
