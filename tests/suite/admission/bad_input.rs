//! Requests that no API server should send, and objects built to be expensive.

use gatewright::webhook::review::Purpose::Validate;
use gatewright_api::{Kind, crd};
use gatewright_policy::{Facts, Object, judge};
use serde_json::{Value, json};

use super::{Response, UID, create, envelope, hook_for, in_package, merged, object, send, send_with};
use crate::admission::hook;

fn send_bytes(body: &[u8]) -> Response {
    send_with(&json!({}), hook(Validate(Kind::NodeWright)), body)
}

#[track_caller]
fn assert_undecodable(response: &Response, finding: &str) {
    assert_eq!(response.denials(), [finding]);
    assert_eq!((&response.0["status"]["code"], &response.0["uid"]), (&json!(400), &json!(UID)));
}

#[test]
fn a_broken_review_is_denied_with_its_uid() {
    let sound = object(Kind::NodeWright, &json!({"metadata": {"uid": "not this one"}, "status": {"x": "@"}}));
    // Sorted keys put the uid last, after the damage.
    let text = envelope("UPDATE", &sound, &sound).to_string();
    for (from, to) in [
        ("\"@\"", "tru"),
        ("\"@\"", "01"),
        ("@", "\\q"),
        ("@", "\n"),
        ("\"tuning\"", "7"),
        ("/v1\"", "/v2\""),
    ] {
        assert_undecodable(&send_bytes(text.replace(from, to).as_bytes()), "request-malformed");
    }
    let not_utf8: Vec<u8> = text.bytes().map(|byte| if byte == b'@' { 0xff } else { byte }).collect();
    for body in [&not_utf8, &text.as_bytes()[..text.len() - 1], format!("{text}x").as_bytes()] {
        assert_undecodable(&send_bytes(body), "request-malformed");
    }
    for (operation, new) in
        [("CREATE", &Value::Null), ("UPDATE", &sound), ("PATCH", &sound), ("CREATE", &json!([]))]
    {
        let response = send(hook(Validate(Kind::NodeWright)), &envelope(operation, new, &Value::Null));
        assert_undecodable(&response, "request-malformed");
    }
    for body in ["", "null", "[]", "{}", "\u{feff}{}"] {
        assert_eq!(send_bytes(body.as_bytes()).denials(), ["request-malformed"]);
    }
}

#[test]
fn deep_nesting_is_denied_with_its_uid() {
    let deep = format!("{}{}", "[".repeat(9000), "]".repeat(9000));
    for place in [json!({"spec": {"novel": "@"}}), json!({"status": "@"}), in_package(&json!({"env": "@"}))] {
        let review = envelope("CREATE", &object(Kind::NodeWright, &place), &Value::Null).to_string();
        assert_undecodable(&send_bytes(review.replace("\"@\"", &deep).as_bytes()), "nesting-too-deep");
    }
}

/// For each field that `schema` knows, its path and a value in which only that field has a wrong type.
fn wrong_types(schema: &Value, path: &str) -> Vec<(String, Value)> {
    let wrong = if schema["type"] == "array" { [json!({}), json!("a")] } else { [json!([]), json!(1.5)] };
    let is_quantity = schema["type"].is_null();
    let mut cases: Vec<_> =
        wrong.into_iter().take(if is_quantity { 1 } else { 2 }).map(|v| (path.into(), v)).collect();
    let entry = schema.get("additionalProperties").map(|entry| ("aa", entry));
    let fields =
        schema["properties"].as_object().into_iter().flatten().map(|(key, field)| (key.as_str(), field));
    for (key, field) in fields.chain(entry) {
        let inner = wrong_types(field, &format!("{path}.{key}"));
        cases.extend(inner.into_iter().map(|(path, value)| (path, json!({key: value}))));
    }
    if let Some(item) = schema.get("items") {
        cases.extend(
            wrong_types(item, &format!("{path}[0]")).into_iter().map(|(path, value)| (path, json!([value]))),
        );
    }
    cases
}

