//! Gathers what the rules need to know about the cluster: from watch caches, and by a live read under
//! the request's deadline when a cache cannot be sure.

mod node_index;
mod policies;

use std::sync::Arc;

use gatewright_api::{Group, Kind};
use gatewright_k8s::Path;
use gatewright_migration::OperatorSettings;
use gatewright_policy::codes::request::LOOKUP_FAILED;
use gatewright_policy::{Facts, Finding, Object, could_start_early, judge};
use gatewright_reconciler::migration::OperatorWatch;
use gatewright_runtime::cache::{Cache, Key, Objects, Watch};
use gatewright_runtime::{ReadError, Source};
use kube::Client;
use tokio::sync::SetOnce;
use tokio::time::{Instant, timeout_at};

use self::node_index::NodeIndex;
use self::policies::{Lookup, Policies};

#[derive(Clone)]
pub struct Cluster {
    client: Client,
    nodes: Watch<NodeIndex>,
    /// Only the names matter.
    skyhooks: Watch<Objects<()>>,
    policies: Policies,
    legacy_policies: Policies,
    operator: OperatorWatch,
    has_looked_for_operator: Arc<SetOnce<()>>,
}

impl Cluster {
    pub fn watch(client: Client, settings: &OperatorSettings) -> Self {
        let operator = OperatorWatch::start(&client, settings);
        let has_looked_for_operator = Arc::new(SetOnce::new());
        tokio::spawn({
            let (operator, has_looked) = (operator.clone(), Arc::clone(&has_looked_for_operator));
            async move {
                operator.synced().await;
                has_looked.set(())
            }
        });
        let skyhooks = Source::kind(Kind::Skyhook).metadata_only();
        Self {
            nodes: NodeIndex::watch(&client),
            skyhooks: Watch::start_raw(&client, "skyhooks", skyhooks, |_| Ok(Some(()))),
            policies: Policies::watch(&client, "policies", Kind::Policy),
            legacy_policies: Policies::watch(&client, "legacy-policies", Kind::LegacyPolicy),
            operator,
            has_looked_for_operator,
            client,
        }
    }

    pub async fn synced(&self) {
        self.nodes.synced().await;
        self.skyhooks.synced().await;
        self.policies.synced().await;
        self.legacy_policies.synced().await;
        self.has_looked_for_operator.wait().await;
    }

    /// Judges a CREATE or UPDATE. The error is a retryable denial: a failed read never means "absent".
    pub(crate) async fn judge(
        &self,
        kind: Kind,
        new: &Object<'_>,
        old: Option<&Object<'_>>,
        warn_only: bool,
        deadline: Instant,
    ) -> Result<Vec<Finding>, Finding> {
        if !self.has_looked_for_operator.initialized() && kind != Kind::Policy {
            let looked = Box::pin(timeout_at(deadline, self.has_looked_for_operator.wait())).await;
            looked.map_err(|_| lookup_failed("the webhook is still starting"))?;
        }
        let operator = Some(self.operator.current());

        let policies = if kind.group() == Group::Legacy { &self.legacy_policies } else { &self.policies };
        let policy = match new.policy_name().filter(|_| !kind.is_policy()) {
            None => Lookup::Unchecked,
            Some(name) => match policies.look_up(&self.client, name, deadline).await {
                Ok(lookup) => lookup,
                // The answer could only have been a warning, so the write need not wait for it.
                Err(_) if warn_only || old.is_some_and(|old| old.policy_name() == Some(name)) => {
                    Lookup::Unchecked
                }
                Err(finding) => return Err(finding),
            },
        };

        let awaits_migration = kind == Kind::NodeWright
            && old.is_none()
            && could_start_early(new, operator)
            && self.may_have_skyhook(&new.name)
            && Box::pin(self.is_unmigrated(&new.name, deadline)).await?;

        let nodes = self.nodes.as_synced().map(Cache::read);
        let nodes = nodes.as_ref().map(|index| &index.nodes);
        Ok(judge(kind, new, old, &Facts { policy: policy.fact(), operator, nodes, awaits_migration }))
    }

    /// Most names were never a Skyhook's, and a sound cache is trusted on that.
    fn may_have_skyhook(&self, name: &str) -> bool {
        let cache = self.skyhooks.as_synced().filter(|cache| cache.is_current());
        cache.is_none_or(|cache| cache.read().contains_key(&Key::cluster(name)))
    }

    async fn is_unmigrated(&self, name: &str, deadline: Instant) -> Result<bool, Finding> {
        let skyhook = get(&self.client, Source::kind(Kind::Skyhook), name, deadline).await?;
        // One that cannot be read may well have a status.
        let has_status =
            skyhook.is_some_and(|json| Object::parse(&json).ok().is_none_or(|it| it.has_status()));
        let counterpart = Source::kind(Kind::NodeWright).metadata_only();
        Ok(has_status && get(&self.client, counterpart, name, deadline).await?.is_none())
    }

    /// The objects that name a policy. Always read live, since a cache may lack the one just created.
    pub(crate) async fn users_of(
        &self,
        kind: Kind,
        policy: &str,
        deadline: Instant,
    ) -> Result<Vec<String>, Finding> {
        let (mut users, mut has_unreadable) = (Vec::new(), false);
        let source = Source::kind(kind.group().kinds()[0]);
        let list = source.for_each(&self.client, |json| match Object::parse(json) {
            Ok(user) if user.policy_name() == Some(policy) => users.push(user.name.into_owned()),
            Ok(_) => {}
            Err(_) => has_unreadable = true,
        });
        live(deadline, list).await?;
        if has_unreadable && users.is_empty() {
            return Err(lookup_failed(format!(
                "one of the {source} cannot be read, and may use this policy"
            )));
        }
        Ok(users)
    }
}

fn lookup_failed(message: impl Into<String>) -> Finding {
    LOOKUP_FAILED.at(Path::root(), message)
}

async fn live<T>(deadline: Instant, read: impl Future<Output = Result<T, ReadError>>) -> Result<T, Finding> {
    match timeout_at(deadline, read).await {
        Ok(answer) => answer.map_err(|error| lookup_failed(error.to_string())),
        Err(_) => Err(lookup_failed("the API server did not answer in time")),
    }
}

/// A name goes into a URL, so one that no object can have is not sent.
async fn get(
    client: &Client,
    source: Source,
    name: &str,
    deadline: Instant,
) -> Result<Option<String>, Finding> {
    if !gatewright_k8s::names::is_dns_subdomain(name) {
        return Ok(None);
    }
    live(deadline, source.get(client, name)).await
}
