//! Reading a collection as JSON text, a page at a time, so that no object's shape can fail the rest.

use std::fmt;
use std::time::Duration;

use futures::{AsyncBufRead, AsyncReadExt};
use gatewright_api::Kind;
use kube::api::{ApiResource, DynamicObject, GetParams, GroupVersionKind, ListParams, WatchParams};
use kube::core::Request;
use kube::{Client, Resource};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::Backoff;
use crate::client::{describe, describe_json, status_code, within};

const CALL_TIMEOUT: Duration = Duration::from_secs(30);
const PAGE_SIZE: u32 = 200;
/// The status of a Skyhook or NodeWright grows with the cluster, to a megabyte.
const LARGE_OBJECT_PAGE_SIZE: u32 = 20;
const THROTTLED_ATTEMPTS: u32 = 6;
/// Short, so that a watch that died silently is soon noticed.
const WATCH_SECONDS: u32 = 60;

pub fn resource(kind: Kind) -> ApiResource {
    ApiResource {
        group: kind.group().name().to_owned(),
        version: kind.group().api_version().rsplit('/').next().unwrap_or_default().to_owned(),
        api_version: kind.group().api_version().to_owned(),
        kind: kind.name().to_owned(),
        plural: kind.plural().to_owned(),
    }
}

pub fn custom_resource(group: &str, version: &str, kind: &str, plural: &str) -> ApiResource {
    ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, kind), plural)
}

/// Whether the API server knows a resource. A CRD that is not installed is normal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Served,
    Absent,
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
    resource: ApiResource,
    namespace: Option<String>,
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
    pub fn new(resource: ApiResource) -> Self {
        Self {
            resource,
            namespace: None,
            labels: None,
            fields: None,
            metadata_only: false,
            page_size: PAGE_SIZE,
        }
    }

    pub fn kind(kind: Kind) -> Self {
        Self::new(resource(kind)).page_size(if kind.is_policy() { PAGE_SIZE } else { LARGE_OBJECT_PAGE_SIZE })
    }

    pub fn of<K: Resource<DynamicType = ()>>() -> Self {
        Self::new(ApiResource::erase::<K>(&()))
    }

    #[must_use]
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    #[must_use]
    pub fn labels(self, selector: impl Into<String>) -> Self {
        Self { labels: Some(selector.into()), ..self }
    }

    #[must_use]
    pub fn fields(self, selector: impl Into<String>) -> Self {
        Self { fields: Some(selector.into()), ..self }
    }

    /// Only objects of this name. RBAC allows such a list or watch under `resourceNames`.
    #[must_use]
    pub fn named(self, name: impl AsRef<str>) -> Self {
        self.fields(format!("metadata.name={}", name.as_ref()))
    }

    #[must_use]
    pub fn metadata_only(self) -> Self {
        Self { metadata_only: true, ..self }
    }

    #[must_use]
    pub fn page_size(self, page_size: u32) -> Self {
        Self { page_size, ..self }
    }

    /// Every object, or `None` if the CRD is absent.
    pub async fn list<D: DeserializeOwned>(&self, client: &Client) -> Result<Option<Vec<D>>, ReadError> {
        let mut objects = Vec::new();
        let mut fault = None;
        let presence = self
            .for_each(client, |json| match serde_json::from_str(json) {
                Ok(object) => objects.push(object),
                Err(error) => {
                    let name =
                        crate::cache::Identity::of(json).map(|it| it.key.to_string()).unwrap_or_default();
                    fault.get_or_insert_with(|| self.fault(format!("{name:?} {}", describe_json(&error))));
                }
            })
            .await?;
        fault.map_or(Ok((presence == Presence::Served).then_some(objects)), Err)
    }

    /// Hands over the JSON text of each object, holding one page at a time.
    pub async fn for_each(&self, client: &Client, each: impl FnMut(&str)) -> Result<Presence, ReadError> {
        Ok(if self.read_pages(client, each).await?.is_some() { Presence::Served } else { Presence::Absent })
    }

    /// One object's JSON text, or `None` if it or its CRD does not exist.
    pub async fn get(&self, client: &Client, name: &str) -> Result<Option<String>, ReadError> {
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

    /// The events after `version`, one a line.
    pub(crate) async fn open_watch(
        &self,
        client: &Client,
        version: &str,
    ) -> Result<impl AsyncBufRead + use<>, ReadError> {
        let build = if self.metadata_only { Request::watch_metadata } else { Request::watch };
        let params = WatchParams {
            label_selector: self.labels.clone(),
            field_selector: self.fields.clone(),
            timeout: Some(WATCH_SECONDS),
            ..WatchParams::default()
        };
        let request = build(&self.request(), &params, version).map_err(|error| self.fault(error))?;
        within(CALL_TIMEOUT, client.request_stream(request)).await.map_err(|error| self.failed(&error))
    }

    async fn fetch(
        &self,
        client: &Client,
        request: impl Fn() -> Result<http::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<Option<String>, ReadError> {
        let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(2));
        let mut attempt = 1;
        loop {
            let request = request().map_err(|error| self.fault(error))?;
            // Streamed into one string, since `request_text` holds three copies at once.
            let read = async {
                let mut text = String::new();
                let mut body = std::pin::pin!(client.request_stream(request).await?);
                body.read_to_string(&mut text).await.map_err(kube::Error::ReadEvents)?;
                Ok(text)
            };
            match within(CALL_TIMEOUT, read).await {
                Ok(text) => return Ok(Some(text)),
                Err(error) => match status_code(&error) {
                    Some(404) => return Ok(None),
                    // Also the answer while the storage of a new CRD starts.
                    Some(429) if attempt < THROTTLED_ATTEMPTS => {
                        tokio::time::sleep(backoff.next_delay()).await;
                    }
                    _ => return Err(self.failed(&error)),
                },
            }
            attempt += 1;
        }
    }

    fn request(&self) -> Request {
        Request::new(DynamicObject::url_path(&self.resource, self.namespace.as_deref()))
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
        f.write_str(&self.resource.plural)?;
        if !self.resource.group.is_empty() {
            write!(f, ".{}", self.resource.group)?;
        }
        self.namespace.as_ref().map_or(Ok(()), |namespace| write!(f, " in namespace {namespace}"))
    }
}
