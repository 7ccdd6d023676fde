//! Calls that get no review.

use axum::body::Body;
use gatewright::webhook::review::Hook;
use gatewright::webhook::review::Purpose::{HintPlacement, InjectTrust};
use gatewright_api::Kind;
use serde_json::{Value, json};

use super::{UID, call, envelope, object, post, response_of, send};
use crate::admission::hook;

#[test]
fn only_a_post_to_a_hooks_path_is_routed() {
    let lost = call(&json!({}), post("/validate", "application/json", b"{}"));
    assert_eq!((lost.status().as_u16(), &**lost.body()), (404, &b"no webhook is served at this path\n"[..]));
    for hook in Hook::ALL {
        let fetched = call(&json!({}), http::Request::get(hook.path).body(Body::empty()).unwrap());
        assert_eq!((fetched.status().as_u16(), fetched.headers()["allow"].as_bytes()), (405, &b"POST"[..]));
    }
}

#[test]
fn a_call_that_cannot_be_reviewed_is_admitted_by_the_placement_hook_and_denied_by_every_other() {
    let settings = json!({"server": {"maxBodyBytes": 1 << 20}, "placement": {"enabled": true}});
    let review = |bytes| format!(r#"{{"request": {{"uid": "{UID}", "padding": "{}"}}}}"#, "x".repeat(bytes));
    for (query, content_type, body, code) in [
        ("", "application/json", review(1 << 20), "request-too-large"),
        ("", "text/plain", review(0), "request-malformed"),
        ("", "application/json", review(0), "request-malformed"),
        // The deadline has passed before a large body gets its turn.
        ("?timeout=1ns", "application/json", review(500_000), "overloaded"),
    ] {
        for hook in Hook::ALL {
            let request = post(&format!("{}{query}", hook.path), content_type, body.as_bytes());
            let response = response_of(&call(&settings, request));
            let expected = if hook.purpose == HintPlacement { vec![] } else { vec![code] };
            response.assert(&expected, &[]);
            assert_eq!((&response.0["uid"], &response.0["patch"]), (&json!(UID), &Value::Null));
        }
    }
}

#[test]
fn the_placement_hook_denies_nothing_that_a_wrong_rule_sends_it() {
    let faulty = object(Kind::NodeWright, &json!({"spec": {"serial": "yes"}}));
    let mut review = envelope("CREATE", &faulty, &Value::Null);
    review["request"]["resource"] = json!({"group": "nodewright.nvidia.com", "resource": "nodewrights"});
    send(hook(InjectTrust), &review).assert(&["wrong-type spec.serial"], &[]);
    send(hook(HintPlacement), &review).assert(&[], &[]);
}
