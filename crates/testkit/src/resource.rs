//! Requests for the objects of one kind.

use std::fmt::Write;

use http::Method;
use serde_json::{Value, json};

use crate::api::{Api, Reply};
use crate::files::text;

const JSON: &str = "application/json";

/// The objects of one kind, perhaps narrowed.
#[derive(Clone)]
#[must_use]
pub struct Resource {
    api: Api,
    root: String,
    plural: String,
    namespace: String,
    subresource: String,
    query: String,
}

impl Resource {
    pub(crate) fn new(api: Api, root: String, plural: String) -> Self {
        Self { api, root, plural, namespace: String::new(), subresource: String::new(), query: String::new() }
    }

    pub fn namespace(&self, namespace: &str) -> Self {
        Self { namespace: format!("/namespaces/{namespace}"), ..self.clone() }
    }

    pub fn subresource(&self, subresource: &str) -> Self {
        Self { subresource: format!("/{subresource}"), ..self.clone() }
    }

    pub fn labels(&self, selector: &str) -> Self {
        self.parameter("labelSelector", selector)
    }

    pub fn dry_run(&self) -> Self {
        self.parameter("dryRun", "All")
    }

    /// Adds a query parameter to every request.
    pub fn parameter(&self, name: &str, value: &str) -> Self {
        let mut query = format!("{}{name}=", self.query);
        for byte in value.bytes() {
            write!(query, "%{byte:02X}").expect("a string grows");
        }
        Self { query: query + "&", ..self.clone() }
    }

    fn send(&self, method: Method, name: Option<&str>, content_type: &str, body: Option<&Value>) -> Reply {
        let Self { api, root, plural, namespace, subresource, query } = self;
        let object = name.map(|name| format!("/{name}{subresource}")).unwrap_or_default();
        let path = format!("{root}{namespace}/{plural}{object}?{query}");
        api.request(method, &path, content_type, body.map(Value::to_string).unwrap_or_default())
    }

    #[track_caller]
    pub fn get(&self, name: &str) -> Value {
        self.send(Method::GET, Some(name), JSON, None).ok()
    }

    #[track_caller]
    pub fn find(&self, name: &str) -> Option<Value> {
        let reply = self.send(Method::GET, Some(name), JSON, None);
        if reply.code == 404 { None } else { Some(reply.ok()) }
    }

    /// The objects, each with its `apiVersion` and `kind`.
    #[track_caller]
    pub fn list(&self) -> Vec<Value> {
        let mut list = self.send(Method::GET, None, JSON, None).ok();
        let Value::Array(mut items) = list["items"].take() else { return Vec::new() };
        for item in &mut items {
            item["apiVersion"] = list["apiVersion"].clone();
            item["kind"] = text(&list["kind"]).trim_end_matches("List").into();
        }
        items
    }

    #[track_caller]
    pub fn names(&self) -> Vec<String> {
        self.list().iter().map(|object| name_of(object).to_owned()).collect()
    }

    pub fn create(&self, object: &Value) -> Reply {
        let parent = (!self.subresource.is_empty()).then(|| name_of(object));
        self.send(Method::POST, parent, JSON, Some(object))
    }

    /// Creates an object that needs nothing but a name, unless it exists.
    #[track_caller]
    pub(crate) fn ensure(&self, name: &str) {
        let reply = self.create(&json!({"metadata": {"name": name}}));
        if reply.code != 409 {
            reply.ok();
        }
    }

    pub fn replace(&self, object: &Value) -> Reply {
        self.send(Method::PUT, Some(name_of(object)), JSON, Some(object))
    }

    /// A server-side apply that takes over conflicting fields.
    pub fn apply(&self, object: &Value) -> Reply {
        let forced = self.parameter("fieldManager", "testkit-apply").parameter("force", "true");
        forced.patch(name_of(object), "apply-patch+yaml", object)
    }

    pub fn merge(&self, name: &str, patch: &Value) -> Reply {
        self.patch(name, "merge-patch+json", patch)
    }

    pub fn strategic(&self, name: &str, patch: &Value) -> Reply {
        self.patch(name, "strategic-merge-patch+json", patch)
    }

    pub fn json_patch(&self, name: &str, operations: &Value) -> Reply {
        self.patch(name, "json-patch+json", operations)
    }

    fn patch(&self, name: &str, format: &str, patch: &Value) -> Reply {
        self.send(Method::PATCH, Some(name), &format!("application/{format}"), Some(patch))
    }

    pub fn delete(&self, name: &str) -> Reply {
        self.send(Method::DELETE, Some(name), JSON, None)
    }

    /// Deletes without a grace period, which no kubelet is here to end.
    pub fn delete_now(&self, name: &str) -> Reply {
        self.parameter("gracePeriodSeconds", "0").delete(name)
    }

    pub fn delete_all(&self) -> Reply {
        self.send(Method::DELETE, None, JSON, None)
    }
}

#[track_caller]
pub(crate) fn name_of(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}
