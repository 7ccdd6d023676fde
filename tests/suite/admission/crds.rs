//! Our CRDs against those that NVIDIA shipped before the rename.

use gatewright_api::{Kind, crd};
use gatewright_testkit::{cases, read_yaml};
use serde_json::Value;

/// Every constraint, as `path keyword=value`.
fn constraints(schema: &Value, path: &str, lines: &mut Vec<String>) {
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match keyword.as_str() {
            "description" | "example" | "format" => {}
            "properties" => {
                for (field, schema) in value.as_object().unwrap() {
                    constraints(schema, &format!("{path}.{field}"), lines);
                }
            }
            "items" | "additionalProperties" => constraints(value, &format!("{path}.*"), lines),
            "required" | "enum" => {
                lines.extend(value.as_array().unwrap().iter().map(|item| format!("{path} {keyword}={item}")));
            }
            _ => lines.push(format!("{path} {keyword}={value}")),
        }
    }
}

#[test]
#[ignore = "needs GATEWRIGHT_CASES"]
fn reference_crds_differ_from_ours_only_by_later_additions() {
    let later = ["drainConfig", "interruptPending", ".image pattern", ".containerSHA pattern"];
    let files = std::fs::read_dir(cases().join("legacy-cluster/crds")).unwrap();
    let definitions: Vec<Value> = files.flat_map(|file| read_yaml(file.unwrap().path())).collect();
    for kind in [Kind::Skyhook, Kind::LegacyPolicy] {
        let definition = definitions.iter().find(|it| it["metadata"]["name"] == kind.crd_name()).unwrap();
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        constraints(crd::schema(kind), "", &mut ours);
        constraints(&definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"], "", &mut theirs);
        ours.retain(|line| !later.iter().any(|addition| line.contains(addition)));
        let lacking: Vec<_> = theirs.iter().filter(|line| !ours.contains(line)).collect();
        let extra: Vec<_> = ours.iter().filter(|line| !theirs.contains(line)).collect();
        assert!(lacking.is_empty() && extra.is_empty(), "lacking {lacking:#?}, extra {extra:#?}");
    }
}
