//! `gatewright doctor` names each fault, and what to do about it.

mod examined;

use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use gatewright_api::{Group, Kind};
use gatewright_testkit::chart::{self, NAMESPACE, RECONCILER, WEBHOOK};
use gatewright_testkit::{Process, Resource, eventually, fixture, gatewright, read_yaml};
use serde_json::{Value, json};

use self::examined::{Examined, cluster, endpoints, expect};
use super::{MUTATING, VALIDATING, admission, all_features, items, roots, words};

const REAPPLY: &str = "helm upgrade";
const SECRET: &str = "gatewright-tls";

fn ours(api_version: &str, kind: &str) -> Resource {
    cluster().resource(api_version, kind).namespace(NAMESPACE)
}

fn validating() -> Resource {
    admission(cluster(), VALIDATING)
}

fn crds() -> Resource {
    cluster().resource("apiextensions.k8s.io/v1", "CustomResourceDefinition")
}

#[test]
fn a_healthy_installation_passes_every_check_and_is_left_unchanged() {
    let _installation = Examined::take();
    let writes = || {
        cluster().writes_by(cluster()).iter().filter(|write| write.resource != "subjectaccessreviews").count()
    };
    let before = writes();
    let report = cluster().gatewright(&["doctor"]).run().ok();
    let checks: BTreeSet<&str> =
        report.lines().filter_map(|line| line.strip_prefix("ok")?.split_whitespace().next()).collect();
    assert_eq!(checks.len(), 9, "{report}");
    assert!(report.ends_with("\n0 faults, 0 warnings\n"), "{report}");
    assert_eq!(writes(), before);
}

#[test]
fn alerts_and_dashboard_use_only_metrics_that_are_exported() {
    let mut installation = Examined::take();
    // A family has no series until there is something to count.
    for object in read_yaml(fixture("inventory/h100-8x.yaml")) {
        installation.put(&object);
    }
    installation.put(&json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "worker", "namespace": "default"},
        "spec": {"containers": [{"name": "llm-worker", "image": "example.com/worker"}]},
    }));
    let programs = [&installation.programs.webhook, &installation.programs.reconciler];
    let exported = || programs.into_iter().flatten().map(Process::metrics).collect::<String>();
    for file in ["files/alerts.yaml", "files/dashboard.json"] {
        let text = std::fs::read_to_string(chart::path().join(file)).unwrap();
        let names = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        for name in names.filter(|name| name.starts_with("gatewright_")) {
            let family = ["_total", "_bucket", "_info"]
                .iter()
                .find_map(|suffix| name.strip_suffix(suffix))
                .unwrap_or(name);
            eventually(&format!("{name} of {file}"), || exported().contains(&format!("# TYPE {family} ")));
        }
    }
}

#[test]
fn no_cluster_is_an_error() {
    let finished = gatewright(&["doctor"]).run();
    assert_eq!((finished.code, finished.stdout.as_str()), (Some(2), ""));
    assert!(finished.stderr.contains("kubeconfig"), "{finished:?}");
}

#[test]
fn a_check_that_the_user_may_not_run_is_not_passed() {
    let _installation = Examined::take();
    // The reconciler may read Deployments and ConfigMaps, but no Secret.
    let finished = cluster().service_account(NAMESPACE, RECONCILER).gatewright(&["doctor"]).run();
    assert_eq!(finished.code, Some(2), "{finished:?}");
    let line = finished.stdout.lines().find(|line| line.starts_with("unchecked certificate")).unwrap();
    assert!(line.contains("forbidden"), "{line}");
}

#[test]
fn configurations_without_a_deployment() {
    let mut installation = Examined::take();
    installation.delete(&ours("apps/v1", "Deployment"), WEBHOOK);
    expect("installation", "fault", "no Gatewright webhook Deployment", "Install the chart");
    let escape =
        "kubectl delete validatingwebhookconfiguration/gatewright mutatingwebhookconfiguration/gatewright";
    expect("installation", "fault", "still call it", escape);
}

#[test]
fn a_look_alike_deployment_in_another_namespace() {
    let mut installation = Examined::take();
    let mut copy = chart::object(&chart::render(&json!({})), "Deployment", WEBHOOK).clone();
    copy["metadata"]["namespace"] = "default".into();
    installation.put(&copy);
    assert!(cluster().gatewright(&["doctor"]).run().failed().contains("choose one with --namespace"));
    cluster().gatewright(&["doctor", "--namespace", NAMESPACE]).run().ok();
}

