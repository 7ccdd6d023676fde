//! What must hold for any input.

use gatewright::webhook::review::Hook;
use gatewright::webhook::review::Purpose::HintPlacement;
use gatewright_api::{Kind, crd};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::{envelope, hook_for, merged, object, send, send_with};

const WORDS: [&str; 20] = [
    "",
    "aa",
    "bb",
    "1",
    "1.0.0",
    "2.0.0-rc.1",
    "-1s",
    "1d",
    "500m",
    "1e99",
    "*",
    "[",
    "a/b:c@d",
    "é\n",
    "In",
    "Exists",
    "reboot",
    "service",
    "root-mount",
    "__default__",
];

fn scalar() -> BoxedStrategy<Value> {
    prop_oneof![
        Just(Value::Null),
        Just(json!([])),
        Just(json!(0.5)),
        select(&WORDS[..]).prop_map(Value::from)
    ]
    .boxed()
}

/// Values that mostly follow `schema`, so that they reach the rules.
fn shaped_like(schema: &Value) -> BoxedStrategy<Value> {
    let shaped = if let Some(fields) = schema["properties"].as_object() {
        let field = |(key, field): (&String, _)| prop::option::of((Just(key.clone()), shaped_like(field)));
        let fields: Vec<_> = fields.iter().map(field).collect();
        fields.prop_map(|fields| fields.into_iter().flatten().collect()).boxed()
    } else if let Some(entry) = schema.get("additionalProperties") {
        prop::collection::vec((select(&WORDS[..]), shaped_like(entry)), 0..3)
            .prop_map(Value::from_iter)
            .boxed()
    } else if let Some(item) = schema.get("items") {
        prop::collection::vec(shaped_like(item), 0..3).prop_map(Value::from).boxed()
    } else if schema["type"] == "boolean" {
        any::<bool>().prop_map(Value::from).boxed()
    } else if schema["type"] == "integer" {
        select(&[i64::MIN, 0, 1, 100, i64::MAX][..]).prop_map(Value::from).boxed()
    } else {
        select(&WORDS[..]).prop_map(Value::from).boxed()
    };
    prop_oneof![150 => shaped, 1 => scalar()].boxed()
}

fn any_object(kind: Kind) -> BoxedStrategy<Value> {
    let with_spec = move |spec| {
        let mut object = object(kind, &json!({}));
        object["spec"] = spec;
        object
    };
    shaped_like(&crd::schema(kind)["properties"]["spec"]).prop_map(with_spec).boxed()
}

fn any_pair() -> impl Strategy<Value = (Value, Value)> {
    prop::strategy::Union::new(Kind::ALL.map(|kind| (any_object(kind), any_object(kind))))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn a_patch_applies_and_a_second_pass_adds_nothing((new, _) in any_pair()) {
        let mutate = |object: &Value| send(hook_for(object, false), &envelope("CREATE", object, &Value::Null));
        let patched = mutate(&new).applied_to(&new);
        prop_assert!(new["kind"] == "DeploymentPolicy" || patched == new);
        prop_assert!(mutate(&patched).0["patch"].is_null());
    }

    #[test]
    fn whatever_is_stored_can_lose_its_finalizer((stored, _) in any_pair()) {
        let held = merged(&stored, &json!({"metadata": {"finalizers": ["example.com/hold"]}}));
        for validates in [false, true] {
            let response = send(hook_for(&stored, validates), &envelope("UPDATE", &stored, &held));
            prop_assert_eq!(response.denials(), [""; 0]);
        }
    }

    #[test]
    fn layout_does_not_change_the_answer((new, old) in any_pair()) {
        let (hook, review) = (hook_for(&new, true), envelope("UPDATE", &new, &old));
        let spread = send_with(&json!({}), hook, format!("{review:#}").as_bytes());
        prop_assert_eq!(send(hook, &review).0, spread.0);
    }

    #[test]
    fn a_damaged_review_gets_an_answer_and_malformed_json_a_denial_unless_the_hook_fails_open(
        (new, old) in any_pair(),
        damage in prop::collection::vec((any::<Index>(), select(&b"{}[]\",:\\ 0n\xff\0"[..])), 1..3),
        hook in select(&Hook::ALL[..]),
    ) {
        let mut body = envelope("UPDATE", &new, &old).to_string().into_bytes();
        for (place, byte) in damage {
            *place.get_mut(&mut body) = byte;
        }
        let is_denied = !send_with(&json!({}), hook, &body).denials().is_empty();
        if hook.purpose == HintPlacement {
            prop_assert!(!is_denied);
        } else {
            prop_assert!(is_denied || serde_json::from_slice::<Value>(&body).is_ok());
        }
    }
}
