//! The commands that work on files: `check`, `migrate` and `explain`.

mod against;
mod check;
mod dry_run;
mod forms;
mod migrate;
mod outputs;
mod reader;
mod reference;

use std::fs;

use gatewright_testkit::{Program, fixture, gatewright};
use serde_json::Value;

fn manifest(name: &str) -> String {
    fs::read_to_string(fixture("manifests").join(name)).unwrap()
}

/// What `check` or `audit` said in JSON.
pub struct Verdict {
    pub code: i32,
    pub findings: Vec<Value>,
}

impl Verdict {
    #[track_caller]
    pub fn of(program: Program) -> Self {
        let finished = program.args(["--output", "json"]).run();
        let report: Value = serde_json::from_str(&finished.stdout).unwrap_or_else(|_| panic!("{finished:?}"));
        Self { code: finished.code.unwrap(), findings: report["findings"].as_array().unwrap().clone() }
    }

    /// These fields of each finding, joined by spaces.
    pub fn columns(&self, fields: &[&str]) -> Vec<String> {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let row =
            |finding: &Value| fields.iter().map(|field| text(&finding[field])).collect::<Vec<_>>().join(" ");
        self.findings.iter().map(|finding| row(finding).trim_end().to_owned()).collect()
    }

    /// The code and path of each error.
    pub fn errors(&self) -> Vec<String> {
        let rows = self.columns(&["severity", "code", "path"]);
        rows.iter().filter_map(|row| row.strip_prefix("error ")).map(String::from).collect()
    }
}

#[track_caller]
fn check(content: impl Into<Vec<u8>>) -> Verdict {
    Verdict::of(gatewright(&["check", "-"]).stdin(content))
}

/// An object of the new group with this spec, in flow style.
pub fn nodewright(name: &str, spec: &str) -> String {
    format!(
        "apiVersion: nodewright.nvidia.com/v1alpha1\nkind: NodeWright\nmetadata: {{name: {name}}}\nspec: {spec}\n"
    )
}
