//! Requests for the objects of one kind.

use http::Method;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::api::{Api, Reply};
use crate::files::text;

const JSON: &str = "application/json";

/// The objects of one kind. A method that returns no [`Reply`] panics if its request fails.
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

    /// Narrows every request to a namespace.
    pub fn namespace(&self, namespace: &str) -> Self {
        Self { namespace: format!("/namespaces/{namespace}"), ..self.clone() }
    }

    /// Sends requests for a named object to a subresource, such as `status`.
    pub fn subresource(&self, subresource: &str) -> Self {
        Self { subresource: format!("/{subresource}"), ..self.clone() }
    }

    /// Narrows lists and [`Self::delete_all`] by a label selector.
    pub fn labels(&self, selector: &str) -> Self {
        self.parameter("labelSelector", selector)
    }

    /// Makes every write a server-side dry run.
    pub fn dry_run(&self) -> Self {
        self.parameter("dryRun", "All")
    }

    /// Adds a query parameter to every request.
    pub fn parameter(&self, name: &str, value: &str) -> Self {
        let value = utf8_percent_encode(value, NON_ALPHANUMERIC);
        Self { query: format!("{}{name}={value}&", self.query), ..self.clone() }
    }

    fn send(&self, method: Method, name: Option<&str>, content_type: &str, body: Option<&Value>) -> Reply {
        let Self { api, root, plural, namespace, subresource, query } = self;
        let object = name.map(|name| format!("/{name}{subresource}")).unwrap_or_default();
        let path = format!("{root}{namespace}/{plural}{object}?{query}");
        api.request(method, &path, content_type, body.map(Value::to_string).unwrap_or_default())
    }

    /// An object that must exist.
    #[track_caller]
    pub fn get(&self, name: &str) -> Value {
        self.send(Method::GET, Some(name), JSON, None).ok()
    }

    /// `None` for a 404.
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

    /// In the API server's order.
    #[track_caller]
    pub fn names(&self) -> Vec<String> {
        self.list().iter().map(|object| name_of(object).to_owned()).collect()
    }

    /// Posts the object, or on a subresource posts it to the object of the same name.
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

    /// A PUT, which is conditional if the object has a `resourceVersion`.
    pub fn replace(&self, object: &Value) -> Reply {
        self.send(Method::PUT, Some(name_of(object)), JSON, Some(object))
    }

    /// A server-side apply that takes over conflicting fields.
    pub fn apply(&self, object: &Value) -> Reply {
        let forced = self.parameter("fieldManager", "testkit-apply").parameter("force", "true");
        forced.patch(name_of(object), "apply-patch+yaml", object)
    }

    /// A JSON merge patch.
    pub fn merge(&self, name: &str, patch: &Value) -> Reply {
        self.patch(name, "merge-patch+json", patch)
    }

    /// A strategic merge patch, which only built-in kinds accept.
    pub fn strategic(&self, name: &str, patch: &Value) -> Reply {
        self.patch(name, "strategic-merge-patch+json", patch)
    }

    /// A JSON patch, given as a list of operations.
    pub fn json_patch(&self, name: &str, operations: &Value) -> Reply {
        self.patch(name, "json-patch+json", operations)
    }

    fn patch(&self, name: &str, format: &str, patch: &Value) -> Reply {
        self.send(Method::PATCH, Some(name), &format!("application/{format}"), Some(patch))
    }

    /// Does not wait for finalizers or a grace period.
    pub fn delete(&self, name: &str) -> Reply {
        self.send(Method::DELETE, Some(name), JSON, None)
    }

    /// Deletes without a grace period. With no kubelet, a scheduled pod would otherwise stay terminating.
    pub fn delete_now(&self, name: &str) -> Reply {
        self.parameter("gracePeriodSeconds", "0").delete(name)
    }

    /// Deletes the collection in one request.
    pub fn delete_all(&self) -> Reply {
        self.send(Method::DELETE, None, JSON, None)
    }
}

#[track_caller]
pub(crate) fn name_of(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}
