//! Gathers what the rules need to know about the cluster: from watch caches, and by a live read under
//! the request's deadline when a cache cannot be sure.

mod stores;

use std::sync::Arc;

use gatewright_api::{Kind, OperatorSettings};
use gatewright_cluster::cache::{Cache, Caches};
use gatewright_cluster::{OperatorWatch, ReadError, Source};
use gatewright_k8s::{Objects, Path, Resource};
use gatewright_policy::codes::request::LOOKUP_FAILED;
use gatewright_policy::{Facts, Finding, Object, Policies, PolicyFact, could_start_early};
use kube::Client;
use serde::de::IgnoredAny;
use tokio::time::{Instant, timeout_at};

use self::stores::{GroupPolicies, NodeLabels};

/// The verbs on resources that this takes. The chart grants them, and `doctor` checks them.
pub const RIGHTS: &[(&[&str], &[&str])] = &[
    (&["get", "list"], &["nodewrights.nodewright.nvidia.com"]),
    (&["get", "list", "watch"], &["deploymentpolicies.nodewright.nvidia.com"]),
    (&["get", "list", "watch"], &["skyhooks.skyhook.nvidia.com", "deploymentpolicies.skyhook.nvidia.com"]),
    (&["list", "watch"], &["nodes", "pods", "deployments.apps"]),
];

#[derive(Clone)]
pub struct FactSource {
    client: Client,
    caches: Caches,
    nodes: Cache<NodeLabels>,
    /// Only the names matter.
    skyhooks: Cache<Objects<()>>,
    policies: Cache<GroupPolicies>,
    legacy_policies: Cache<GroupPolicies>,
    operator: OperatorWatch,
}

impl FactSource {
    pub fn watch(client: Client, settings: &OperatorSettings) -> Self {
        let mut caches = Caches::new(&client);
        let metadata_of = |resource| Source::new(resource).metadata_only();
        let mut policies = |name, kind: Kind| {
            let store = GroupPolicies(kind.group(), Policies::default());
            caches.watch_into(name, Source::new(kind.resource()), store, |json| Ok(Some(json.to_owned())))
        };
        Self {
            policies: policies("policies", Kind::Policy),
            legacy_policies: policies("legacy-policies", Kind::LegacyPolicy),
            nodes: caches.watch_into("nodes", metadata_of(Resource::NODE), NodeLabels::default(), |json| {
                serde_json::from_str(json).map(Some)
            }),
            skyhooks: caches.watch("skyhooks", metadata_of(Kind::Skyhook.resource()), |IgnoredAny| Some(())),
            operator: OperatorWatch::start(&client, settings),
            caches,
            client,
        }
    }

    pub async fn synced(&self) {
        tokio::join!(self.caches.synced(), self.operator.synced());
    }

    /// The facts for a CREATE or UPDATE. The error is a retryable denial: a failed read never means "absent".
    pub async fn gather(
        &self,
        kind: Kind,
        new: &Object<'_>,
        old: Option<&Object<'_>>,
        warn_only: bool,
        deadline: Instant,
    ) -> Result<Facts, Finding> {
        if !self.operator.is_synced() && kind != Kind::Policy {
            let looked = Box::pin(timeout_at(deadline, self.operator.synced())).await;
            looked.map_err(|_| lookup_failed("the webhook is still starting"))?;
        }
        let operator = Some(self.operator.current());
        let policy = match new.policy_name().filter(|_| !kind.is_policy()) {
            None => PolicyFact::Unchecked,
            Some(name) => match self.find_policy(kind.policy(), name, deadline).await {
                // The answer could only have been a warning, so the write need not wait for it.
                Err(_) if warn_only || old.is_some_and(|old| old.policy_name() == Some(name)) => {
                    PolicyFact::Unchecked
                }
                found => found?,
            },
        };
        let awaits_migration = kind == Kind::NodeWright
            && old.is_none()
            && could_start_early(new, operator)
            && self.may_have_skyhook(&new.name)
            && Box::pin(self.is_unmigrated(&new.name, deadline)).await?;
        let nodes = self.nodes.is_synced().then(|| Arc::clone(&self.nodes.read().index));
        Ok(Facts { policy, operator, nodes, awaits_migration })
    }

    /// A miss is confirmed live, since one `kubectl apply` can outrun the watch.
    async fn find_policy(&self, kind: Kind, name: &str, deadline: Instant) -> Result<PolicyFact, Finding> {
        let cache = if kind == Kind::Policy { &self.policies } else { &self.legacy_policies };
        let cached = if cache.is_current() {
            cache.read().1.find(kind.group(), name)
        } else {
            PolicyFact::Missing(None)
        };
        if let PolicyFact::Found(_) = cached {
            return Ok(cached);
        }
        let stored =
            Box::pin(live(deadline, Source::new(kind.resource()).get_json(&self.client, name))).await?;
        Ok(stored.map_or(cached, |json| PolicyFact::Found(Policies::spec_of(&json))))
    }

    /// Most names were never a Skyhook's, and a current cache is trusted on that.
    fn may_have_skyhook(&self, name: &str) -> bool {
        !self.skyhooks.is_current() || self.skyhooks.get(&Kind::Skyhook.resource().named(name)) != Ok(None)
    }

    async fn is_unmigrated(&self, name: &str, deadline: Instant) -> Result<bool, Finding> {
        let skyhook =
            live(deadline, Source::new(Kind::Skyhook.resource()).get_json(&self.client, name)).await?;
        // One that cannot be read may well have a status.
        let has_status =
            skyhook.is_some_and(|json| Object::parse(&json).ok().is_none_or(|it| it.has_status()));
        let nodewrights = Source::new(Kind::NodeWright.resource()).metadata_only();
        Ok(has_status && live(deadline, nodewrights.get_json(&self.client, name)).await?.is_none())
    }

    /// The objects that name a policy. Always read live, since a cache may lack the one just created.
    pub async fn users_of(
        &self,
        kind: Kind,
        policy: &str,
        deadline: Instant,
    ) -> Result<Vec<String>, Finding> {
        let (mut users, mut has_unreadable) = (Vec::new(), false);
        let source = Source::new(kind.group().kinds()[0].resource());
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
