//! Reading a collection as JSON text, a page at a time, so that no object's shape can fail the rest.

use std::fmt;
use std::time::Duration;

use backon::Retryable;
use futures::{AsyncBufRead, AsyncReadExt};
use gatewright_api::Kind;
use gatewright_k8s::Resource;
use gatewright_k8s::names::is_dns_subdomain;
use gatewright_runtime::request::{describe, describe_json, status_code, within};
use kube::Client;
use kube::api::{GetParams, ListParams, VersionMatch, WatchParams};
use kube::core::Request;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::cache::Identity;

const CALL_TIMEOUT: Duration = Duration::from_secs(30);
const PAGE_SIZE: u32 = 200;
/// The status of a Skyhook or NodeWright grows with the cluster, to a megabyte.
const LARGE_OBJECT_PAGE_SIZE: u32 = 20;
const FIRST_RETRY: Duration = Duration::from_millis(100);
const THROTTLED_RETRIES: usize = 5;

/// The resource of one of Kubernetes' own types.
pub const fn resource_of<K: k8s_openapi::Resource>() -> Resource {
    Resource::new(K::API_VERSION, K::KIND, K::URL_PATH_SEGMENT)
}

/// Safe to log or show: it holds no object content.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {what}: {cause}")]
pub struct ReadError {
    what: String,
    cause: String,
    code: Option<u16>,
}

impl ReadError {
    /// The HTTP status, if the API server answered.
    pub fn status_code(&self) -> Option<u16> {
        self.code
    }
}

/// Which objects to read.
#[derive(Clone, Debug)]
pub struct Source {
    pub(crate) resource: Resource,
    namespace: String,
    labels: Option<String>,
    fields: Option<String>,
    metadata_only: bool,
    page_size: u32,
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: PageMetadata,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageMetadata {
    resource_version: String,
    #[serde(rename = "continue")]
    next: String,
}

impl Source {
    /// Every object of a resource, in all namespaces.
    pub fn new(resource: Resource) -> Self {
        let is_large = Kind::of_resource(resource).is_some_and(|kind| !kind.is_policy());
        let page_size = if is_large { LARGE_OBJECT_PAGE_SIZE } else { PAGE_SIZE };
        Self {
            resource,
            namespace: String::new(),
            labels: None,
            fields: None,
            metadata_only: false,
            page_size,
        }
    }

