//! May the service accounts do what their settings call for?

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use gatewright_gpu::CliqueSource;
use gatewright_gpu::prerequisites::RULE_NAME;
use gatewright_k8s::{counted, listed};
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec};
use kube::api::PostParams;
use kube::{Api, Client};

use super::installation::{Component, Installation};
use super::report::{Diagnosis, or_ok};
use super::{Outcome, REAPPLY, read};
use crate::webhook::facts;
use gatewright_runtime::lease;

const CONCURRENT_REVIEWS: usize = 16;
const MAX_RIGHTS_SHOWN: usize = 100;

/// Verbs on resources, each written as for kubectl: `deployments.apps`, `nodes/status`.
type Rule<'a> = (&'a [&'a str], &'a [&'a str]);

const WATCH: &[&str] = &["list", "watch"];
const READ: &[&str] = &["get", "list", "watch"];
const CURRENT: &[&str] = &["nodewrights.nodewright.nvidia.com", "deploymentpolicies.nodewright.nvidia.com"];
const LEGACY: &[&str] = &["skyhooks.skyhook.nvidia.com", "deploymentpolicies.skyhook.nvidia.com"];
const FEATURE_RULES: &[&str] = &["nodefeaturerules.nfd.k8s-sigs.io"];

const EVENTS_AND_TRUST: &[Rule] = &[
    (&["create"], &["events"]),
    (WATCH, &["pods"]),
    (&["get", "list", "watch", "create", "patch"], &["configmaps"]),
];
const MIGRATION: &[Rule] = &[
    (WATCH, &["deployments.apps"]),
    (READ, &["nodes"]),
    (READ, LEGACY),
    (&["get", "list", "watch", "create", "patch"], CURRENT),
    (
        &["patch"],
        &["nodes", "nodes/status", "skyhooks.skyhook.nvidia.com", "nodewrights.nodewright.nvidia.com/status"],
    ),
    (&["update"], &["nodewrights.nodewright.nvidia.com/finalizers"]),
    (&["delete"], &["pods", "configmaps"]),
];
const INVENTORY: &[Rule] = &[
    (&["list", "watch", "patch"], &["nodes"]),
    (
        &["list", "watch", "create", "patch", "delete"],
        &["gpudevices.gpu.gatewright.dev", "gpunodestates.gpu.gatewright.dev"],
    ),
    (&["patch"], &["gpudevices.gpu.gatewright.dev/status", "gpunodestates.gpu.gatewright.dev/status"]),
    (WATCH, &["nodefeatures.nfd.k8s-sigs.io"]),
    (&["create"], FEATURE_RULES),
];
const EXEC: &[Rule] = &[(WATCH, &["daemonsets.apps"]), (&["get", "create"], &["pods/exec"])];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Right<'a> {
    resource: &'a str,
    verb: &'a str,
    namespace: Option<&'a str>,
    name: Option<&'a str>,
}

impl Right<'_> {
    fn attributes(self) -> ResourceAttributes {
        let (resource, subresource) = self.resource.split_once('/').unwrap_or((self.resource, ""));
        let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
        ResourceAttributes {
            verb: Some(self.verb.to_owned()),
            group: Some(group.to_owned()),
            resource: Some(plural.to_owned()),
            subresource: Some(subresource.to_owned()),
            namespace: self.namespace.map(str::to_owned),
            name: self.name.map(str::to_owned),
            ..ResourceAttributes::default()
        }
    }

    fn describe(self) -> String {
        let name = self.name.map(|name| format!(" named {name}")).unwrap_or_default();
        let namespace = self.namespace.map(|namespace| format!(" in {namespace}")).unwrap_or_default();
        format!("{} {}{name}{namespace}", self.verb, self.resource)
    }
}

#[derive(Default)]
struct Rights<'a>(BTreeSet<Right<'a>>);

