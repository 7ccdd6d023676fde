//! Generated reviews, with their fields in the API server's order.

use clap::ValueEnum;
use gatewright_api::{Group, Kind};
use serde_json::{Map, Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Shape {
    /// CREATE with 2 packages
    Small,
    /// UPDATE with 6 packages and 16 nodes in the status
    Typical,
    /// CREATE with 200 chained packages
    Wide,
    /// UPDATE with 6 packages and 1,000 nodes in the status
    Fleet,
    /// CREATE of a policy with 8 compartments that needs defaults
    Policy,
    /// CREATE of an LLM worker pod that is injected
    Pod,
    /// Like small, but it selects 5,000 nodes by name and reboots them all
    Hosts,
    /// Like fleet, but no node's state is like the one before
    Ragged,
    /// Like wide, with 2,000 packages
    Wider,
    /// Like typical, but denied
    Denied,
    /// Like typical, as an unchanged Skyhook with one quantity spelt differently
    Reapply,
}

impl Shape {
    pub fn is_expected(self, response: &Value) -> bool {
        response["allowed"] == (self != Self::Denied)
            && response["patch"].is_string() == matches!(self, Self::Policy | Self::Pod)
    }
}

pub struct Generator {
    random: fastrand::Rng,
    group: Group,
}

/// The tree of keys that server-side apply keeps for a value.
fn owned_fields(value: &Value) -> Value {
    let fields = value.as_object().into_iter().flatten();
    fields.map(|(key, child)| (format!("f:{key}"), owned_fields(child))).collect::<Map<_, _>>().into()
}

fn object(api_version: &str, kind: &str, spec: &Value) -> Value {
    let manager = json!({"manager": "argocd-controller", "operation": "Apply", "apiVersion": api_version,
        "time": "2026-12-01T10:00:00Z", "fieldsType": "FieldsV1", "fieldsV1": {"f:spec": owned_fields(spec)}});
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "tuning", "managedFields": [manager]}, "spec": spec})
}

