//! What the chart renders.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use gatewright::webhook::review::Hook;
use gatewright::webhook::review::Purpose::{HintPlacement, Mutate, Validate};
use gatewright_api::Kind;
use gatewright_testkit::chart::{self, NAMESPACE, RECONCILER, WEBHOOK, object, render};
use gatewright_testkit::{helm, read_yaml, repository, yaml};
use serde_json::{Value, json};

use super::{MUTATING, VALIDATING, all_features, items, merged, words};
use crate::admission::hook;

static DEFAULT: LazyLock<Vec<Value>> = LazyLock::new(|| render(&json!({})));
static EVERYTHING: LazyLock<Vec<Value>> = LazyLock::new(|| render(&everything()));

pub fn everything() -> Value {
    let on = json!({"enabled": true});
    let options = json!({
        "certificates": {"certManager": on, "clientCa": {"configMap": "client-ca"}},
        "networkPolicy": on,
        "monitoring": {"serviceMonitor": on, "alerts": on, "dashboard": on},
    });
    merged(all_features(), &options)
}

fn hooks(rendered: &[Value]) -> Vec<&Value> {
    [VALIDATING, MUTATING]
        .iter()
        .flat_map(|kind| items(&object(rendered, kind, WEBHOOK)["webhooks"]))
        .collect()
}

fn served_by(hook: &Value) -> Hook {
    Hook::from_path(hook["clientConfig"]["service"]["path"].as_str().unwrap()).unwrap()
}

fn pod<'a>(rendered: &'a [Value], deployment: &str) -> &'a Value {
    &object(rendered, "Deployment", deployment)["spec"]["template"]
}

#[test]
fn helm_finds_nothing_to_lint() {
    for values in [json!({}), merged(everything(), &json!({"helmTest": {"enabled": true}}))] {
        helm(&["lint", "--strict", "--values=-"]).arg(chart::path()).stdin(values.to_string()).run().ok();
    }
}

#[test]
fn rendering_is_the_same_every_time_and_holds_no_key_or_hook() {
    assert_eq!(render(&everything()), *EVERYTHING);
    let by_default = helm(&["template", "gatewright"]).arg(chart::path()).run().ok();
    for text in [by_default, chart::template(&everything()).ok()] {
        for forbidden in ["caBundle:", "helm.sh/hook", "kind: Secret", "kind: Job", "finalizers:"] {
            assert!(!text.contains(forbidden), "{forbidden}");
        }
    }
}

#[test]
fn by_default_only_the_paths_that_decide_or_patch_are_registered() {
    let registered: Vec<Hook> = hooks(&DEFAULT).into_iter().map(served_by).collect();
    let validating = [
        hook(Validate(Kind::NodeWright)),
        hook(Validate(Kind::Policy)),
        hook(Validate(Kind::Skyhook)),
        hook(Validate(Kind::LegacyPolicy)),
    ];
    assert_eq!(
        registered,
        [&validating[..], &[hook(Mutate(Kind::Policy)), hook(Mutate(Kind::LegacyPolicy))]].concat()
    );
}

#[test]
fn every_rule_is_narrow_and_quick_and_only_placement_fails_open() {
    assert_eq!(hooks(&EVERYTHING).len(), 8);
    for hook in hooks(&EVERYTHING) {
        let served = served_by(hook);
        let [rule] = items(&hook["rules"]) else { panic!("{hook}") };
        let (group, plural) = served.kind().map_or(("", "pods"), |kind| (kind.group().name(), kind.plural()));
        assert_eq!((&rule["apiGroups"], &rule["resources"]), (&json!([group]), &json!([plural])));
        let operations = match served.kind() {
            None => json!(["CREATE"]),
            Some(kind) if kind.is_policy() && served.validates() => json!(["CREATE", "UPDATE", "DELETE"]),
            Some(_) => json!(["CREATE", "UPDATE"]),
        };
        assert_eq!(rule["operations"], operations, "{served:?}");
        assert!(hook["timeoutSeconds"].as_u64().unwrap() <= 5);
        assert_eq!(hook["sideEffects"], "None");
        assert_eq!(hook["failurePolicy"], if served.purpose == HintPlacement { "Ignore" } else { "Fail" });
    }
}

#[test]
fn a_namespace_selector_adds_to_the_exemptions() {
    let theirs = json!({"key": "team", "operator": "Exists"});
    let selector = json!({"matchLabels": {"gpu": "yes"}, "matchExpressions": [theirs]});
    let rendered = render(&merged(all_features(), &json!({"trust": {"namespaceSelector": selector}})));
    let exempt = json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system", NAMESPACE]});
    let [.., trust, placement] = hooks(&rendered)[..] else { panic!() };
    assert_eq!(
        trust["namespaceSelector"],
        json!({"matchLabels": {"gpu": "yes"}, "matchExpressions": [exempt, theirs]})
    );
    assert_eq!(placement["namespaceSelector"], json!({"matchExpressions": [exempt]}));
}

