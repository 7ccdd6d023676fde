//! The Secret and the `caBundle`, from the first start through each kind of damage.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use gatewright::webhook::certs::verify;
use gatewright_api::Group;
use gatewright_testkit::chart::{NAMESPACE, WEBHOOK};
use gatewright_testkit::{Cluster, Installation, Process, Program, eventually, eventually_within};
use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;
use serde_json::{Value, json};

use super::authority::Authority;
use super::{HOST, SECRET, blank_bundles, bundles, configurations, count, endpoint_of, policy, stored};
use crate::server::standalone::wait_for_metric;

const HEALS_WITHIN: Duration = Duration::from_secs(10);

fn assert_heals(cluster: &Cluster, replicas: &[Process], what: &str) {
    eventually_within(HEALS_WITHIN, what, || {
        let bundle = stored(cluster, "ca.crt");
        verify(stored(cluster, "tls.crt").as_bytes(), bundle.as_bytes(), HOST).is_ok()
            && bundles(cluster) == [bundle]
            && replicas.iter().all(|replica| endpoint_of(cluster, replica).try_review().is_ok())
            && cluster.resource_of(&policy()).dry_run().create(&policy()).is_ok()
    });
}

fn webhooks_without_bundles(cluster: &Cluster) -> [Value; 2] {
    configurations(cluster).map(|resource| {
        let mut webhooks = resource.get(WEBHOOK)["webhooks"].take();
        for webhook in webhooks.as_array_mut().unwrap() {
            webhook["clientConfig"].as_object_mut().unwrap().remove("caBundle");
        }
        webhooks
    })
}

#[test]
fn three_replicas_started_at_once_agree_on_one_ca_and_heal_whatever_is_damaged() {
    let cluster = Cluster::start();
    cluster.install_crds(Group::Current);
    let installation = Installation::new(&cluster, &json!({}));
    let rendered = webhooks_without_bundles(&cluster);
    let replicas = [(); 3].map(|()| installation.webhook()).map(Program::spawn);
    for replica in &replicas {
        replica.wait_ready();
        assert_eq!(
            bundles(&cluster),
            [stored(&cluster, "ca.crt")],
            "ready only once the CA is in every entry"
        );
        installation.serve(replica);
        let leaf = CertificateDer::from_pem_slice(stored(&cluster, "tls.crt").as_bytes()).unwrap();
        assert_eq!(endpoint_of(&cluster, replica).connect().certificate(), leaf);
    }
    assert_eq!(count(&stored(&cluster, "ca.crt")), 1);
    let writes = cluster.writes_by(installation.webhook_api());
    assert_eq!(writes.iter().filter(|write| write.resource == "secrets").count(), 1);

    blank_bundles(&cluster);
    assert_heals(&cluster, &replicas, "a blanked caBundle heals");

    let (secrets, ca_key) = (cluster.secrets(NAMESPACE), stored(&cluster, "ca.key"));
    let misnamed = Authority::new("other").issue("other.example.com");
    let data = json!({"tls.crt": BASE64_STANDARD.encode(misnamed.cert), "tls.key": BASE64_STANDARD.encode(misnamed.key)});
    secrets.merge(SECRET, &json!({"data": data})).ok();
    assert_heals(&cluster, &replicas, "a certificate for the wrong name is replaced");
    assert_eq!(stored(&cluster, "ca.key"), ca_key);

    secrets.delete(SECRET).ok();
    assert_heals(&cluster, &replicas, "a deleted Secret heals");
    assert_ne!(stored(&cluster, "ca.key"), ca_key);

    let junk = BASE64_STANDARD.encode("junk");
    secrets
        .merge(SECRET, &json!({"data": {"ca.crt": junk, "ca.key": junk, "tls.crt": junk, "tls.key": junk}}))
        .ok();
    assert_heals(&cluster, &replicas, "an overwritten Secret heals");
    assert_eq!(webhooks_without_bundles(&cluster), rendered, "nothing but caBundle is ever written");

    // The way out of an outage is to delete the configurations, so they must stay deleted.
    for resource in configurations(&cluster) {
        resource.delete(WEBHOOK).ok();
    }
    installation.webhook().spawn().wait_ready();
    assert!(configurations(&cluster).iter().all(|resource| resource.find(WEBHOOK).is_none()));
    wait_for_metric(&replicas[0], "gatewright_ca_bundle_current", 0);
    installation.upgrade(&json!({}));
    eventually("restored configurations get the CA", || bundles(&cluster) == [stored(&cluster, "ca.crt")]);
    wait_for_metric(&replicas[0], "gatewright_ca_bundle_current", 1);
    installation.assert_nothing_forbidden();
    assert!(replicas.iter().all(|replica| !replica.log().contains(ca_key.lines().nth(1).unwrap())));
}
