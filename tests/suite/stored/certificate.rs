//! The webhook's Secret.

use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use gatewright_testkit::eventually;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, ExtendedKeyUsagePurpose,
    IsCa, KeyPair, KeyUsagePurpose,
};
use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;
use serde_json::{Value, json};

use super::{items, name, read, settled, text};
use crate::certificates::endpoint_of;

/// A certificate with the recorded properties, made now.
fn params(recorded: &Value) -> CertificateParams {
    let hosts: Vec<String> = items(&recorded["dnsNames"]).iter().map(|host| text(host).to_owned()).collect();
    let mut params = CertificateParams::new(hosts).unwrap();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, text(&recorded["commonName"]));
    let now = rcgen::date_time_ymd(1970, 1, 1) + SystemTime::UNIX_EPOCH.elapsed().unwrap();
    let hours = |field: &str| Duration::from_hours(recorded[field].as_u64().unwrap());
    params.not_before = now - hours("backdatedHours");
    params.not_after = now + hours("lifetimeHours");
    params.use_authority_key_identifier_extension = recorded["hasAuthorityKeyIdentifier"] == true;
    match ["basicConstraints", "keyUsage", "extendedKeyUsage"].map(|field| recorded[field].as_str()) {
        [Some("CA:TRUE, pathlen:0"), Some("Certificate Sign"), None] => {
            params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
            params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        }
        [Some("CA:FALSE"), Some("Digital Signature"), Some("TLS Web Server Authentication")] => {
            params.is_ca = IsCa::ExplicitNoCa;
            params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
            params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        }
        other => panic!("unknown extensions: {other:?}"),
    }
    params
}

/// A Secret in the recorded layout, with new keys.
pub fn secret() -> Value {
    let layout: Value = serde_json::from_str(&read("stored/v1/certificate-secret.json")).unwrap();
    let new_key = || KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap();
    let authority = CertifiedIssuer::self_signed(params(&layout["authority"]), new_key()).unwrap();
    let key = new_key();
    let leaf = params(&layout["leaf"]).signed_by(&key, &authority).unwrap();

    let mut secret = layout["secret"].clone();
    for (entry, pem) in [
        (&layout["authority"]["certificateEntry"], authority.pem()),
        (&layout["authority"]["keyEntry"], authority.key().serialize_pem()),
        (&layout["leaf"]["certificateEntry"], leaf.pem()),
        (&layout["leaf"]["keyEntry"], key.serialize_pem()),
    ] {
        secret["data"][text(entry)] = BASE64_STANDARD.encode(pem).into();
    }
    secret
}

#[test]
fn the_stored_certificate_is_served_and_its_ca_issues_the_next() {
    let settled = settled();
    let (cluster, stored) = (&settled.cluster, &settled.secret["data"]);
    let secrets = cluster.resource_of(&settled.secret);
    let data = || secrets.get(name(&settled.secret))["data"].take();
    assert!(data() == *stored, "the Secret was rewritten");
    let leaf = BASE64_STANDARD.decode(text(&stored["tls.crt"])).unwrap();
    let served = endpoint_of(cluster, &cluster.webhook).connect().certificate();
    assert_eq!(served, CertificateDer::from_pem_slice(&leaf).unwrap());
    for kind in ["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"] {
        let configuration = cluster.resource("admissionregistration.k8s.io/v1", kind).get("gatewright");
        assert_eq!(configuration["webhooks"][0]["clientConfig"]["caBundle"], stored["ca.crt"]);
    }

    secrets.merge(name(&settled.secret), &json!({"data": {"tls.crt": ""}})).ok();
    let renewed = eventually("a certificate is issued", || Some(data()).filter(|data| data["tls.crt"] != ""));
    assert!(["ca.crt", "ca.key"].iter().all(|entry| renewed[entry] == stored[entry]), "the CA was replaced");
}