#[test]
fn values_can_annotate_the_configurations() {
    let annotations = json!({"admissions.enforcer/disabled": "true"});
    let rendered = render(&json!({"webhook": {"configurationAnnotations": annotations}}));
    for kind in [VALIDATING, MUTATING] {
        assert_eq!(object(&rendered, kind, WEBHOOK)["metadata"]["annotations"], annotations);
        let injected =
            &object(&EVERYTHING, kind, WEBHOOK)["metadata"]["annotations"]["cert-manager.io/inject-ca-from"];
        assert_eq!(injected, "gatewright-system/gatewright");
    }
    let certificate = &object(&EVERYTHING, "Certificate", WEBHOOK)["spec"];
    assert_eq!(certificate["dnsNames"], json!(["gatewright.gatewright-system.svc"]));
}

#[test]
fn a_rollout_or_a_drain_never_takes_the_last_replica() {
    let deployment = &object(&DEFAULT, "Deployment", WEBHOOK)["spec"];
    assert_eq!(deployment["replicas"], 2);
    assert_eq!(deployment["strategy"]["rollingUpdate"], json!({"maxSurge": 1, "maxUnavailable": 0}));
    let budget = &object(&DEFAULT, "PodDisruptionBudget", WEBHOOK)["spec"];
    assert_eq!((&budget["maxUnavailable"], &budget["selector"]), (&json!(1), &deployment["selector"]));
    let spec = &deployment["template"]["spec"];
    let spread = &spec["topologySpreadConstraints"][0];
    assert_eq!(
        (&spread["topologyKey"], &spread["labelSelector"]),
        (&json!("kubernetes.io/hostname"), &deployment["selector"])
    );
    // Ten seconds for the endpoints to change, and the API server's 90 for its idle connections.
    assert!(spec["terminationGracePeriodSeconds"].as_u64().unwrap() > 100);
}

#[test]
fn probes_use_the_admin_listener() {
    for name in [WEBHOOK, RECONCILER] {
        let container = &pod(&DEFAULT, name)["spec"]["containers"][0];
        assert_eq!(container["readinessProbe"]["httpGet"], json!({"path": "/readyz", "port": "admin"}));
        assert_eq!(container["livenessProbe"]["httpGet"], json!({"path": "/healthz", "port": "admin"}));
        let admin = items(&container["ports"]).iter().find(|port| port["name"] == "admin").unwrap();
        let flag = format!("--admin-listen=[::]:{}", admin["containerPort"]);
        assert!(words(&container["args"]).any(|arg| arg == flag));
    }
}

#[test]
fn the_control_plane_can_reach_port_10250_through_the_network_policy() {
    let container = &pod(&DEFAULT, WEBHOOK)["spec"]["containers"][0];
    assert_eq!(container["ports"][0], json!({"name": "https", "containerPort": 10250}));
    assert!(words(&container["args"]).any(|arg| arg == "--listen=[::]:10250"));
    let from_anywhere = json!({"ports": [{"port": 10250}]});
    assert_eq!(object(&EVERYTHING, "NetworkPolicy", WEBHOOK)["spec"]["ingress"][0], from_anywhere);

    let narrowed = json!({"enabled": true, "apiServerCidrs": ["192.0.2.0/28"]});
    let rendered = render(&json!({"webhook": {"port": 9443}, "networkPolicy": narrowed}));
    let expected = json!({"ports": [{"port": 9443}], "from": [{"ipBlock": {"cidr": "192.0.2.0/28"}}]});
    assert_eq!(object(&rendered, "NetworkPolicy", WEBHOOK)["spec"]["ingress"][0], expected);
}

#[test]
fn on_the_host_network_a_rollout_needs_no_spare_node() {
    let host = json!({"webhook": {"hostNetwork": true, "port": 10260, "adminPort": 10261}});
    let rendered = render(&host);
    let deployment = &object(&rendered, "Deployment", WEBHOOK)["spec"];
    assert_eq!(deployment["strategy"]["rollingUpdate"], json!({"maxSurge": 0, "maxUnavailable": 1}));
    let spec = &deployment["template"]["spec"];
    assert_eq!((&spec["hostNetwork"], &spec["dnsPolicy"]), (&json!(true), &json!("ClusterFirstWithHostNet")));
    let ports = json!([{"name": "https", "containerPort": 10260}, {"name": "admin", "containerPort": 10261}]);
    assert_eq!(spec["containers"][0]["ports"], ports);

    let rendered = render(&merged(host, &json!({"webhook": {"dnsPolicy": "Default"}})));
    assert_eq!(pod(&rendered, WEBHOOK)["spec"]["dnsPolicy"], "Default");
}