impl Generator {
    pub fn new(seed: u64, group: Group) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), group }
    }

    fn uid(&mut self) -> String {
        [8, 4, 4, 4, 12]
            .map(|length| (0..length).map(|_| self.random.digit(16)).collect::<String>())
            .join("-")
    }

    fn packages(&mut self, count: usize) -> Value {
        let package = |index: usize| {
            let setting = |_| {
                format!("net.core.option_{}={}\n", self.random.u32(..1_000_000), self.random.u32(..1_000_000))
            };
            let mut package = json!({
                "name": format!("tune-{index}-pkg"),
                "image": "registry.example.com/packages/tuning",
                "version": format!("1.{index}.0"),
                "configMap": {"sysctl.conf": (0..8).map(setting).collect::<String>(), "grub.conf": "hugepagesz=1G\nhugepages=2\nnokaslr\n"},
                "configInterrupts": {"*.conf": {"type": "reboot"}},
                "env": [{"name": "INTERRUPT", "value": "true"}],
                "resources": {"cpuRequest": "500m", "cpuLimit": "2", "memoryRequest": "256Mi", "memoryLimit": "1Gi"},
            });
            if let Some(before) = index.checked_sub(1) {
                package["dependsOn"] = json!({format!("tune-{before}-pkg"): format!("1.{before}.0")});
            }
            (format!("tune-{index}-pkg"), package)
        };
        (0..count).map(package).collect()
    }

    pub fn nodewright(&mut self, packages: usize) -> Value {
        let spec = json!({"nodeSelectors": {"matchLabels": {"nvidia.com/gpu.present": "true"}},
            "interruptionBudget": {"percent": 10}, "priority": 200, "sequencing": "node", "packages": self.packages(packages)});
        object(self.group.api_version(), self.group.kinds()[0].name(), &spec)
    }

    fn running_on(&mut self, nodes: usize, is_ragged: bool) -> Value {
        let mut object = self.nodewright(6);
        let mut status = json!({"status": "complete"});
        for index in 0..nodes {
            let node = format!("gpu-{:06x}-{index}", self.random.u32(..1 << 24));
            for (name, package) in object["spec"]["packages"].as_object().into_iter().flatten() {
                let key = format!("{name}|{}", package["version"].as_str().unwrap_or_default());
                let entry = &mut status["nodeState"][&node][key];
                *entry = json!({"name": name, "version": package["version"], "image": package["image"], "stage": "config", "state": "complete"});
                if is_ragged {
                    entry["restarts"] = self.random.u8(..10).into();
                }
            }
            status["nodeStatus"][&node] = "complete".into();
            status["nodeBootIds"][&node] = self.uid().into();
        }
        object["status"] = status;
        object
    }

    /// The worst case for the rules that compare a spec with the nodes.
    fn rebooting_hosts(&mut self) -> Value {
        let mut object = self.nodewright(2);
        let hosts: Value = (0..5000).map(|index| format!("gpu-{index}")).collect();
        let by_name = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": hosts});
        object["spec"]["nodeSelectors"] = json!({"matchExpressions": [by_name]});
        object["spec"]["interruptionBudget"] = json!({"percent": 100});
        object["spec"]["packages"]["tune-0-pkg"]["interrupt"] = json!({"type": "reboot"});
        object
    }

    fn policy(&self) -> Value {
        let rack = |n| {
            json!({"name": format!("rack-{n}"), "selector": {"matchLabels": {"rack": format!("r{n}")}},
            "budget": {"count": 2}, "strategy": {"linear": {}}})
        };
        let spec = json!({"default": {"budget": {"percent": 10}, "strategy": {"exponential": {}}},
            "compartments": (0..8).map(rack).collect::<Value>()});
        object(self.group.api_version(), Kind::Policy.name(), &spec)
    }

    fn pod(&mut self) -> Value {
        let mut container = |name: &str| {
            let env: Value = (0..33)
                .map(|n| json!({"name": format!("WORKER_SETTING_{n}"), "value": self.uid()}))
                .collect();
            let resources = json!({"cpu": "2", "memory": "8Gi"});
            json!({"name": name, "image": format!("registry.example.com/llm/{name}:1.4.2"), "env": env,
                "resources": {"requests": resources, "limits": resources},
                "volumeMounts": [{"name": "models", "mountPath": "/models"}]})
        };
        let spec = json!({"initContainers": [container("init")], "containers": [container("inference"), container("llm-worker")],
            "volumes": [{"name": "models", "emptyDir": {}}]});
        object("v1", "Pod", &spec)
    }

    /// The path to post to, and the review.
    pub fn review(&mut self, shape: Shape) -> (String, String) {
        if shape == Shape::Reapply {
            self.group = Group::Legacy;
        }
        let old = match shape {
            Shape::Typical | Shape::Denied | Shape::Reapply => self.running_on(16, false),
            Shape::Fleet | Shape::Ragged => self.running_on(1000, shape == Shape::Ragged),
            _ => Value::Null,
        };
        let edited = |field: &str, value: &str| {
            let mut new = old.clone();
            *field
                .split('.')
                .fold(&mut new["spec"]["packages"]["tune-5-pkg"], |parent, key| &mut parent[key]) =
                value.into();
            new
        };
        let new = match shape {
            Shape::Small => self.nodewright(2),
            Shape::Hosts => self.rebooting_hosts(),
            Shape::Wide => self.nodewright(200),
            Shape::Wider => self.nodewright(2000),
            Shape::Policy => self.policy(),
            Shape::Pod => self.pod(),
            Shape::Typical | Shape::Fleet | Shape::Ragged => edited("version", "2.0.0"),
            Shape::Denied => edited("version", "latest"),
            Shape::Reapply => edited("resources.cpuLimit", "2000m"),
        };
        let [user, policy] = self.group.kinds();
        let (verb, group, version, resource) = match shape {
            Shape::Pod => ("mutate", "", "v1", "pods"),
            Shape::Policy => ("mutate", self.group.name(), Group::VERSION, policy.plural()),
            _ => ("validate", self.group.name(), Group::VERSION, user.plural()),
        };
        let name = new["kind"].as_str().unwrap_or_default();
        let path =
            format!("/{verb}-{}-{version}-{}?timeout=5s", group.replace('.', "-"), name.to_lowercase());
        let kind = json!({"group": group, "version": version, "kind": name});
        let resource = json!({"group": group, "version": version, "resource": resource});
        let user = json!({"username": "system:serviceaccount:argocd:controller", "groups": ["system:authenticated"]});
        let (uid, operation) = (self.uid(), if old.is_null() { "CREATE" } else { "UPDATE" });
        let request = format!(
            r#""uid":"{uid}","kind":{kind},"resource":{resource},"requestKind":{kind},"requestResource":{resource},"name":"tuning","operation":"{operation}","userInfo":{user},"object":{new},"oldObject":{old},"dryRun":false"#
        );
        (
            path,
            format!(
                r#"{{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1","request":{{{request}}}}}"#
            ),
        )
    }
}
