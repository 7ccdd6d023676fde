//! The documentation keeps step with the chart.

use gatewright_testkit::{chart, read_yaml, repository};
use serde_json::Value;

use super::items;
use super::values::schema;

pub fn document(name: &str) -> String {
    std::fs::read_to_string(repository().join("docs").join(name)).unwrap()
}

/// The dotted names of the values below a node of the schema.
fn value_names(node: &Value, prefix: &str) -> Vec<String> {
    match node["properties"].as_object() {
        Some(children) => {
            children.iter().flat_map(|(key, child)| value_names(child, &format!("{prefix}.{key}"))).collect()
        }
        None => vec![prefix.trim_start_matches('.').to_owned()],
    }
}

#[test]
fn the_install_guide_lists_every_value() {
    let guide = document("install.md");
    let is_listed = |name: &str| {
        let (section, key) = name.split_once('.').unwrap_or_default();
        let is_per_program =
            ["webhook", "reconciler"].contains(&section) && guide.contains(&format!("`<program>.{key}`"));
        let mut sections = name.match_indices('.').map(|(end, _)| &name[..end]);
        is_per_program
            || guide.contains(&format!("`{name}`"))
            || sections.any(|it| guide.contains(&format!("`{it}.*`")))
    };
    // Helm gives every subchart a `global`, which this chart does not read.
    let unlisted: Vec<String> =
        value_names(&schema(), "").into_iter().filter(|name| name != "global" && !is_listed(name)).collect();
    assert_eq!(unlisted, [""; 0]);
}

#[test]
fn the_runbook_has_a_section_for_each_alert_and_no_other() {
    let rules = read_yaml(chart::path().join("files/alerts.yaml"));
    let rules = items(&rules[0]["groups"]).iter().flat_map(|group| items(&group["rules"]));
    let alerts: Vec<&str> = rules.map(|rule| rule["alert"].as_str().unwrap()).collect();
    let runbook = document("runbook.md");
    let sections: Vec<&str> = runbook.lines().filter_map(|line| line.strip_prefix("### ")).collect();
    assert_eq!(sections, alerts);
}