#[test]
fn openshift_can_be_left_to_choose_the_user() {
    let rendered = render(&json!({"podSecurityContext": {"runAsUser": null, "runAsGroup": null}}));
    let expected = json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
    for name in [WEBHOOK, RECONCILER] {
        assert_eq!(pod(&rendered, name)["spec"]["securityContext"], expected);
    }
}

#[test]
fn a_new_bundle_rolls_both_programs_and_the_mode_only_the_webhook() {
    let has_rolled =
        |rendered: &[Value]| [WEBHOOK, RECONCILER].map(|name| pod(rendered, name) != pod(&DEFAULT, name));
    assert_eq!(has_rolled(&render(&json!({"trust": all_features()["trust"]}))), [true, true]);
    assert_eq!(has_rolled(&render(&json!({"admission": {"mode": "warn"}}))), [true, false]);
}

#[test]
fn extra_arguments_choose_the_device_plugin_and_where_exec_is_allowed() {
    let extra =
        ["gpu-operator-namespace=first", "device-plugin-daemonset=plugin", "gpu-operator-namespace=last"];
    let rendered = render(&merged(all_features(), &json!({"reconciler": {"extraArgs": extra}})));
    let args: Vec<&str> = words(&pod(&rendered, RECONCILER)["spec"]["containers"][0]["args"]).collect();
    assert!(
        args.ends_with(&["--gpu-inventory", "--set", extra[0], "--set", extra[1], "--set", extra[2]]),
        "{args:?}"
    );

    let exec_namespaces = |rendered: &[Value]| -> Vec<Value> {
        let granting = rendered.iter().filter(|object| object["rules"].to_string().contains("pods/exec"));
        granting.map(|role| role["metadata"]["namespace"].clone()).collect()
    };
    assert_eq!(exec_namespaces(&rendered), ["last"]);
    assert_eq!(exec_namespaces(&EVERYTHING), ["gpu-operator"]);
    assert!(exec_namespaces(&render(&json!({"inventory": {"enabled": true}}))).is_empty());
}

#[test]
fn the_only_crds_are_the_inventorys_own_and_they_are_current() {
    let crds = |rendered: &[Value]| -> Vec<Value> {
        let definitions = rendered.iter().filter(|object| object["kind"] == "CustomResourceDefinition");
        definitions.map(|definition| definition["spec"].clone()).collect()
    };
    assert!(crds(&DEFAULT).is_empty());
    assert!(
        crds(&EVERYTHING) == crds(&gatewright_gpu::crds()),
        "the chart's CRDs are stale: run scripts/generate"
    );
}

#[test]
fn the_manifests_are_the_default_rendering() {
    let manifests = read_yaml(repository().join("manifests/gatewright.yaml"));
    assert_eq!(manifests[0]["metadata"]["name"], NAMESPACE);
    // Helm 3 and Helm 4 order the kinds differently.
    let unordered = |objects: &[Value]| objects.iter().map(Value::to_string).collect::<BTreeSet<_>>();
    assert!(
        unordered(&manifests[1..]) == unordered(&DEFAULT),
        "the manifests are stale: run scripts/generate"
    );
}

#[test]
fn the_default_image_is_this_version_under_a_name_that_nobody_can_publish_to() {
    let version = env!("CARGO_PKG_VERSION");
    assert_eq!(read_yaml(chart::path().join("Chart.yaml"))[0]["version"], version);
    let dockerfile = std::fs::read_to_string(repository().join("Dockerfile")).unwrap();
    for name in [WEBHOOK, RECONCILER] {
        let container = &pod(&DEFAULT, name)["spec"]["containers"][0];
        assert_eq!(container["image"], format!("localhost/gatewright:{version}"));
        assert_eq!(container["command"], json!([format!("/usr/local/bin/{name}")]));
        assert!(dockerfile.contains(&format!("target/release/{name} ")));
    }
}

#[test]
fn any_release_name_gives_legal_names_and_string_labels() {
    for release in ["7", "true", "a.b", &"x".repeat(53)] {
        let command = helm(&["template", release, "--namespace=1", "--values=-"]).arg(chart::path());
        for object in yaml(&command.stdin(everything().to_string()).run().ok()) {
            let metadata = &object["metadata"];
            assert_eq!(metadata["labels"]["app.kubernetes.io/instance"], release);
            assert!(metadata["namespace"].is_null() || metadata["namespace"].is_string());
            if object["kind"] == "Service" {
                let name = metadata["name"].as_str().unwrap();
                assert!(
                    gatewright_k8s::names::is_dns_label(name) && name.starts_with(char::is_alphabetic),
                    "{name}"
                );
            }
        }
    }
}