    /// Only objects in this namespace, unless it is empty.
    #[must_use]
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), ..self }
    }

    /// Only objects that match a label selector.
    #[must_use]
    pub fn labels(self, selector: impl Into<String>) -> Self {
        Self { labels: Some(selector.into()), ..self }
    }

    /// Only objects that match a field selector.
    #[must_use]
    pub fn fields(self, selector: impl Into<String>) -> Self {
        Self { fields: Some(selector.into()), ..self }
    }

    /// Only objects of this name. RBAC allows such a list or watch under `resourceNames`.
    #[must_use]
    pub fn named(self, name: impl AsRef<str>) -> Self {
        self.fields(format!("metadata.name={}", name.as_ref()))
    }

    /// Has the API server leave out everything but `metadata`.
    #[must_use]
    pub fn metadata_only(self) -> Self {
        Self { metadata_only: true, ..self }
    }

    /// How many objects one page of a list holds. A page is in memory whole.
    #[must_use]
    pub fn page_size(self, page_size: u32) -> Self {
        Self { page_size, ..self }
    }

    /// Every object, or `None` if the CRD is absent.
    pub async fn list<D: DeserializeOwned>(&self, client: &Client) -> Result<Option<Vec<D>>, ReadError> {
        let mut objects = Vec::new();
        let is_served = self.for_each(client, |json| objects.push(self.decode(json))).await?;
        is_served.then(|| objects.into_iter().collect()).transpose()
    }

    /// Decodes an object that was read from here. The error names it, and quotes none of it.
    pub fn decode<D: DeserializeOwned>(&self, json: &str) -> Result<D, ReadError> {
        serde_json::from_str(json).map_err(|error| {
            let name = Identity::of(json).map(|it| it.reference(self.resource).namespaced_name());
            self.fault(format!("{:?} {}", name.unwrap_or_default(), describe_json(&error)))
        })
    }

    /// Hands over the JSON text of each object, holding one page at a time. False if the CRD is absent.
    pub async fn for_each(&self, client: &Client, each: impl FnMut(&str)) -> Result<bool, ReadError> {
        Ok(self.read_pages(client, each).await?.is_some())
    }

    /// One object, or `None` if it or its CRD does not exist.
    pub async fn get<D: DeserializeOwned>(
        &self,
        client: &Client,
        name: &str,
    ) -> Result<Option<D>, ReadError> {
        self.get_json(client, name).await?.map(|json| self.decode(&json)).transpose()
    }

    /// Like [`Source::get`], as JSON text.
    pub async fn get_json(&self, client: &Client, name: &str) -> Result<Option<String>, ReadError> {
        // The name goes into a URL, so one that no object can have is not sent.
        if !is_dns_subdomain(name) {
            return Ok(None);
        }
        let build = if self.metadata_only { Request::get_metadata } else { Request::get };
        self.fetch(client, || build(&self.request(), name, &GetParams::default())).await
    }

    /// Returns the list's resource version, or `None` if the CRD is absent.
    pub(crate) async fn read_pages(
        &self,
        client: &Client,
        mut each: impl FnMut(&str),
    ) -> Result<Option<String>, ReadError> {
        let build = if self.metadata_only { Request::list_metadata } else { Request::list };
        let mut params = ListParams {
            label_selector: self.labels.clone(),
            field_selector: self.fields.clone(),
            limit: Some(self.page_size),
            ..ListParams::default()
        };
        loop {
            let Some(text) = self.fetch(client, || build(&self.request(), &params)).await? else {
                return Ok(None);
            };
            let page: Page = serde_json::from_str(&text).map_err(|error| self.undecodable(error))?;
            for item in page.items.into_iter().flatten() {
                each(item.get());
                tokio::task::coop::consume_budget().await;
            }
            if page.metadata.next.is_empty() {
                return Ok(Some(page.metadata.resource_version));
            }
            params.continue_token = Some(page.metadata.next);
        }
    }

    /// Fails with status 504 if the API server has not reached `version`, as after etcd was restored from a
    /// backup. A watch would accept such a version, and drop every event before it.
    pub(crate) async fn require_version(&self, client: &Client, version: &str) -> Result<(), ReadError> {
        // RBAC may need the field selector. The label selector would only make etcd search.
        let params = ListParams { field_selector: self.fields.clone(), ..ListParams::default() };
        let params = params.limit(1).at(version).matching(VersionMatch::NotOlderThan);
        self.fetch(client, || self.request().list_metadata(&params)).await.map(drop)
    }

    /// The events after `version`, one a line. The API server ends the stream after `seconds`.
    pub(crate) async fn open_watch(
        &self,
        client: &Client,
        version: &str,
        seconds: u32,
    ) -> Result<impl AsyncBufRead + use<>, ReadError> {
        let build = if self.metadata_only { Request::watch_metadata } else { Request::watch };
        let params = WatchParams {
            label_selector: self.labels.clone(),
            field_selector: self.fields.clone(),
            timeout: Some(seconds),
            ..WatchParams::default()
        };
        let request = build(&self.request(), &params, version).map_err(|error| self.fault(error))?;
        client.request_stream(request).await.map_err(|error| self.failed(&error))
    }

    async fn fetch(
        &self,
        client: &Client,
        request: impl Fn() -> Result<http::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<Option<String>, ReadError> {
        // Streamed into one string, since `request_text` holds three copies at once.
        let read = || {
            within(CALL_TIMEOUT, async {
                let mut text = String::new();
                let request = request().map_err(kube::Error::BuildRequest)?;
                let mut body = std::pin::pin!(client.request_stream(request).await?);
                body.read_to_string(&mut text).await.map_err(kube::Error::ReadEvents)?;
                Ok(text)
            })
        };
        let delays =
            backon::ExponentialBuilder::new().with_min_delay(FIRST_RETRY).with_max_times(THROTTLED_RETRIES);
        // 429 is also the answer while the storage of a new CRD starts.
        match read.retry(delays).when(|error| status_code(error) == Some(429)).await {
            Err(error) if status_code(&error) == Some(404) => Ok(None),
            answer => answer.map(Some).map_err(|error| self.failed(&error)),
        }
    }

    fn request(&self) -> Request {
        Request::new(self.resource.url_path(&self.namespace))
    }

    pub(crate) fn fault(&self, cause: impl fmt::Display) -> ReadError {
        ReadError { what: self.to_string(), cause: cause.to_string(), code: None }
    }

    pub(crate) fn failed(&self, error: &kube::Error) -> ReadError {
        ReadError { code: status_code(error), ..self.fault(describe(error)) }
    }

    pub(crate) fn undecodable(&self, error: serde_json::Error) -> ReadError {
        self.failed(&kube::Error::SerdeError(error))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}{}{}",
            self.resource,
            if self.namespace.is_empty() { "" } else { " in namespace " },
            self.namespace
        )
    }
}
