use std::fs;

use gatewright_testkit::{gatewright, scratch};
use serde_json::{Value, json};

use super::nodewright;

const SPEC: &str = "\n  interruptionBudget: {count: 1}\n  packages:\n    tune: {image: é, version: 1.10}";

fn output(format: &str, file: &str, text: &str) -> String {
    let folder = scratch();
    fs::write(folder.path().join(file), text).unwrap();
    let finished = gatewright(&["check", "--output", format, file]).current_dir(folder.path()).run();
    assert_eq!(finished.code, Some(1), "{finished:?}");
    finished.stdout
}

fn unquoted_version(format: &str, file: &str) -> String {
    output(format, file, &nodewright("tuning", &SPEC.replace("image: é", "configMap: {a: é}, image: a")))
}

#[test]
fn text_shows_the_position_the_line_and_the_remedy() {
    let expected = r#"a.yaml:7:50: error[field-type]: spec.packages.tune.version: must be a string, but without quotes it is the number 1.1
   7 |     tune: {configMap: {a: é}, image: a, version: 1.10}
     |                                                  ^^^^
     = Quote it: "1.10".

Checked 1 object in 1 file: 1 error, 0 warnings.
"#;
    assert_eq!(unquoted_version("text", "a.yaml"), expected);
}

#[test]
fn sarif_names_the_rule_and_the_region() {
    let log: Value = serde_json::from_str(&unquoted_version("sarif", "a b#.yaml")).unwrap();
    let (run, region) =
        (&log["runs"][0], json!({"startLine": 7, "startColumn": 50, "endLine": 7, "endColumn": 54}));
    assert_eq!(log["version"], "2.1.0");
    assert_eq!(run["tool"]["driver"]["rules"][0]["id"], "field-type");
    assert_eq!(
        (&run["results"][0]["ruleId"], &run["results"][0]["level"]),
        (&json!("field-type"), &json!("error"))
    );
    let expected = json!({"artifactLocation": {"uri": "a%20b%23.yaml"}, "region": region});
    assert_eq!(run["results"][0]["locations"][0]["physicalLocation"], expected);
}

#[test]
fn a_github_annotation_is_one_line_whatever_the_file_is_called() {
    let annotations = unquoted_version("github", "a,b:%\n::notice.yaml");
    let start =
        "::error file=a%2Cb%3A%25%0A%3A%3Anotice.yaml,line=7,col=50,endColumn=54,title=field-type::spec.";
    assert!(annotations.starts_with(start) && annotations.contains("%0AQuote it"), "{annotations}");
    assert_eq!(annotations.lines().count(), 2);
}

#[test]
fn control_characters_and_long_lines_do_not_reach_the_terminal() {
    let escaped = nodewright("tuning", "{\"\\e[2J\\n::error::\": 1}");
    for (file, text) in [("\u{1b}[2J.yaml", escaped.as_str()), ("a.yaml", "a: \u{1b}[2J\n")] {
        for format in ["text", "github"] {
            let shown = output(format, file, text);
            assert!(!shown.contains('\u{1b}') && !shown.contains("\n::error::"), "{shown:?}");
        }
    }
    let padding = "é".repeat(50_000);
    let one_line = nodewright(
        "tuning",
        &format!("{{nodeSelectors: {{matchLabels: {{a: b}}}}, a: {padding}, z: 1, zz: {padding}}}"),
    );
    let shown = output("text", "a.yaml", &one_line);
    assert!(shown.contains("a.yaml:4:50051: error[unknown-field]: spec.z") && shown.len() < 4000, "{shown}");
}
