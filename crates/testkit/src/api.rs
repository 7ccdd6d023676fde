//! A blocking client for one identity.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use gatewright_api::Kind;
use http::{Method, header};
use kube::config::{KubeConfigOptions, Kubeconfig};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::cleanup;
use crate::files::{elements, text, write};
use crate::program::{self, Program};
use crate::resource::Resource;
use crate::waiting::{install_crypto_provider, wait_for};

/// Tells a test's own requests from those of a program with the same identity.
pub(crate) const USER_AGENT: &str = "testkit";
const REQUEST_DEADLINE: Duration = Duration::from_mins(2);

/// One identity's access to a cluster.
#[derive(Clone)]
pub struct Api(Arc<Identity>);

struct Identity {
    user: String,
    kubeconfig: PathBuf,
    config: kube::Config,
    client: kube::Client,
    /// Plural names by API version and kind.
    plurals: Mutex<HashMap<(String, String), String>>,
}

/// The API server's answer.
#[derive(Clone, Debug)]
#[must_use = "the request may have failed"]
pub struct Reply {
    /// The HTTP status, or 0 if there was no answer.
    pub code: u16,
    /// The object or `Status`; a string if the answer was not JSON.
    pub body: Value,
    /// The text of each `Warning` header.
    pub warnings: Vec<String>,
}

impl Reply {
    /// Whether the status is 2xx.
    pub fn is_ok(&self) -> bool {
        (200..300).contains(&self.code)
    }

    /// Why the request failed.
    pub fn message(&self) -> &str {
        self.body["message"].as_str().or(self.body.as_str()).unwrap_or_default()
    }

    /// The answer to a request that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!(self.is_ok(), "HTTP {}: {}", self.code, self.message());
        self.body
    }

    /// The message for a request that the API server must have refused.
    #[track_caller]
    pub fn refused(self) -> String {
        assert!(self.code >= 400, "expected a refusal, got {self:?}");
        self.message().to_owned()
    }
}

