use std::fs;
use std::net::TcpListener;

use gatewright_testkit::{gatewright, repository, scratch};
use serde_json::json;

use super::standalone::serve_in;

#[test]
fn a_bad_setting_stops_start_up_and_is_named() {
    for (settings, expected) in [
        (json!({"admission": {"mod": "warn"}}), r#"admission.mod: no such setting. Did you mean "mode"?"#),
        (json!({"trust": {"bundle": "not PEM"}}), "trust.bundle"),
        (json!({"certificates": {"clientCaFile": "missing.pem"}}), "certificates.clientCaFile: missing.pem"),
        (json!({"certificates": {"certFile": "a.pem", "keyFile": "b.pem"}}), "a.pem: No such file"),
        (json!({"certificates": {"secret": "a", "service": "b", "namespace": "c"}}), "need a cluster"),
        (json!({"tracing": {"endpoint": "http://a b"}}), "tracing.endpoint"),
    ] {
        let error = serve_in(scratch().path(), &settings).run().failed();
        assert!(error.contains(expected) && !error.contains("listening"), "{error}");
    }
}

#[test]
fn a_port_in_use_is_named() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    for flag in ["--listen", "--admin-listen"] {
        let error = serve_in(scratch().path(), &json!({})).arg(format!("{flag}={address}")).run().failed();
        assert!(error.contains(&format!("{flag}: cannot listen on {address}")), "{error}");
    }
}

#[test]
fn having_no_cluster_is_an_error_and_never_a_fallback() {
    let folder = scratch();
    let unreachable = folder.path().join("kubeconfig");
    // Holds a port on which nothing listens.
    let reserved = tokio::net::TcpSocket::new_v4().unwrap();
    reserved.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let kubeconfig = json!({
        "current-context": "a", "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": format!("http://{}", reserved.local_addr().unwrap())}}],
    });
    fs::write(&unreachable, kubeconfig.to_string()).unwrap();
    for (kubeconfig, expected) in
        [("".into(), "no cluster is configured"), (unreachable, "cannot reach the API server")]
    {
        let serve = gatewright(&["serve"]).current_dir(folder.path()).env("HOME", folder.path());
        let error = serve.env("KUBECONFIG", kubeconfig).run().failed();
        assert!(error.contains(expected) && error.contains("--standalone"), "{error}");
    }
    assert!(!folder.path().join("certs").exists());
}

#[test]
fn the_docs_name_every_setting_flag_and_metric_of_the_server() {
    let page = |name: &str| fs::read_to_string(repository().join("docs").join(name)).unwrap();
    let (settings, metrics) = (page("settings.md"), page("metrics.md"));
    for section in ["server", "certificates", "admission", "tracing"] {
        let error = serve_in(scratch().path(), &json!({section: {"?": 1}})).run().failed();
        for name in error.split_once("Known here: ").unwrap().1.trim().split(", ") {
            assert!(settings.contains(&format!("`{name}`")), "{section}.{name}");
        }
    }
    let help = gatewright(&["serve", "--help"]).run().ok();
    for flag in help.lines().filter_map(|line| line.split_whitespace().next()?.strip_prefix("--")) {
        assert!(settings.contains(&format!("`--{flag}")), "--{flag}");
    }
    let server = super::standalone::Standalone::start(&json!({}));
    for metric in
        server.process.metrics().lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next())
    {
        assert!(metrics.contains(&format!("| `{metric}")), "{metric}");
    }
}