#[test]
fn a_wrong_type_in_any_known_field_is_denied_by_both_hooks() {
    for kind in Kind::ALL {
        let cases = wrong_types(&crd::schema(kind)["properties"]["spec"], "spec");
        assert!(cases.len() > 100);
        for (path, spec) in cases {
            let mut new = object(kind, &json!({}));
            new["spec"] = spec;
            let review = envelope("CREATE", &new, &Value::Null);
            assert_undecodable(&send(hook_for(&new, false), &review), &format!("wrong-type {path}"));
            assert!(create(&new).denials().contains(&format!("wrong-type {path}")), "{path}");
        }
    }
}

#[test]
fn a_wrong_type_hides_no_other_fault_and_causes_none() {
    let response = create(&object(Kind::NodeWright, &in_package(&json!({"version": 1.1, "image": "a:1"}))));
    response
        .assert(&["image-inline-tag spec.packages.tune.image", "wrong-type spec.packages.tune.version"], &[]);
    assert!(
        response
            .message()
            .ends_with("must be a string, but is a decimal number [wrong-type]. Put the value in quotes.")
    );
}

#[test]
fn expensive_values_get_a_plain_answer() {
    let with = |fields: Value| create(&object(Kind::NodeWright, &in_package(&fields)));
    let huge = with(
        json!({"resources": {"cpuRequest": 1, "cpuLimit": "1e999999999", "memoryRequest": 1, "memoryLimit": 1}}),
    );
    assert_undecodable(&huge, "quantity-invalid spec.packages.tune.resources.cpuLimit");

    let globbing = |stars: usize, letters: usize| {
        let glob = format!("{}b", "*a".repeat(stars));
        with(json!({"configMap": {"a".repeat(letters): ""}, "configInterrupts": {glob: {"type": "noop"}}}))
            .denials()
    };
    let glob_fault =
        format!("config-interrupt-glob spec.packages.tune.configInterrupts[\"{}b\"]", "*a".repeat(40));
    assert_eq!(globbing(40, 253), [glob_fault]);
    assert_eq!(globbing(50_000, 100_000)[0], "spec-too-large spec");

    assert_eq!(with(json!({"novel": vec![0; 400_001]})).denials(), ["spec-too-large spec"]);
    assert_eq!(
        with(json!({"env": vec![json!({}); 20_001]})).denials(),
        ["wrong-type spec.packages.tune.env"]
    );
    let keys: Value = (0..2001).map(|key| (format!("/{key}"), "")).collect();
    let flood = with(json!({"configMap": keys}));
    assert_eq!(flood.denials()[0], "spec-too-large spec");
    assert!(flood.message().ends_with("and 1901 more; gatewright check lists them all"));
}

#[test]
fn a_huge_key_is_not_copied_into_every_finding() {
    let keys: Value = (0..1000).map(|key| (format!("/{key}"), "")).collect();
    let packages = json!({"k".repeat(1 << 20): {"image": "a", "version": "1", "configMap": keys}});
    let new = object(Kind::NodeWright, &json!({"spec": {"packages": packages}})).to_string();
    let findings = judge(Kind::NodeWright, &Object::parse(&new).unwrap(), None, &Facts::default());
    assert_eq!(findings.len(), 1001);
    assert!(format!("{findings:?}").len() < 2 << 20);
}

#[test]
fn the_resource_decides_what_a_request_is_about() {
    let faulty =
        envelope("CREATE", &object(Kind::NodeWright, &in_package(&json!({"version": "x"}))), &Value::Null);
    let sent_as =
        |request: Value| send(hook(Validate(Kind::Policy)), &merged(&faulty, &json!({"request": request})));
    let resource = json!({"group": "nodewright.nvidia.com", "resource": "nodewrights"});
    sent_as(json!({"resource": resource})).assert(&["version-semver spec.packages.tune.version"], &[]);
    sent_as(json!({"resource": resource, "subResource": "status"})).assert(&[], &[]);
    sent_as(json!({"resource": {"resource": "leases"}})).assert(&[], &["unexpected-resource"]);
}
