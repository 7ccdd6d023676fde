//! Admission. All but `cluster` put reviews to the router in process, with no cluster behind it.

mod bad_input;
mod cluster;
mod crds;
mod examples;
mod legacy;
mod messages;
mod policies;
mod properties;
mod recorded;
mod routing;
mod spec_rules;
mod updates;

use axum::body::{Body, Bytes};
use base64::Engine;
use gatewright::webhook::review::{Hook, Purpose, Reviewer};
use gatewright::webhook::server::router;
use gatewright_api::Kind;
use gatewright_settings::Settings;
use prometheus_client::registry::Registry;
use serde_json::{Value, json};
use tower_service::Service;

const UID: &str = "6f1c2a9e-3b7d-4e58-9a01-c2d3e4f5a6b7";

/// A sound object of this kind, with `changes` merged in.
fn object(kind: Kind, changes: &Value) -> Value {
    let spec = if kind.is_policy() {
        json!({"default": {"budget": {"count": 1}, "strategy": {"fixed": {}}}})
    } else {
        json!({
            "nodeSelectors": {"matchLabels": {"gpu": "true"}},
            "interruptionBudget": {"count": 1},
            "packages": {"tune": {"image": "registry.example.com/tune", "version": "1.0.0"}},
        })
    };
    let api_version = kind.group().api_version();
    let base =
        json!({"apiVersion": api_version, "kind": kind.name(), "metadata": {"name": "tuning"}, "spec": spec});
    merged(&base, changes)
}

fn merged(base: &Value, changes: &Value) -> Value {
    let mut object = base.clone();
    json_patch::merge(&mut object, changes);
    object
}

/// Changes to the package that [`object`] has.
fn in_package(fields: &Value) -> Value {
    json!({"spec": {"packages": {"tune": fields}}})
}

fn annotated(key: &str, value: &str) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}

fn envelope(operation: &str, new: &Value, old: &Value) -> Value {
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
        "request": {"uid": UID, "operation": operation, "object": new, "oldObject": old}})
}

pub fn hook(purpose: Purpose) -> Hook {
    Hook::ALL.into_iter().find(|hook| hook.purpose == purpose).unwrap()
}

fn hook_for(object: &Value, validates: bool) -> Hook {
    let kind = Kind::of(object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap());
    Hook::ALL.into_iter().find(|hook| hook.kind() == kind && hook.validates() == validates).unwrap()
}

/// The `response` of an answer, read as the API server would.
#[derive(Debug)]
struct Response(Value);

/// Calls a router that has these settings.
fn call(settings: &Value, request: http::Request<Body>) -> http::Response<Bytes> {
    let settings = Settings::parse(settings.to_string().as_bytes(), |_| ()).unwrap();
    gatewright_testkit::block_on(async {
        let (reviewer, worker) = (Reviewer::new(&settings).unwrap(), tokio::runtime::Handle::current());
        let mut router = router(reviewer, &settings.server, &mut Registry::default(), None, worker);
        let (head, body) = router.call(request).await.unwrap().into_parts();
        http::Response::from_parts(head, axum::body::to_bytes(body, usize::MAX).await.unwrap())
    })
}

fn post(path: &str, content_type: &str, body: &[u8]) -> http::Request<Body> {
    http::Request::post(path).header("content-type", content_type).body(body.to_vec().into()).unwrap()
}

fn send_with(settings: &Value, hook: Hook, body: &[u8]) -> Response {
    response_of(&call(settings, post(hook.path, "application/json", body)))
}

fn response_of(reply: &http::Response<Bytes>) -> Response {
    assert_eq!(reply.status(), 200);
    let mut review: Value = serde_json::from_slice(reply.body()).unwrap();
    assert_eq!(
        (&review["apiVersion"], &review["kind"]),
        (&json!("admission.k8s.io/v1"), &json!("AdmissionReview"))
    );
    Response(review["response"].take())
}

fn send(hook: Hook, review: &Value) -> Response {
    let response = send_with(&json!({}), hook, review.to_string().as_bytes());
    assert_eq!(response.0["uid"], UID);
    response
}

fn create(new: &Value) -> Response {
    send(hook_for(new, true), &envelope("CREATE", new, &Value::Null))
}

fn update(old: &Value, changes: &Value) -> Response {
    send(hook_for(old, true), &envelope("UPDATE", &merged(old, changes), old))
}

/// Each cause of a denial as `code path`.
fn causes(status: &Value) -> Vec<String> {
    let causes = status["details"]["causes"].as_array().into_iter().flatten();
    let line = |cause: &Value| {
        format!("{} {}", cause["reason"].as_str().unwrap(), cause["field"].as_str().unwrap_or(""))
    };
    causes.map(|cause| line(cause).trim_end().to_owned()).collect()
}

/// Each warning as `code path`.
fn warning_codes<'a>(warnings: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let line = |warning: &str| {
        let code =
            gatewright_policy::codes::all().find(|rule| warning.contains(&format!(" [{}].", rule.code)));
        let path = warning.split_once(": ").map(|(path, _)| path).filter(|path| !path.contains(' '));
        format!("{} {}", code.unwrap().code, path.unwrap_or_default()).trim_end().to_owned()
    };
    warnings.into_iter().map(line).collect()
}

impl Response {
    fn denials(&self) -> Vec<String> {
        let denials = causes(&self.0["status"]);
        assert_eq!(self.0["allowed"], denials.is_empty(), "{self:?}");
        denials
    }

    fn warning_texts(&self) -> Vec<&str> {
        self.0["warnings"].as_array().into_iter().flatten().map(|warning| warning.as_str().unwrap()).collect()
    }

    fn warnings(&self) -> Vec<String> {
        warning_codes(self.warning_texts())
    }

    fn message(&self) -> &str {
        self.0["status"]["message"].as_str().unwrap()
    }

    #[track_caller]
    fn assert(&self, denials: &[&str], warnings: &[&str]) {
        assert_eq!(self.denials(), denials, "{self:?}");
        assert_eq!(self.warnings(), warnings, "{self:?}");
    }

    fn applied_to(&self, object: &Value) -> Value {
        let mut object = object.clone();
        assert_eq!(self.0["patch"].is_null(), self.0["patchType"].is_null());
        if let Some(patch) = self.0["patch"].as_str() {
            let patch = base64::prelude::BASE64_STANDARD.decode(patch).unwrap();
            json_patch::patch(&mut object, &serde_json::from_slice::<json_patch::Patch>(&patch).unwrap())
                .unwrap();
        }
        object
    }
}
