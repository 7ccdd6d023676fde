//! Certificates from files, as the API server meets them.

use std::fs;

use gatewright_api::Group;
use gatewright_testkit::{Cluster, Installation, eventually, scratch};
use rustls::AlertDescription;
use serde_json::json;

use super::authority::Authority;
use super::{HOST, assert_alert, blank_bundles, bundles, count, endpoint_of, policy, set_bundles};
use crate::server::client::Endpoint;
use crate::server::standalone::wait_for_metric;

#[test]
fn a_mounted_certificate_waits_for_its_injector_or_is_injected_with_overlap() {
    let cluster = Cluster::start();
    cluster.install_crds(Group::Current);
    let installation = Installation::new(&cluster, &json!({}));
    let (old, new) = (Authority::new("old").issue(HOST), Authority::new("new").issue(HOST));
    let volumes = [(); 2].map(|()| scratch());
    let start = |volume: usize, injects: bool| {
        let folder = volumes[volume].path();
        old.mount(folder);
        let certificates = json!({
            "secret": null, "certFile": folder.join("tls.crt"), "keyFile": folder.join("tls.key"),
            "caFile": injects.then(|| folder.join("ca.crt")),
        });
        installation.webhook_with(&json!({"certificates": certificates})).spawn()
    };

    // As with cert-manager: someone else writes the bundle.
    let waiting = start(0, false);
    wait_for_metric(&waiting, "gatewright_ca_bundle_current", 0);
    assert!(waiting.admin_get("/readyz").1.contains("caBundle"));
    set_bundles(&cluster, &old.ca);
    waiting.wait_ready();
    blank_bundles(&cluster);
    wait_for_metric(&waiting, "gatewright_ca_bundle_current", 0);
    assert_eq!(waiting.admin_get("/readyz").0, 200, "a fault that all replicas share takes none away");
    assert!(cluster.writes_by(installation.webhook_api()).is_empty());
    drop(waiting);

    // As with an existing Secret, whose update reaches one replica long before the other.
    let (early, late) = (start(0, true), start(1, true));
    installation.serve(&early);
    installation.serve(&late);
    new.mount(volumes[0].path());
    eventually("the new certificate is served", || {
        cluster.resource_of(&policy()).dry_run().create(&policy()).ok();
        Endpoint::new(early.address(), HOST, new.ca.as_bytes()).try_review()
    });
    let [bundle] = bundles(&cluster).try_into().unwrap();
    assert_eq!(count(&bundle), 2);
    for replica in [&early, &late] {
        Endpoint::new(replica.address(), HOST, bundle.as_bytes()).try_review().unwrap().assert_allowed();
    }
}

#[test]
fn the_api_server_is_admitted_by_its_client_certificate() {
    let folder = scratch();
    let file = |name: &str| folder.path().join(name);
    Authority::new("clients").issue("kube-apiserver").mount(folder.path());
    let user = json!({"name": format!("{HOST}:9443"), "user": {"client-certificate": file("tls.crt"), "client-key": file("tls.key")}});
    fs::write(file("kubeconfig"), json!({"apiVersion": "v1", "kind": "Config", "users": [user]}).to_string())
        .unwrap();
    let version = "apiserver.config.k8s.io/v1";
    let configuration = json!({"apiVersion": version, "kind": "WebhookAdmissionConfiguration", "kubeConfigFile": file("kubeconfig")});
    let plugins = ["MutatingAdmissionWebhook", "ValidatingAdmissionWebhook"]
        .map(|name| json!({"name": name, "configuration": configuration}));
    let admission = json!({"apiVersion": version, "kind": "AdmissionConfiguration", "plugins": plugins});
    fs::write(file("admission.yaml"), admission.to_string()).unwrap();

    let cluster = Cluster::start_with(&[&format!(
        "--admission-control-config-file={}",
        file("admission.yaml").display()
    )]);
    cluster.install_crds(Group::Current);
    let installation = Installation::new(&cluster, &json!({}));
    let clients = json!({"clientCaFile": file("ca.crt"), "clientNames": ["kube-apiserver"]});
    let webhook = installation.webhook_with(&json!({"certificates": clients})).spawn();
    installation.serve(&webhook);
    cluster.create(&policy()).ok();
    assert_alert(&endpoint_of(&cluster, &webhook), AlertDescription::CertificateRequired);
}
