use proptest::prelude::*;
use proptest::sample::select;

use super::{Placement, PlacementSettings, Strategy, Value, json, keys};

fn placement(strategy: Strategy) -> Placement {
    PlacementSettings { enabled: true, strategy, topology_key: "example.com/rack".into() }
        .placement()
        .unwrap()
}

/// A field's possible values, each with whether it matters. `None` leaves the field out.
fn choice(values: Vec<(Value, bool)>) -> impl proptest::strategy::Strategy<Value = (Option<Value>, bool)> {
    select(
        values
            .into_iter()
            .map(|(value, matters)| (Some(value), matters))
            .chain([(None, false)])
            .collect::<Vec<_>>(),
    )
}

fn containers() -> impl proptest::strategy::Strategy<Value = (Option<Value>, bool)> {
    let second = |resources: Value| json!([{"name": "a"}, {"name": "b", "resources": resources}]);
    choice(vec![
        (Value::Null, false),
        (second(json!({"limits": {"nvidia.com/gpu": 1}})), true),
        (second(json!({"requests": {"cpu": "1", "nvidia.com/gpu.shared": "2"}})), true),
        (second(json!({"limits": {"nvidia.com/mig-1g.10gb": "1"}, "requests": null})), true),
        (second(json!({"limits": {"nvidia.com/gpu": "0", "nvidia.com/hostdev": "1"}})), false),
    ])
}

fn rule(blank: Value, set: Value) -> impl proptest::strategy::Strategy<Value = (Option<Value>, bool)> {
    choice(vec![(Value::Null, false), (blank.clone(), false), (blank, false), (set, true)])
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(2000))]

    #[test]
    fn a_patch_applies_adds_only_the_hint_and_is_not_made_twice(
        strategy in select(vec![Strategy::Spread, Strategy::BinPack]),
        (metadata, _) in choice(
            [Value::Null, json!({}), json!({"labels": null}), json!({"name": "p", "labels": {"a/b~": "c"}})]
                .map(|value| (value, false))
                .into()
        ),
        workloads in [containers(), containers()],
        rules in [
            rule(json!(""), json!("node-1")),
            rule(json!({}), json!({"pool": ""})),
            rule(json!({"nodeAffinity": {}}), json!({"podAntiAffinity": {"required": [{}]}})),
            rule(json!([]), json!([{"maxSkew": 2}])),
        ],
    ) {
        let is_due = workloads.iter().any(|(_, gpus)| *gpus) && !rules.iter().any(|(_, is_set)| *is_set);
        let mut pod = json!({"spec": {"tolerations": [{"operator": "Exists"}]}});
        let fields = ["containers", "initContainers", "nodeName", "nodeSelector", "affinity", "topologySpreadConstraints"];
        for (field, (value, _)) in fields.into_iter().zip(workloads.into_iter().chain(rules)) {
            if let Some(value) = value {
                pod["spec"][field] = value;
            }
        }
        if let Some(metadata) = metadata {
            pod["metadata"] = metadata;
        }

        let placement = placement(strategy);
        let mut patched = pod.clone();
        json_patch::patch(&mut patched, &placement.review(&pod.to_string()).operations()).unwrap();
        prop_assert!(placement.review(&patched.to_string()).is_empty());
        if is_due {
            let field = if strategy == Strategy::Spread { "topologySpreadConstraints" } else { "affinity" };
            prop_assert!(patched["spec"][field].to_string().contains("example.com/rack"));
            pod["spec"][field] = patched["spec"][field].clone();
            pod["metadata"]["labels"][keys::PLACED] = "true".into();
        }
        prop_assert_eq!(patched, pod);
    }
}

#[test]
fn a_pod_that_cannot_be_read_gets_no_hint() {
    let gpus = r#""containers": [{"resources": {"limits": {"nvidia.com/gpu": "1"}}}]"#;
    assert_eq!(
        placement(Strategy::Spread).review(&format!(r#"{{"spec": {{{gpus}}}}}"#)).operations().len(),
        2
    );
    for pod in
        ["", "null", r#"{"spec": 3}"#, &format!(r#"{{"metadata": {{"labels": 1}}, "spec": {{{gpus}}}}}"#)]
    {
        assert!(placement(Strategy::Spread).review(pod).is_empty(), "{pod}");
    }
}

#[test]
fn hints_are_off_by_default() {
    assert!(PlacementSettings::default().placement().is_none());
}
