//! The chart's objects against an API server.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use gatewright_api::Group;
use gatewright_testkit::chart::{self, NAMESPACE, WEBHOOK};
use gatewright_testkit::{Cluster, Installation, Reply, eventually, helm, yaml};
use serde_json::{Value, json};

use super::documents::document;
use super::rendering::everything;
use super::{
    MUTATING, VALIDATING, admission, all_features, assert_enforcing, merged, policy, stand_in_crd, words,
};

fn cluster_with_other_projects() -> Cluster {
    let cluster = Cluster::start();
    cluster.install_crds(Group::Current);
    cluster.create_namespace("gpu-operator");
    cluster.apply_crds(&[
        stand_in_crd("cert-manager.io/v1", "Issuer", "Namespaced"),
        stand_in_crd("cert-manager.io/v1", "Certificate", "Namespaced"),
        stand_in_crd("monitoring.coreos.com/v1", "ServiceMonitor", "Namespaced"),
        stand_in_crd("monitoring.coreos.com/v1", "PrometheusRule", "Namespaced"),
    ]);
    cluster
}

fn try_pod(cluster: &Cluster, namespace: &str, container: &str, resources: &Value) -> Reply {
    let spec = json!({"containers": [{"name": container, "image": "example.com/a", "resources": resources}]});
    cluster.pods(namespace).dry_run().create(&json!({"metadata": {"name": "a"}, "spec": spec}))
}

