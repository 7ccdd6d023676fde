//! Finds the two Deployments, and reads what they are configured to do.

use std::path::PathBuf;

use anyhow::{Context, bail};
use gatewright_cluster::Source;
use gatewright_k8s::{Resource, listed};
use gatewright_settings::Settings;
use gatewright_settings::webhook::AdmissionMode;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, PodSpec, Volume};
use kube::{Client, ResourceExt};

use super::report::Diagnosis;
use super::{REAPPLY, read};

const NAME_LABEL: &str = "app.kubernetes.io/name";
const INSTANCE_LABEL: &str = "app.kubernetes.io/instance";
const COMPONENT_LABEL: &str = "app.kubernetes.io/component";

pub struct Installation {
    pub namespace: String,
    pub webhook: Component,
    pub reconciler: Option<Component>,
}

pub struct Component {
    pub name: String,
    /// A label selector for its pods.
    pub selector: String,
    pub replicas: i32,
    pub pod: PodSpec,
    /// The defaults if `settings_fault` is set.
    pub settings: Settings,
    settings_fault: Option<String>,
}

impl Installation {
    pub async fn find(client: &Client, namespace: Option<&str>) -> anyhow::Result<Option<Self>> {
        let labelled = Source::new(Resource::DEPLOYMENT).labels(format!("{NAME_LABEL}=gatewright"));
        let all: Vec<Deployment> =
            read::list(client, labelled.namespace(namespace.unwrap_or_default())).await?;
        let of =
            |component: &'static str| all.iter().filter(move |it| label(it, COMPONENT_LABEL) == component);
        let webhook = match of("webhook").collect::<Vec<_>>().as_slice() {
            [] => return Ok(None),
            [only] => *only,
            several => {
                let names = several
                    .iter()
                    .map(|it| format!("{}/{}", it.namespace().unwrap_or_default(), it.name_any()));
                bail!("there are several webhooks ({}): choose one with --namespace", listed(names, 5))
            }
        };
        let is_same_release = |other: &&Deployment| {
            other.namespace() == webhook.namespace()
                && label(other, INSTANCE_LABEL) == label(webhook, INSTANCE_LABEL)
        };
        let reconciler = match of("reconciler").find(is_same_release) {
            Some(deployment) => Some(Component::read(client, deployment).await?),
            None => None,
        };
        let namespace = webhook.namespace().unwrap_or_default();
        Ok(Some(Self { namespace, webhook: Component::read(client, webhook).await?, reconciler }))
    }

    pub fn service(&self) -> &str {
        self.webhook.settings.certificates.service.as_deref().unwrap_or(&self.webhook.name)
    }

    pub fn injects_trust(&self) -> bool {
        self.webhook.settings.trust.is_on()
    }

    pub fn takes_inventory(&self) -> bool {
        self.reconciler.as_ref().is_some_and(|reconciler| reconciler.has_flag("--gpu-inventory"))
    }

    pub fn describe(&self) -> Vec<Diagnosis> {
        let Self { namespace, webhook, reconciler } = self;
        let image = webhook.pod.containers.first().and_then(|container| container.image.as_deref());
        let runs = format!("{namespace}/{} runs {}", webhook.name, image.unwrap_or("no image"));
        let mut diagnoses = vec![Diagnosis::ok(runs)];
        for component in [webhook].into_iter().chain(reconciler) {
            diagnoses.extend(component.settings_fault.as_ref().map(|fault| {
                Diagnosis::fault(
                    format!("the settings of {} cannot be used: {fault}", component.name),
                    format!("Correct the value, and use the gatewright of the installed version. {REAPPLY}"),
                )
            }));
        }
        if webhook.settings.admission.mode == AdmissionMode::Warn {
            diagnoses.push(Diagnosis::warning(
                "the webhook is in warn mode, and admits faulty specs and edits of legacy objects",
                "Set admission.mode to enforce once `gatewright audit` is clean.",
            ));
        }
        diagnoses
    }
}

impl Component {
    async fn read(client: &Client, deployment: &Deployment) -> anyhow::Result<Self> {
        let spec = deployment.spec.clone().unwrap_or_default();
        let selector = kube::core::Selector::try_from(spec.selector)?.to_string();
        let mut component = Self {
            name: deployment.name_any(),
            selector,
            replicas: spec.replicas.unwrap_or(1),
            pod: spec.template.spec.unwrap_or_default(),
            settings: Settings::default(),
            settings_fault: None,
        };
        let Some(source) = component.volume("settings").and_then(|volume| volume.config_map.as_ref()) else {
            return Ok(component);
        };
        let config_map =
            read::get::<ConfigMap>(client, &deployment.namespace().unwrap_or_default(), &source.name).await?;
        let bundle_flag = component.flag_value("--trust-bundle").map(PathBuf::from);
        let parsed = config_map
            .and_then(|config_map| config_map.data?.remove("settings.yaml"))
            .with_context(|| format!("the ConfigMap {} is missing or has no settings.yaml", source.name))
            .and_then(|yaml| Ok(Settings::parse(yaml.as_bytes(), |it| it.trust.bundle_flag = bundle_flag)?));
        match parsed {
            Ok(settings) => component.settings = settings,
            Err(fault) => component.settings_fault = Some(fault.to_string()),
        }
        Ok(component)
    }

    pub fn volume(&self, name: &str) -> Option<&Volume> {
        self.pod.volumes.iter().flatten().find(|volume| volume.name == name)
    }

    pub fn args(&self) -> impl Iterator<Item = &str> {
        self.pod
            .containers
            .iter()
            .take(1)
            .flat_map(|container| container.args.iter().flatten())
            .map(String::as_str)
    }

    /// From `FLAG VALUE` or `FLAG=VALUE`.
    fn flag_value(&self, flag: &str) -> Option<&str> {
        gatewright_trust::last_value(self.args(), flag)
    }

    pub fn has_flag(&self, flag: &str) -> bool {
        self.args().any(|arg| arg == flag)
    }

    pub fn service_account(&self) -> &str {
        self.pod.service_account_name.as_deref().unwrap_or("default")
    }
}

fn label<'a>(deployment: &'a Deployment, key: &str) -> &'a str {
    deployment.labels().get(key).map_or("", String::as_str)
}