impl Api {
    pub(crate) fn new(server: SocketAddr, authority: &str, user: &str, token: &str, namespace: &str) -> Self {
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user, "namespace": namespace}}],
            "users": [{"name": user, "user": {"token": token}}],
            "clusters": [{"name": "test", "cluster": {
                "server": format!("https://{server}"),
                "certificate-authority-data": BASE64_STANDARD.encode(authority),
            }}],
        });
        let path = write(cleanup::kept_folder().join("kubeconfig"), kubeconfig.to_string());
        let kubeconfig: Kubeconfig = serde_json::from_value(kubeconfig).expect("a kubeconfig");
        let (config, client) = wait_for(async move {
            let options = KubeConfigOptions::default();
            let mut config =
                kube::Config::from_custom_kubeconfig(kubeconfig, &options).await.expect("a config");
            config.proxy_url = None;
            config.default_retry = false;
            (config.clone(), kube::Client::try_from(config).expect("a client"))
        });
        let plurals = Mutex::default();
        Self(Arc::new(Identity { user: user.to_owned(), kubeconfig: path, config, client, plurals }))
    }

    /// The user name, as in the audit log.
    pub fn user(&self) -> &str {
        &self.0.user
    }

    /// A file with this identity, which stays until the test program exits.
    pub fn kubeconfig(&self) -> &Path {
        &self.0.kubeconfig
    }

    /// A new async client, which belongs to the runtime that this is called in.
    pub fn client(&self) -> kube::Client {
        install_crypto_provider();
        kube::Client::try_from(self.0.config.clone()).expect("a client")
    }

    /// Sends one request, and never retries it.
    pub fn request(&self, method: Method, path: &str, content_type: &str, body: impl Into<Vec<u8>>) -> Reply {
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header(header::CONTENT_TYPE, content_type)
            .header(header::USER_AGENT, USER_AGENT)
            .body(body.into().into())
            .expect("a valid request");
        let client = self.0.client.clone();
        wait_for(async move {
            let unanswered = |why: String| Reply { code: 0, body: why.into(), warnings: Vec::new() };
            match tokio::time::timeout(REQUEST_DEADLINE, exchange(client, request)).await {
                Ok(answer) => answer.unwrap_or_else(|error| unanswered(format!("{error:?}"))),
                Err(elapsed) => unanswered(elapsed.to_string()),
            }
        })
    }

    /// A GET of any path.
    pub fn read(&self, path: &str) -> Reply {
        self.request(Method::GET, path, "application/json", [])
    }

    /// The objects of a kind, if the cluster serves it.
    pub fn find_resource(&self, api_version: &str, kind: &str) -> Option<Resource> {
        let root = format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" });
        let key = (api_version.to_owned(), kind.to_owned());
        let known = self.0.plurals.lock().get(&key).cloned();
        let plural = known.or_else(|| {
            let discovery = self.read(&root).body;
            let of_kind = elements(&discovery["resources"]).iter().filter(|entry| entry["kind"] == kind);
            let plural = of_kind.map(|entry| text(&entry["name"])).find(|name| !name.contains('/'))?;
            self.0.plurals.lock().insert(key, plural.to_owned());
            Some(plural.to_owned())
        })?;
        Some(Resource::new(self.clone(), root, plural))
    }

    /// Like [`Self::find_resource`], but the kind must be served.
    #[track_caller]
    pub fn resource(&self, api_version: &str, kind: &str) -> Resource {
        self.find_resource(api_version, kind).unwrap_or_else(|| panic!("{api_version} has no kind {kind}"))
    }

    /// The resource and namespace that an object belongs to.
    #[track_caller]
    pub fn resource_of(&self, object: &Value) -> Resource {
        let resource = self.resource(text(&object["apiVersion"]), text(&object["kind"]));
        match object["metadata"]["namespace"].as_str() {
            Some(namespace) => resource.namespace(namespace),
            None => resource,
        }
    }

    /// One of NVIDIA's four kinds, whose CRD must be installed.
    #[track_caller]
    pub fn kind(&self, kind: Kind) -> Resource {
        self.resource(kind.group().api_version(), kind.name())
    }

    /// All nodes.
    pub fn nodes(&self) -> Resource {
        self.resource("v1", "Node")
    }

    /// The events of every namespace.
    pub fn events(&self) -> Resource {
        self.resource("v1", "Event")
    }

    /// The pods of one namespace.
    pub fn pods(&self, namespace: &str) -> Resource {
        self.resource("v1", "Pod").namespace(namespace)
    }

    /// The ConfigMaps of one namespace.
    pub fn config_maps(&self, namespace: &str) -> Resource {
        self.resource("v1", "ConfigMap").namespace(namespace)
    }

    /// The Secrets of one namespace.
    pub fn secrets(&self, namespace: &str) -> Resource {
        self.resource("v1", "Secret").namespace(namespace)
    }

    /// Creates an object of any kind, in the namespace that it names.
    #[track_caller]
    pub fn create(&self, object: &Value) -> Reply {
        self.resource_of(object).create(object)
    }

    /// [`Resource::apply`] for an object of any kind.
    #[track_caller]
    pub fn apply(&self, object: &Value) -> Reply {
        self.resource_of(object).apply(object)
    }

    /// Makes sure that a namespace and its default service account exist.
    #[track_caller]
    pub fn create_namespace(&self, name: &str) {
        self.resource("v1", "Namespace").ensure(name);
        self.resource("v1", "ServiceAccount").namespace(name).ensure("default");
    }

    /// Gives a program this identity.
    pub fn authorize(&self, program: Program) -> Program {
        let cache = self.kubeconfig().with_file_name("cache");
        program.env("KUBECONFIG", self.kubeconfig()).env("KUBECACHEDIR", cache)
    }

    /// `kubectl` with this identity.
    pub fn kubectl(&self, args: &[&str]) -> Program {
        self.authorize(Program::new(program::tool("kubectl")).args(args))
    }

    /// `helm` with this identity.
    pub fn helm(&self, args: &[&str]) -> Program {
        self.authorize(program::helm(args))
    }

    /// `gatewright` with this identity.
    pub fn gatewright(&self, args: &[&str]) -> Program {
        self.authorize(program::gatewright(args))
    }

    /// `gatewright-reconciler` with this identity.
    pub fn reconciler(&self, args: &[&str]) -> Program {
        self.authorize(Program::new(program::built("gatewright-reconciler")).args(args))
    }
}

async fn exchange(client: kube::Client, request: http::Request<kube::client::Body>) -> kube::Result<Reply> {
    let (head, body) = client.send(request).await?.into_parts();
    let bytes = body.collect_bytes().await?;
    let body = serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
    let warnings = head.headers.get_all(header::WARNING).iter().map(warning_text).collect();
    Ok(Reply { code: head.status.as_u16(), body, warnings })
}

/// The text of `299 - "text"`, whose quoting is a subset of JSON's.
fn warning_text(header: &http::HeaderValue) -> String {
    let quoted = header.as_bytes().strip_prefix(b"299 - ").expect("a Kubernetes warning");
    serde_json::from_slice(quoted).expect("a quoted warning")
}
