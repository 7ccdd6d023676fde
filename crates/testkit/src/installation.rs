//! The chart in a cluster, with its containers run as local processes.

use std::net::TcpStream;

use gatewright_api::Kind;
use serde_json::{Value, json};

use crate::api::{Api, USER_AGENT};
use crate::chart::{self, NAMESPACE, RECONCILER, WEBHOOK};
use crate::cluster::Cluster;
use crate::forwarder::Forwarder;
use crate::pod;
use crate::process::Process;
use crate::program::Program;
use crate::resource::name_of;
use crate::waiting::eventually;

/// The forwarder listens on the Service's port, and only root may listen on 443.
const SERVICE_PORT: u16 = 9443;

/// The chart's objects in a cluster. Its programs run with the chart's arguments, files and service
/// accounts, so its RBAC is what allows or refuses their requests.
pub struct Installation {
    cluster: Cluster,
    service: Forwarder,
    webhook_api: Api,
    reconciler_api: Api,
}

impl Installation {
    /// Applies the chart. The webhook fails closed, and is not running yet.
    pub fn new(cluster: &Cluster, values: &Value) -> Self {
        cluster.create_namespace(NAMESPACE);
        apply(cluster, values);
        Self::existing(cluster)
    }

    /// Takes over a Helm release that was installed with [`Self::values`].
    pub fn existing(cluster: &Cluster) -> Self {
        let installation = Self {
            cluster: cluster.clone(),
            service: cluster.service(NAMESPACE, WEBHOOK),
            webhook_api: cluster.service_account(NAMESPACE, WEBHOOK),
            reconciler_api: cluster.service_account(NAMESPACE, RECONCILER),
        };
        installation.wait_for_admission_policies();
        installation
    }

    /// `values`, and those that let the chart work on loopback.
    pub fn values(values: &Value) -> Value {
        let mut merged = json!({"webhook": {"servicePort": SERVICE_PORT}});
        json_patch::merge(&mut merged, values);
        merged
    }

    /// Applies the chart with other values. It removes no object and restarts no process.
    pub fn upgrade(&self, values: &Value) {
        apply(&self.cluster, values);
    }

    /// With the administrator's identity.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// The stand-in for the webhook's Service.
    pub fn service(&self) -> &Forwarder {
        &self.service
    }

    /// The webhook's service account.
    pub fn webhook_api(&self) -> &Api {
        &self.webhook_api
    }

    /// The reconciler's service account.
    pub fn reconciler_api(&self) -> &Api {
        &self.reconciler_api
    }

    /// The webhook's command, as its Deployment gives it.
    pub fn webhook(&self) -> Program {
        self.webhook_with(&json!({}))
    }

    /// The webhook's command, with a merge patch applied to its settings file.
    pub fn webhook_with(&self, settings: &Value) -> Program {
        self.webhook_api.authorize(self.container(WEBHOOK, settings))
    }

    /// The reconciler's command, as its Deployment gives it.
    pub fn reconciler(&self) -> Program {
        self.reconciler_with(&json!({}))
    }

    /// The reconciler's command, with a merge patch applied to its settings file.
    pub fn reconciler_with(&self, settings: &Value) -> Program {
        self.reconciler_api.authorize(self.container(RECONCILER, settings))
    }

    fn container(&self, deployment: &str, settings: &Value) -> Program {
        let deployment = self.cluster.resource("apps/v1", "Deployment").namespace(NAMESPACE).get(deployment);
        pod::command(&deployment, settings, |kind, name| {
            self.cluster.resource("v1", kind).namespace(NAMESPACE).get(name)
        })
    }

    /// Starts a replica, and returns once the API server can call it.
    pub fn start_webhook(&self) -> Process {
        let replica = self.webhook().spawn();
        self.serve(&replica);
        replica
    }

    /// Puts a replica behind the Service once it is ready, in place of any that have exited, and
    /// waits until the API server can call it. That takes a dry run, which the metrics count.
    pub fn serve(&self, replica: &Process) {
        replica.wait_ready();
        for backend in self.service.backends() {
            if TcpStream::connect(backend).is_err() {
                self.service.remove(backend);
            }
        }
        self.service.add(replica.address());
        let probe = self.probe();
        // The API server's copy of the webhook configurations may lag behind the replica's.
        eventually("the API server calls the webhook", || {
            let reply = self.cluster.resource_of(&probe).dry_run().create(&probe);
            if reply.message().contains("failed calling webhook") { Err(reply) } else { Ok(()) }
        });
    }

    /// An object that passes through as many of the configurations as the cluster's kinds allow.
    fn probe(&self) -> Value {
        let served = [Kind::Policy, Kind::LegacyPolicy].into_iter().find(|kind| {
            let api_version = kind.group().api_version();
            self.cluster.read(&format!("/apis/{api_version}/{}?limit=1", kind.plural())).is_ok()
        });
        match served {
            Some(kind) => json!({
                "apiVersion": kind.group().api_version(), "kind": kind.name(), "metadata": {"name": "probe"},
                "spec": {"default": {"budget": {"count": 1}, "strategy": {"fixed": {}}}},
            }),
            None => json!({
                "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "probe", "namespace": "default"},
                "spec": {"containers": [{"name": "llm-worker", "image": "probe"}]},
            }),
        }
    }

    /// Starts a reconciler, and returns once it is ready.
    pub fn start_reconciler(&self) -> Process {
        let replica = self.reconciler().spawn();
        replica.wait_ready();
        replica
    }

    /// The API server compiles a new admission policy about a second after storing it.
    fn wait_for_admission_policies(&self) {
        let policies = self.cluster.resource("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy");
        let policy = format!("{RECONCILER}-configmaps");
        if policies.find(&policy).is_some() {
            let config_maps = self.reconciler_api.config_maps(NAMESPACE).dry_run();
            eventually("the admission policies are enforced", || {
                let reply = config_maps.delete(RECONCILER);
                if reply.message().contains(&policy) { Ok(()) } else { Err(reply) }
            });
        }
    }

    /// Fails if RBAC or an admission policy refused a request by one of the programs.
    #[track_caller]
    pub fn assert_nothing_forbidden(&self) {
        let users = [self.webhook_api.user(), self.reconciler_api.user()];
        let mut refused = self.cluster.audit();
        refused.retain(|event| {
            event.is_unauthorized && event.user_agent != USER_AGENT && users.contains(&event.user.as_str())
        });
        assert!(refused.is_empty(), "the chart does not allow {refused:#?}");
    }
}

fn apply(cluster: &Cluster, values: &Value) {
    let objects = chart::render(&Installation::values(values));
    for object in &objects {
        let reply = cluster.apply(object);
        assert!(reply.is_ok(), "{} {}: {}", object["kind"], name_of(object), reply.message());
    }
    for definition in objects.iter().filter(|object| object["kind"] == "CustomResourceDefinition") {
        cluster.wait_until_served(definition);
    }
}
