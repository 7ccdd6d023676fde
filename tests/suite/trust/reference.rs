//! Agreement with pods that NVCA's own code injected.

use gatewright_testkit::{cases, read_yaml};
use serde_json::{Value, json};

use super::{NOTHING, ROOT_A, ROOT_B, inject, injector, key, unpatched};

const PODS: [&str; 3] = ["helm-llm-utils", "container-llm-worker", "hardened-llm-worker"];

fn injected_by_nvca(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(cases().join(format!("trust/{name}.injected.json"))).unwrap())
        .unwrap()
}

#[test]
#[ignore = "needs the reference cases"]
fn reference_pods_that_nvca_injected_are_admitted_unpatched() {
    for pod in PODS.map(injected_by_nvca) {
        assert_eq!(unpatched(&injector(json!({})), &pod), NOTHING);
        let last = pod["spec"]["initContainers"].as_array().unwrap().len() - 1;
        let warning = format!("trust-pin-differs at spec.initContainers[{last}].args");
        assert_eq!(unpatched(&injector(json!({"bundle": ROOT_B})), &pod), [warning]);
    }
}

#[test]
#[ignore = "needs the reference cases"]
fn reference_injection_differs_from_nvcas_only_in_user_devices_and_key() {
    for name in PODS {
        let pod = read_yaml(cases().join(format!("trust/{name}.yaml"))).remove(0);
        let (ours, _) = inject(&injector(json!({"installer": {"source": "init"}})), &pod);
        let mut theirs = injected_by_nvca(name)["spec"].take();
        let volumes = theirs["volumes"].as_array_mut().unwrap();
        volumes.iter_mut().nth_back(1).unwrap()["configMap"]["items"][0]["key"] = json!(key(ROOT_A));
        let installer = theirs["initContainers"].as_array_mut().unwrap().last_mut().unwrap();
        installer["securityContext"] = super::installer_of(&ours)["securityContext"].clone();
        let no_gpu = json!({"nvidia.com/gpu": null});
        json_patch::merge(
            &mut installer["resources"],
            &json!({"claims": null, "requests": no_gpu, "limits": no_gpu}),
        );
        assert_eq!(ours["spec"], theirs, "{name}");
    }
}
