//! Certificates in files: a standalone server's own, and mounted ones.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::Duration;

use gatewright_testkit::{eventually, eventually_within, scratch};
use rustls::AlertDescription;
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::json;

use super::authority::{Authority, Issued};
use super::{assert_alert, refusal};
use crate::server::client::{Endpoint, review, trusting};
use crate::server::standalone::{serve_in, wait_for_metric};

const MOUNTED: [&str; 2] = ["--tls-cert=tls.crt", "--tls-key=tls.key"];
const YEAR_2100: u32 = 4_102_444_800;

#[test]
fn a_standalone_server_makes_its_certificates_once_and_keeps_its_keys_private() {
    let folder = scratch();
    let commands = [(); 2].map(|()| serve_in(folder.path(), &json!({})));
    let together = commands.map(gatewright_testkit::Program::spawn);
    let addresses = together.each_ref().map(gatewright_testkit::Process::address);
    let ca = fs::read(folder.path().join("certs/ca.crt")).unwrap();
    let later = serve_in(folder.path(), &json!({})).spawn();

    let first = Endpoint::new(addresses[0], "localhost", &ca).connect().certificate();
    for (address, host) in [(addresses[1], "127.0.0.1"), (later.address(), "::1")] {
        assert_eq!(Endpoint::new(address, host, &ca).connect().certificate(), first);
    }
    for key in ["certs/ca.key", "certs/tls.key"] {
        assert_eq!(fs::metadata(folder.path().join(key)).unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn a_standalone_server_never_overwrites_someone_elses_certificates() {
    let folder = scratch();
    let theirs = Authority::new("theirs").issue("example.com");
    theirs.mount(folder.path());
    let error = serve_in(folder.path(), &json!({})).arg("--cert-dir=.").run().failed();
    assert!(error.contains("not made by gatewright"), "{error}");
    assert_eq!(fs::read_to_string(folder.path().join("tls.key")).unwrap(), theirs.key);
}

#[test]
fn mounted_files_reload_through_a_symlink_swap_and_a_bad_pair_leaves_the_last_good_one() {
    let folder = scratch();
    let (first, second) = (Authority::new("first").issue_until("localhost", 2099), Authority::new("second"));
    first.mount(folder.path());
    let server = serve_in(folder.path(), &json!({})).args(MOUNTED).spawn();
    let trusting = |issued: &Issued| Endpoint::new(server.address(), "localhost", issued.ca.as_bytes());
    let mut pooled = trusting(&first).connect();

    let good = second.issue("localhost");
    for (bad, complaint) in [
        (Issued { key: first.key.clone(), ..good.clone() }, "tls.key: the key does not belong"),
        (
            Issued { cert: good.cert[..200].to_owned(), ..good.clone() },
            "tls.crt: it holds no PEM certificate",
        ),
        (second.issue_until("localhost", 2001), "tls.crt: the certificate is valid only from"),
    ] {
        bad.mount(folder.path());
        server.wait_for_log(complaint);
        trusting(&first).try_review().unwrap().assert_allowed();
    }
    assert!(server.metric("gatewright_certificate_errors_total").unwrap() >= 3.0);

    let saved_on_windows = |pem: &str| format!("\u{feff}{}", pem.replace('\n', "\r\n"));
    Issued { cert: saved_on_windows(&good.cert), key: saved_on_windows(&good.key), ..good.clone() }
        .mount(folder.path());
    eventually_within(Duration::from_secs(10), "the new pair is served", || trusting(&good).try_review());
    wait_for_metric(&server, "gatewright_certificate_expiry_timestamp_seconds", YEAR_2100);
    pooled.post(&review(0)).assert_allowed();
    assert!(!server.log().contains(first.key.lines().nth(1).unwrap()));
}

#[test]
fn a_client_certificate_can_be_required_by_ca_and_name() {
    let folder = scratch();
    let (own, clients, strangers) =
        (Authority::new("own").issue("localhost"), Authority::new("clients"), Authority::new("strangers"));
    own.mount(folder.path());
    let (api_server, stranger) = (clients.issue("kube-apiserver"), strangers.issue("kube-apiserver"));
    fs::write(folder.path().join("clients.crt"), &api_server.ca).unwrap();
    let settings =
        json!({"certificates": {"clientCaFile": "clients.crt", "clientNames": ["kube-apiserver"]}});
    let server = serve_in(folder.path(), &settings).args(MOUNTED).spawn();

    let anonymous = Endpoint::new(server.address(), "localhost", own.ca.as_bytes());
    let presenting = |client: &Issued| {
        let chain = vec![CertificateDer::from_pem_slice(client.cert.as_bytes()).unwrap()];
        let key = PrivateKeyDer::from_pem_slice(client.key.as_bytes()).unwrap();
        let config = Arc::new(trusting(own.ca.as_bytes()).with_client_auth_cert(chain, key).unwrap());
        Endpoint { config, ..anonymous.clone() }
    };
    presenting(&api_server).try_review().unwrap().assert_allowed();
    assert_alert(&anonymous, AlertDescription::CertificateRequired);
    assert_alert(&presenting(&stranger), AlertDescription::UnknownCA);
    // The name is checked after the handshake, so there is no alert.
    assert_eq!(refusal(&presenting(&clients.issue("kubelet"))).kind(), ErrorKind::UnexpectedEof);
    wait_for_metric(&server, r#"gatewright_connections_dropped_total{reason="client_name"}"#, 1);

    fs::write(folder.path().join("clients.crt"), &stranger.ca).unwrap();
    eventually("the new client CA is in force", || presenting(&stranger).try_review()).assert_allowed();
    assert_alert(&presenting(&api_server), AlertDescription::UnknownCA);
}