#[test]
fn settings_that_would_stop_the_next_pod() {
    let mut installation = Examined::take();
    installation.set(
        &ours("v1", "ConfigMap"),
        RECONCILER,
        "/data/settings.yaml",
        "migration: {enabeld: true}",
    );
    expect("installation", "fault", "migration.enabeld: no such setting", "Correct the value");
    let mismatch = json!({"trust": {"bundle": roots(), "fingerprint": format!("sha256:{}", "0".repeat(64))}});
    for (settings, symptom) in [
        (
            "migration: {legacyCleanupDelay: -1h}",
            "migration.legacyCleanupDelay: a duration cannot be negative",
        ),
        ("trust: {mountPath: certs}", "trust.mountPath: \"certs\" is not an absolute path"),
        ("trust: {bundle: text}", "trust.bundle: line 1 is text outside a certificate"),
        (&mismatch.to_string(), "trust.fingerprint: it is sha256:000"),
    ] {
        installation.set(&ours("v1", "ConfigMap"), RECONCILER, "/data/settings.yaml", settings);
        expect("installation", "fault", symptom, "Correct the value");
    }
}

#[test]
fn warn_mode() {
    let mut installation = Examined::take();
    let config_maps = ours("v1", "ConfigMap");
    let settings =
        config_maps.get(WEBHOOK)["data"]["settings.yaml"].as_str().unwrap().replace("enforce", "warn");
    installation.set(&config_maps, WEBHOOK, "/data/settings.yaml", settings);
    expect("installation", "warning", "in warn mode", "admission.mode");
    cluster().gatewright(&["doctor"]).run().ok();
}

#[test]
fn deleted_configurations() {
    let mut installation = Examined::take();
    installation.delete(&validating(), WEBHOOK);
    expect("configurations", "fault", "of nodewrights to /validate-nodewright", REAPPLY);
    expect("dry-run", "fault", "was admitted unchecked", "not registered");
    installation.delete(&admission(cluster(), MUTATING), WEBHOOK);
    expect("configurations", "fault", "no webhook configuration calls the Service", REAPPLY);
    expect("dry-run", "warning", "was not injected", "trust.namespaceSelector");
}

#[test]
fn edited_entries() {
    for (kind, pointer, value, status, symptom, remedy) in [
        (
            VALIDATING,
            "1/rules/0/operations",
            json!(["CREATE", "UPDATE"]),
            "fault",
            "sends DELETE of",
            REAPPLY,
        ),
        (
            VALIDATING,
            "0/clientConfig/service/path",
            json!("/old"),
            "fault",
            "/old, which is not served",
            "path",
        ),
        (VALIDATING, "0/rules/0/resources", json!(["*"]), "fault", "wildcard rule", "Name the API group"),
        (VALIDATING, "0/failurePolicy", json!("Ignore"), "warning", "admits everything unchecked", "Fail"),
        (VALIDATING, "0/timeoutSeconds", json!(30), "warning", "timeout of 30 s", "5 or less"),
        (MUTATING, "2/namespaceSelector", json!({}), "fault", "gates pods in gatewright-system", "Exempt"),
        (MUTATING, "3/failurePolicy", json!("Fail"), "warning", "for the sake of a hint", "Ignore"),
    ] {
        let mut installation = Examined::take();
        installation.set(&admission(cluster(), kind), WEBHOOK, &format!("/webhooks/{pointer}"), value);
        expect("configurations", status, symptom, remedy);
    }
}

#[test]
fn a_ca_bundle_that_is_empty_or_wrong() {
    let mut installation = Examined::take();
    installation.programs.webhook = None;
    let bundle = "/webhooks/1/clientConfig/caBundle";
    installation.set(&validating(), WEBHOOK, bundle, "");
    expect(
        "certificate",
        "fault",
        "validatingwebhookconfiguration/gatewright is empty",
        "logs deployment/gatewright",
    );
    installation.set(&validating(), WEBHOOK, bundle, BASE64_STANDARD.encode(roots()));
    expect("certificate", "fault", "does not verify the certificate", "A running replica repairs this");
}

