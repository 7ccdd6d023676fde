//! Whatever renders must start: the schema's values against the programs themselves.

mod samples;
mod walk;

use std::collections::HashSet;
use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Mutex;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use gatewright_testkit::chart::{self, NAMESPACE, WEBHOOK};
use gatewright_testkit::{eventually, in_parallel, read_yaml, scratch, yaml};
use serde_json::{Value, json};
use tempfile::TempDir;

use self::walk::{Expected, Leaf};
use super::values::schema;
use super::{items, roots};

/// Renders values, starts what they give, and collects the faults.
struct Trial {
    /// Stands in for an API server, and never answers. In a pod, both programs start without one.
    server: TcpListener,
    folder: TempDir,
    /// The data of every Secret and ConfigMap that the chart mounts and does not make.
    secret: Value,
    config_map: Value,
    started: Mutex<HashSet<String>>,
    faults: Mutex<Vec<String>>,
}

impl Trial {
    fn new() -> Self {
        let own = rcgen::generate_simple_self_signed([format!("{WEBHOOK}.{NAMESPACE}.svc")]).unwrap();
        let [cert, key] =
            [own.cert.pem(), own.signing_key.serialize_pem()].map(|pem| BASE64_STANDARD.encode(pem));
        let trial = Self {
            server: TcpListener::bind("127.0.0.1:0").unwrap(),
            folder: scratch(),
            secret: json!({"ca.crt": cert, "tls.crt": cert, "tls.key": key}),
            config_map: roots().into(),
            started: Mutex::default(),
            faults: Mutex::default(),
        };
        let server = format!("http://{}", trial.server.local_addr().unwrap());
        let kubeconfig = json!({
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "namespace": NAMESPACE}}],
            "clusters": [{"name": "test", "cluster": {"server": server}}],
        });
        fs::write(trial.kubeconfig(), kubeconfig.to_string()).unwrap();
        trial
    }

    fn kubeconfig(&self) -> PathBuf {
        self.folder.path().join("kubeconfig")
    }

    fn fault(&self, values: &Value, problem: &str) {
        self.faults.lock().unwrap().push(format!("{:.300}\n    {}", values.to_string(), problem.trim()));
    }

    /// Starts the programs, and returns all that they were given, or else why the chart refuses the values.
    fn run(&self, values: &Value) -> Result<String, String> {
        let rendered = chart::template(values);
        if rendered.code != Some(0) {
            return Err(rendered.stderr);
        }
        let mut objects = yaml(&rendered.stdout);
        objects.extend(self.supplied_by_user(values));
        let deployments = objects.iter().filter(|object| object["kind"] == "Deployment");
        let inputs = deployments.map(|deployment| {
            let input = input_of(&objects, deployment);
            let is_new = self.started.lock().unwrap().insert(input.clone());
            if is_new && let Err(log) = self.start(&objects, deployment) {
                self.fault(values, &format!("renders, and does not start: {log}"));
            }
            input
        });
        Ok(inputs.collect())
    }

    fn supplied_by_user(&self, values: &Value) -> [Value; 2] {
        let given = &values["certificates"];
        let secret = given["existingSecret"].as_str().filter(|name| !name.is_empty());
        let key = given["clientCa"]["key"].as_str().unwrap_or("ca.crt");
        [
            json!({"kind": "Secret", "metadata": {"name": secret.unwrap_or("gatewright-tls")}, "data": self.secret}),
            json!({"kind": "ConfigMap", "metadata": {"name": given["clientCa"]["configMap"]}, "data": {key: self.config_map}}),
        ]
    }

    fn start(&self, objects: &[Value], deployment: &Value) -> Result<(), String> {
        let process = chart::container(objects, deployment)
            // The chart's level is still parsed, but cannot hide the line that is awaited.
            .arg("--log-level=info")
            .env("KUBECONFIG", self.kubeconfig())
            .env("KUBERNETES_SERVICE_HOST", self.server.local_addr().unwrap().ip().to_string())
            .spawn();
        eventually("the program listens or exits", || {
            let (is_running, log) = (process.is_running(), process.log());
            if is_running { log.contains(r#""listening""#).then_some(Ok(())) } else { Some(Err(log)) }
        })
    }

    fn try_samples(&self, leaf: &Leaf) {
        let contexts = samples::contexts(&leaf.path);
        let mut inputs = Vec::new();
        for sample in &leaf.samples {
            // Two values that give the programs the same input show that only Kubernetes reads this one.
            let is_unread = inputs.len() > 1 && inputs.iter().all(|input| *input == inputs[0]);
            if is_unread && sample.expected == Expected::Either {
                continue;
            }
            let outcomes: Vec<_> =
                contexts.iter().map(|context| self.run(&overlaid(context, &sample.values))).collect();
            let renders = outcomes.iter().any(Result::is_ok);
            match (sample.expected, &outcomes[0]) {
                (Expected::Renders, Err(reason)) if !renders => self.fault(&sample.values, reason),
                (Expected::Refused, _) if renders => self.fault(&sample.values, "is not refused"),
                _ => {}
            }
            inputs.extend(renders.then(|| outcomes.into_iter().flatten().collect::<String>()));
        }
        if inputs.is_empty() {
            self.fault(&json!(leaf.path), "no sample renders: add one, or a context");
        }
    }

    #[track_caller]
    fn assert_no_fault(self) {
        let mut faults = self.faults.into_inner().unwrap();
        faults.sort();
        assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n"));
    }
}

/// A program's arguments, environment and settings file.
fn input_of(objects: &[Value], deployment: &Value) -> String {
    let container = &deployment["spec"]["template"]["spec"]["containers"][0];
    let settings = chart::object(objects, "ConfigMap", deployment["metadata"]["name"].as_str().unwrap());
    json!([container["args"], container["env"], settings["data"]]).to_string()
}

/// Unlike a merge patch, this keeps nulls, and merges lists item by item.
fn overlaid(base: &Value, top: &Value) -> Value {
    match top {
        Value::Object(fields) => {
            let mut all = base.as_object().cloned().unwrap_or_default();
            all.extend(fields.iter().map(|(key, value)| (key.clone(), overlaid(&base[key], value))));
            all.into()
        }
        Value::Array(_) => {
            items(top).iter().enumerate().map(|(at, item)| overlaid(&base[at], item)).collect()
        }
        _ => top.clone(),
    }
}

#[test]
fn every_value_of_the_schema_starts_the_programs_or_is_refused() {
    let trial = Trial::new();
    in_parallel(&walk::leaves(&schema()), |leaf| trial.try_samples(leaf));
    trial.assert_no_fault();
}

/// Values that each set one key to null, which makes Helm drop its default.
fn removals(defaults: &Value) -> Vec<Value> {
    let fields = defaults.as_object().into_iter().flatten();
    fields
        .flat_map(|(key, value)| {
            removals(value).into_iter().chain([Value::Null]).map(move |it| json!({key: it}))
        })
        .collect()
}

#[test]
fn a_default_that_is_removed_starts_the_programs_or_is_refused() {
    let trial = Trial::new();
    let context = json!({
        "trust": {"bundle": roots()},
        "certificates": {"clientCa": {"configMap": "clients"}},
    });
    trial.run(&context).unwrap();
    in_parallel(&removals(&read_yaml(chart::path().join("values.yaml"))[0]), |removal| {
        let _ = trial.run(&overlaid(&context, removal));
    });
    trial.assert_no_fault();
}

#[test]
fn values_that_limit_each_other_are_refused_just_past_the_limit() {
    let trial = Trial::new();
    in_parallel(&samples::limits(), |(within, past, reason)| {
        if let Err(error) = trial.run(within) {
            trial.fault(within, &error);
        }
        match trial.run(past) {
            Err(error) if error.contains(reason) => {}
            Err(error) => trial.fault(past, &error),
            Ok(_) => trial.fault(past, "is not refused"),
        }
    });
    trial.assert_no_fault();
}
