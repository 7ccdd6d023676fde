//! The entries of the cluster's webhook configurations, of both types.

use gatewright_cluster::{Source, resource_of};
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, RuleWithOperations, ServiceReference, ValidatingWebhook,
    ValidatingWebhookConfiguration,
};
use kube::{Client, ResourceExt};

use super::installation::Installation;
use super::read;

pub struct Registration {
    /// As kubectl names it: `validatingwebhookconfiguration/gatewright`.
    pub configuration: String,
    pub validates: bool,
    /// A mutating entry has these fields too.
    pub entry: ValidatingWebhook,
}

pub async fn all(client: &Client) -> anyhow::Result<Vec<Registration>> {
    let mut registrations = Vec::new();
    for (source, kind, validates) in [
        (
            Source::new(resource_of::<ValidatingWebhookConfiguration>()),
            "validatingwebhookconfiguration",
            true,
        ),
        (Source::new(resource_of::<MutatingWebhookConfiguration>()), "mutatingwebhookconfiguration", false),
    ] {
        // The items of a list carry no kind, so one type reads both.
        for object in read::list::<ValidatingWebhookConfiguration>(client, source).await? {
            let configuration = format!("{kind}/{}", object.name_any());
            let register = |entry| Registration { configuration: configuration.clone(), validates, entry };
            registrations.extend(object.webhooks.into_iter().flatten().map(register));
        }
    }
    Ok(registrations)
}

/// The entries that call the installation's Service, whoever made them.
pub async fn ours(client: &Client, installation: &Installation) -> anyhow::Result<Vec<Registration>> {
    let mut registrations = all(client).await?;
    registrations.retain(|registration| registration.calls(installation));
    Ok(registrations)
}

pub fn is_chart_name(webhook: &str) -> bool {
    webhook.ends_with(".gatewright.dev")
}

impl Registration {
    pub fn name(&self) -> &str {
        &self.entry.name
    }

    pub fn service(&self) -> Option<&ServiceReference> {
        self.entry.client_config.service.as_ref()
    }

    pub fn path(&self) -> &str {
        self.service().and_then(|service| service.path.as_deref()).unwrap_or("/")
    }

    pub fn is_from_chart(&self) -> bool {
        is_chart_name(self.name())
    }

    pub fn is_served_in(&self, namespace: &str) -> bool {
        self.service().is_some_and(|service| service.namespace == namespace)
    }

    pub fn calls(&self, installation: &Installation) -> bool {
        self.is_served_in(&installation.namespace)
            && self.service().is_some_and(|service| service.name == installation.service())
    }

    pub fn fails_closed(&self) -> bool {
        self.entry.failure_policy.as_deref() != Some("Ignore")
    }

    fn rules(&self) -> impl Iterator<Item = &RuleWithOperations> {
        self.entry.rules.iter().flatten()
    }

    pub fn matches(&self, group: &str, plural: &str, operation: &str) -> bool {
        self.rules().any(|rule| {
            admits(rule.api_groups.as_deref(), group)
                && admits(rule.resources.as_deref(), plural)
                && admits(rule.operations.as_deref(), operation)
        })
    }

    /// Whether a rule names the group outright, unlike a policy engine's rule for everything.
    pub fn names_group(&self, group: &str) -> bool {
        self.rules().flat_map(|rule| rule.api_groups.iter().flatten()).any(|name| name == group)
    }

    pub fn has_wildcard(&self) -> bool {
        let names = self.rules().flat_map(|rule| [&rule.api_groups, &rule.resources]);
        names.flatten().flatten().any(|name| name.starts_with('*'))
    }
}

fn admits(patterns: Option<&[String]>, name: &str) -> bool {
    let patterns = patterns.unwrap_or_default().iter();
    patterns.map(|pattern| pattern.trim_end_matches("/*")).any(|pattern| pattern == name || pattern == "*")
}