#[test]
fn a_certificate_that_is_missing_misnamed_expired_or_expiring() {
    let mut installation = Examined::take();
    installation.programs.webhook = None;
    let (secrets, host) = (ours("v1", "Secret"), "gatewright.gatewright-system.svc");
    for (name, days_left, status, symptom) in [
        ("gatewright.gatewright-system.svc.cluster.local", 30, "fault", host),
        (host, -1, "fault", "is valid only from"),
        (host, 2, "warning", "the certificate expires at"),
    ] {
        let mut parameters = rcgen::CertificateParams::new([name.to_owned()]).unwrap();
        parameters.not_after = time::OffsetDateTime::now_utc() + time::Duration::days(days_left);
        let certificate = parameters.self_signed(&rcgen::KeyPair::generate().unwrap()).unwrap();
        installation.set(&secrets, SECRET, "/data/tls.crt", BASE64_STANDARD.encode(certificate.pem()));
        expect("certificate", status, symptom, "logs deployment/gatewright");
    }
    installation.delete(&secrets, SECRET);
    expect(
        "certificate",
        "fault",
        "gatewright-system/gatewright-tls is missing",
        "logs deployment/gatewright",
    );
}

#[test]
fn a_missing_service_or_port() {
    let mut installation = Examined::take();
    installation.set(&validating(), WEBHOOK, "/webhooks/0/clientConfig/service/port", 8443);
    expect("endpoints", "fault", "call port 8443", REAPPLY);
    installation.delete(&ours("v1", "Service"), WEBHOOK);
    expect("endpoints", "fault", "the Service gatewright-system/gatewright is missing", REAPPLY);
}

#[test]
fn replicas_that_one_failure_would_take_out() {
    let mut installation = Examined::take();
    installation.put(&endpoints(WEBHOOK, &[("node-a", true), ("node-b", false)]));
    expect("endpoints", "warning", "only one replica is ready", "webhook.replicas");
    installation.put(&endpoints(WEBHOOK, &[("node-a", true), ("node-a", true)]));
    expect("endpoints", "warning", "on the node node-a", "rollout restart");
}

#[test]
fn no_ready_replica_and_why() {
    let mut installation = Examined::take();
    installation.programs.webhook = None;
    installation.put(&endpoints(WEBHOOK, &[("node-a", false)]));
    expect("dry-run", "fault", "failed calling webhook", "No replica answers");
    expect("endpoints", "fault", "there are no pods", "describe replicaset");

    let mut pod = ours("apps/v1", "Deployment").get(WEBHOOK)["spec"]["template"].take();
    (pod["apiVersion"], pod["kind"]) = ("v1".into(), "Pod".into());
    (pod["metadata"]["name"], pod["metadata"]["namespace"]) = ("replica".into(), NAMESPACE.into());
    installation.put(&pod);
    let waiting = |reason| json!({"containerStatuses": [{"name": "webhook", "state": {"waiting": {"reason": reason}}}]});
    let unscheduled = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
    for (status, symptom, remedy) in [
        (json!({}), "replica shows Pending", "describe pod replica"),
        (json!({"conditions": [unscheduled]}), "replica shows Unschedulable", "describe pod replica"),
        (
            json!({"conditions": null, "phase": "Running"}),
            "its pods have started",
            "logs deployment/gatewright",
        ),
        (waiting("ImagePullBackOff"), "replica shows ImagePullBackOff", "image.repository"),
        (waiting("CrashLoopBackOff"), "replica shows CrashLoopBackOff", "describe pod replica"),
    ] {
        ours("v1", "Pod").subresource("status").merge("replica", &json!({"status": status})).ok();
        expect("endpoints", "fault", symptom, remedy);
    }
    installation.set(&ours("apps/v1", "Deployment"), WEBHOOK, "/spec/replicas", 0);
    expect("endpoints", "fault", "scaled to zero", "scale deployment/gatewright");
}

#[test]
fn a_reconciler_that_does_not_write() {
    let mut installation = Examined::take();
    assert!(installation.programs.reconciler.take().unwrap().terminate().success());
    expect("reconciler", "fault", "no replica holds the Lease", "describe replicaset");
    let deployments = ours("apps/v1", "Deployment");
    installation.set(&deployments, RECONCILER, "/spec/template/spec/containers/0/args/-", "--dry-run");
    expect("reconciler", "warning", "in a dry run", "reconciler.dryRun");
    installation.delete(&deployments, RECONCILER);
    expect("reconciler", "fault", "injected pods wait", REAPPLY);
}

