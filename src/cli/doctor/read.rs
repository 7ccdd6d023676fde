//! Typed reads, each under a deadline.

use std::time::Duration;

use anyhow::anyhow;
use gatewright_cluster::{ReadError, Source, resource_of};
use gatewright_runtime::request::{describe, status_code, within};
use kube::Client;
use serde::de::DeserializeOwned;

/// Above the API server's own limit for a write, so that a webhook's timeout is reported as such.
const DEADLINE: Duration = Duration::from_secs(40);

pub async fn list<K: DeserializeOwned>(client: &Client, source: Source) -> anyhow::Result<Vec<K>> {
    Ok(source.list(client).await?.unwrap_or_default())
}

pub async fn get<K: k8s_openapi::Resource + DeserializeOwned>(
    client: &Client,
    namespace: &str,
    name: &str,
) -> Result<Option<K>, ReadError> {
    Source::new(resource_of::<K>()).namespace(namespace).get(client, name).await
}

pub async fn call<T>(request: impl Future<Output = kube::Result<T>>) -> anyhow::Result<T> {
    within(DEADLINE, request).await.map_err(|error| anyhow!(describe(&error)))
}

/// The kinds of an API version, by discovery, which every user may read.
pub async fn served_kinds(client: &Client, api_version: &str) -> anyhow::Result<Vec<String>> {
    call(async {
        match client.list_api_group_resources(api_version).await {
            Ok(list) => Ok(list.resources.into_iter().map(|resource| resource.kind).collect()),
            Err(error) if status_code(&error) == Some(404) => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    })
    .await
}