#[test]
fn an_outage_blocks_nothing_that_could_end_it_and_one_command_lifts_it() {
    let cluster = cluster_with_other_projects();
    let _down = Installation::new(&cluster, &all_features());
    let none = json!({});
    eventually("an LLM worker is refused", || {
        try_pod(&cluster, "default", "llm-worker", &none)
            .message()
            .contains(r#"calling webhook "trust.gatewright.dev""#)
    });
    let sound = policy("sound", &json!({"count": 1}));
    assert!(cluster.create(&sound).refused().contains("failed calling webhook"));

    for namespace in [NAMESPACE, "kube-system"] {
        try_pod(&cluster, namespace, "llm-worker", &none).ok();
    }
    cluster.nodes().create(&json!({"metadata": {"name": "a"}})).ok();
    cluster.nodes().subresource("status").merge("a", &json!({"status": {"phase": "Running"}})).ok();
    let leases = cluster.resource("coordination.k8s.io/v1", "Lease").namespace("default");
    leases.create(&json!({"metadata": {"name": "a"}})).ok();
    let no_containers =
        cluster.pods("default").create(&json!({"metadata": {"name": "a"}, "spec": {}})).refused();
    assert!(no_containers.contains("spec.containers: Required value"), "{no_containers}");

    let placement_calls = || {
        let metrics = cluster.read("/metrics").ok();
        let mut lines = metrics.as_str().unwrap().lines();
        let line = lines
            .find(|line| line.starts_with(r#"apiserver_admission_webhook_fail_open_count{name="placement."#));
        line.map_or(0, |line| line.rsplit(' ').next().unwrap().parse().unwrap())
    };
    let before: u32 = placement_calls();
    try_pod(&cluster, "default", "web", &none).ok();
    try_pod(&cluster, "default", "web", &json!({"limits": {"cpu": "1"}})).ok();
    assert_eq!(placement_calls(), before, "a pod without GPUs is not sent");
    for resource in ["nvidia.com/gpu", "nvidia.com/mig-1g.10gb"] {
        try_pod(&cluster, "default", "trainer", &json!({"limits": {resource: "1"}})).ok();
    }
    assert_eq!(placement_calls(), before + 2, "a pod with GPUs is sent, and admitted all the same");

    let runbook = document("runbook.md");
    let escape = runbook.lines().find_map(|line| line.strip_prefix("kubectl ")).unwrap();
    cluster.kubectl(&escape.split(' ').collect::<Vec<_>>()).run().ok();
    eventually("writes pass", || {
        cluster.create(&sound).is_ok() && try_pod(&cluster, "default", "llm-worker", &none).is_ok()
    });
}

#[test]
fn every_option_works_against_an_api_server() {
    let cluster = cluster_with_other_projects();
    cluster.create_namespace(NAMESPACE);
    let restricted = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    cluster.resource("v1", "Namespace").merge(NAMESPACE, &restricted).ok();
    let values =
        merged(everything(), &json!({"certificates": {"clientCa": null}, "helmTest": {"enabled": true}}));
    let installation = Installation::new(&cluster, &values);

    let command =
        helm(&["template", chart::RELEASE, "--namespace", NAMESPACE, "--values=-"]).arg(chart::path());
    let with_test = yaml(&command.stdin(values.to_string()).run().ok());
    every_pod_passes_restricted(&cluster, &with_test);
    with_cert_manager_the_webhook_writes_nothing(&installation, &with_test);
    an_existing_secrets_ca_is_injected(&installation);
    installation.assert_nothing_forbidden();
}

fn every_pod_passes_restricted(cluster: &Cluster, rendered: &[Value]) {
    let specs = rendered.iter().filter_map(|object| match object["kind"].as_str() {
        Some("Deployment") => Some(&object["spec"]["template"]["spec"]),
        Some("Pod") => Some(&object["spec"]),
        _ => None,
    });
    let pods = cluster.pods(NAMESPACE).dry_run().parameter("fieldValidation", "Strict");
    let admitted = specs.map(|spec| pods.create(&json!({"metadata": {"name": "a"}, "spec": spec})).ok());
    assert_eq!(admitted.count(), 3);
    assert!(try_pod(cluster, NAMESPACE, "unconfined", &json!({})).refused().contains("violates PodSecurity"));
}

/// Stores a new serving certificate as an issuer would, and returns its CA in base64.
fn issue(cluster: &Cluster, secret: &str) -> String {
    let mut authority = rcgen::CertificateParams::default();
    authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, secret);
    let authority =
        rcgen::CertifiedIssuer::self_signed(authority, rcgen::KeyPair::generate().unwrap()).unwrap();
    let key = rcgen::KeyPair::generate().unwrap();
    let leaf = rcgen::CertificateParams::new([format!("{WEBHOOK}.{NAMESPACE}.svc")]).unwrap();
    let leaf = leaf.signed_by(&key, &authority).unwrap();
    let files = json!({"tls.crt": leaf.pem(), "tls.key": key.serialize_pem(), "ca.crt": authority.pem()});
    cluster.secrets(NAMESPACE).create(&json!({"metadata": {"name": secret}, "stringData": files})).ok();
    BASE64_STANDARD.encode(authority.pem())
}

fn with_cert_manager_the_webhook_writes_nothing(installation: &Installation, rendered: &[Value]) {
    let cluster = installation.cluster();
    let authority = issue(
        cluster,
        chart::object(rendered, "Certificate", WEBHOOK)["spec"]["secretName"].as_str().unwrap(),
    );
    let replica = installation.webhook().spawn();
    assert_eq!(replica.admin_get("/readyz").0, 503, "no CA has been injected");
    the_helm_test(cluster, rendered).run().failed();
    for kind in [VALIDATING, MUTATING] {
        let mut configuration = admission(cluster, kind).get(WEBHOOK);
        for hook in configuration["webhooks"].as_array_mut().unwrap() {
            hook["clientConfig"]["caBundle"] = authority.as_str().into();
        }
        admission(cluster, kind).replace(&configuration).ok();
    }
    installation.serve(&replica);
    assert_enforcing(cluster);
    assert!(the_helm_test(cluster, rendered).run().ok().contains("the webhook answers"));
    assert!(cluster.writes_by(installation.webhook_api()).is_empty());
}

/// The command of the pod that `helm test` runs, with its service account.
fn the_helm_test(cluster: &Cluster, rendered: &[Value]) -> gatewright_testkit::Program {
    let name = "gatewright-test";
    for kind in ["ClusterRole", "ClusterRoleBinding"] {
        cluster.apply(chart::object(rendered, kind, name)).ok();
    }
    let args = &chart::object(rendered, "Pod", name)["spec"]["containers"][0]["args"];
    cluster.service_account(NAMESPACE, name).gatewright(&[]).args(words(args))
}

fn an_existing_secrets_ca_is_injected(installation: &Installation) {
    let cluster = installation.cluster();
    issue(cluster, "theirs");
    installation.upgrade(&merged(all_features(), &json!({"certificates": {"existingSecret": "theirs"}})));
    let _replica = installation.start_webhook();
    assert_enforcing(cluster);
    let mut written: Vec<String> =
        cluster.writes_by(installation.webhook_api()).into_iter().map(|write| write.resource).collect();
    written.sort();
    written.dedup();
    assert_eq!(written, ["mutatingwebhookconfigurations", "validatingwebhookconfigurations"]);
}