#[test]
fn missing_crds() {
    let mut installation = Examined::take();
    installation.delete(&crds(), &Kind::Policy.crd_name());
    expect("crds", "fault", "deploymentpolicies.nodewright.nvidia.com is missing", "NVIDIA's");
    installation.delete(&crds(), &Kind::NodeWright.crd_name());
    expect("crds", "warning", "nothing can migrate", "NVIDIA's");
    for kind in Group::Legacy.kinds() {
        installation.delete(&crds(), &kind.crd_name());
    }
    expect("crds", "warning", "no spec to check", "NVIDIA's operator");
    assert_eq!(cluster().gatewright(&["doctor", "--dry-run-only"]).run().code, Some(2));
    installation.delete(&crds(), "gpudevices.gpu.gatewright.dev");
    expect("crds", "fault", "GPUDevice is missing", REAPPLY);
    installation.delete(&crds(), "nodefeatures.nfd.k8s-sigs.io");
    expect("crds", "warning", "waits for Node Feature Discovery", "GPU Operator");
}

/// A role's rules, one right each, in the doctor's words.
fn granted(role: &Value) -> Vec<String> {
    let place = role["metadata"]["namespace"].as_str().map(|name| format!(" in {name}")).unwrap_or_default();
    let mut rights = Vec::new();
    for rule in items(&role["rules"]) {
        let group = words(&rule["apiGroups"])
            .filter(|it| !it.is_empty())
            .fold(String::new(), |_, it| format!(".{it}"));
        let name = words(&rule["resourceNames"]).fold(String::new(), |_, it| format!(" named {it}"));
        for resource in words(&rule["resources"]) {
            let (plural, subresource) = resource.split_at(resource.find('/').unwrap_or(resource.len()));
            rights.extend(
                words(&rule["verbs"]).map(|verb| format!("{verb} {plural}{group}{subresource}{name}{place}")),
            );
        }
    }
    rights
}

#[test]
fn without_bindings_the_missing_rights_are_exactly_the_charts() {
    let mut installation = Examined::take();
    let rendered = chart::render(&all_features());
    for binding in rendered.iter().filter(|object| object["roleRef"].is_object()) {
        installation.delete(&cluster().resource_of(binding), binding["metadata"]["name"].as_str().unwrap());
    }
    for (account, component) in [(WEBHOOK, "webhook"), (RECONCILER, "reconciler")] {
        let roles =
            rendered.iter().filter(|it| it["metadata"]["labels"]["app.kubernetes.io/component"] == component);
        let expected: BTreeSet<String> = roles.flat_map(granted).collect();
        let opening = format!("the service account {account} may not ");
        let message = expect("rights", "fault", &opening, REAPPLY).replace(" and ", ", ");
        assert_eq!(
            message[opening.len()..].split(", ").map(str::to_owned).collect::<BTreeSet<_>>(),
            expected
        );
    }
}

fn second_webhook(group: &str) -> Value {
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": VALIDATING,
        "metadata": {"name": "second"},
        "webhooks": [{
            "name": "second.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"service": {"namespace": NAMESPACE, "name": "second"}},
            "rules": [{"apiGroups": [group], "apiVersions": ["*"], "resources": ["skyhooks"], "operations": ["UPDATE"]}],
        }],
    })
}

#[test]
fn a_second_webhook_on_the_same_resources() {
    let mut installation = Examined::take();
    installation.put(&second_webhook("*"));
    let report = cluster().gatewright(&["doctor"]).run().ok();
    assert!(
        report.contains("no other webhook"),
        "a policy engine's rule for every group is no rival: {report}"
    );
    installation.put(&second_webhook(Group::Legacy.name()));
    expect(
        "other-webhooks",
        "fault",
        "no ready endpoint",
        "kubectl delete validatingwebhookconfiguration/second",
    );
    installation.put(&endpoints("second", &[("node-a", true)]));
    expect("other-webhooks", "warning", "a write needs both webhooks", "webhook.enable=false");
}
