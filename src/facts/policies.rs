//! The policies of one API group.

use std::sync::Arc;

use gatewright_api::Kind;
use gatewright_policy::{Finding, Object, PolicyFact};
use gatewright_runtime::Source;
use gatewright_runtime::cache::{Objects, Watch};
use kube::Client;
use tokio::time::Instant;

#[derive(Clone)]
pub struct Policies {
    kind: Kind,
    /// The JSON of each spec.
    specs: Watch<Objects<String>>,
}

/// The owned form of a [`PolicyFact`].
pub enum Lookup {
    Unchecked,
    Found(Arc<String>),
    Missing(Vec<String>),
}

impl Lookup {
    pub fn fact(&self) -> PolicyFact<'_> {
        match self {
            Self::Unchecked => PolicyFact::Unchecked,
            Self::Found(spec) => PolicyFact::Found(Some(spec)),
            Self::Missing(existing) => PolicyFact::Missing(existing),
        }
    }
}

fn spec_of(policy: &str) -> String {
    Object::parse(policy).map(|policy| policy.spec.to_owned()).unwrap_or_default()
}

impl Policies {
    pub fn watch(client: &Client, name: &'static str, kind: Kind) -> Self {
        Self {
            kind,
            specs: Watch::start_raw(client, name, Source::kind(kind), |json| Ok(Some(spec_of(json)))),
        }
    }

    pub async fn synced(&self) {
        self.specs.synced().await;
    }

    /// A miss is confirmed live, since one `kubectl apply` can outrun the watch.
    pub async fn look_up(&self, client: &Client, name: &str, deadline: Instant) -> Result<Lookup, Finding> {
        let cache = self.specs.as_synced().filter(|cache| cache.is_current());
        if let Some(spec) = cache.and_then(|cache| cache.named(name)) {
            return Ok(Lookup::Found(spec));
        }
        let policy = Box::pin(super::get(client, Source::kind(self.kind), name, deadline)).await?;
        Ok(if let Some(json) = policy {
            Lookup::Found(Arc::new(spec_of(&json)))
        } else {
            let existing = cache.map(|cache| cache.read().keys().map(|key| key.name.clone()).collect());
            Lookup::Missing(existing.unwrap_or_default())
        })
    }
}