impl<'a> Rights<'a> {
    fn add(&mut self, rules: &[Rule<'a>], namespace: Option<&'a str>, name: Option<&'a str>) {
        for (verbs, resources) in rules {
            for resource in *resources {
                self.0.extend(verbs.iter().map(|verb| Right { resource, verb, namespace, name }));
            }
        }
    }

    fn of_webhook(webhook: &'a Component, namespace: &'a str) -> Self {
        let certificates = &webhook.settings.certificates;
        let mut rights = Self::default();
        rights.add(facts::RIGHTS, None, None);
        let writes_bundle = certificates.secret.is_some() || certificates.ca_file.is_some();
        let verbs = if writes_bundle { &["get", "list", "watch", "patch"] } else { READ };
        for (resources, names) in [
            (
                &["validatingwebhookconfigurations.admissionregistration.k8s.io"],
                &certificates.validating_webhooks,
            ),
            (
                &["mutatingwebhookconfigurations.admissionregistration.k8s.io"],
                &certificates.mutating_webhooks,
            ),
        ] {
            for name in names {
                rights.add(&[(verbs, resources)], None, Some(name));
            }
        }
        if let Some(secret) = &certificates.secret {
            rights.add(&[(&["create"], &["secrets"])], Some(namespace), None);
            rights.add(&[(&["get", "list", "watch", "update"], &["secrets"])], Some(namespace), Some(secret));
        }
        rights
    }

    fn of_reconciler(reconciler: &'a Component, installation: &'a Installation) -> Self {
        let mut rights = Self::default();
        let (leases, namespace) = (&["leases.coordination.k8s.io"], Some(installation.namespace.as_str()));
        rights.add(&[(&["create"], leases)], namespace, None);
        rights.add(&[(&["get", "update"], leases)], namespace, Some(lease::NAME));
        rights.add(EVENTS_AND_TRUST, None, None);
        if reconciler.settings.migration.enabled {
            rights.add(MIGRATION, None, None);
        }
        if installation.takes_inventory() {
            rights.add(INVENTORY, None, None);
            rights.add(&[(&["list", "watch", "patch"], FEATURE_RULES)], None, Some(RULE_NAME));
            if reconciler.settings.inventory.clique_source == CliqueSource::Exec {
                let chosen =
                    reconciler.args().filter_map(|arg| Some(arg.split_once("gpu-operator-namespace=")?.1));
                rights.add(EXEC, chosen.last().or(Some("gpu-operator")), None);
            }
        }
        rights
    }
}

pub async fn check(client: &Client, installation: &Installation) -> Outcome {
    let Installation { namespace, webhook, reconciler } = installation;
    let mut needs = vec![(webhook, Rights::of_webhook(webhook, namespace))];
    needs.extend(reconciler.iter().map(|it| (it, Rights::of_reconciler(it, installation))));
    let mut problems = Vec::new();
    for (component, rights) in &needs {
        let account = component.service_account();
        let lacking: Vec<String> = stream::iter(&rights.0)
            .map(|right| missing_right(client, namespace, account, *right))
            .buffered(CONCURRENT_REVIEWS)
            .try_filter_map(async |missing_right| Ok(missing_right))
            .try_collect()
            .await?;
        if !lacking.is_empty() {
            let message =
                format!("the service account {account} may not {}", listed(lacking, MAX_RIGHTS_SHOWN));
            problems.push(Diagnosis::fault(message, REAPPLY));
        }
    }
    let total = needs.iter().map(|(_, rights)| rights.0.len()).sum();
    Ok(or_ok(problems, format!("the service accounts have the {} that they need", counted(total, "right"))))
}

/// The right in words, if the account does not have it.
async fn missing_right(
    client: &Client,
    namespace: &str,
    account: &str,
    right: Right<'_>,
) -> anyhow::Result<Option<String>> {
    let groups =
        ["system:authenticated", "system:serviceaccounts", &format!("system:serviceaccounts:{namespace}")];
    let spec = SubjectAccessReviewSpec {
        user: Some(format!("system:serviceaccount:{namespace}:{account}")),
        groups: Some(groups.map(str::to_owned).to_vec()),
        resource_attributes: Some(right.attributes()),
        ..SubjectAccessReviewSpec::default()
    };
    let review = SubjectAccessReview { spec, ..SubjectAccessReview::default() };
    let answer = read::call(Api::all(client.clone()).create(&PostParams::default(), &review)).await?;
    Ok((!answer.status.is_some_and(|status| status.allowed)).then(|| right.describe()))
}
