//! Verdicts recorded from upstream's webhook, and cases where we differ from it on purpose.

use serde_json::Value;

use super::{envelope, hook_for, send};

#[test]
fn every_recorded_case_gets_its_answer() {
    let files = [
        include_str!("../../fixtures/admission/parity.jsonl"),
        include_str!("../../fixtures/admission/beyond.jsonl"),
    ];
    let cases: Vec<Value> =
        files.iter().flat_map(|file| file.lines()).map(|line| line.parse().unwrap()).collect();
    assert_eq!(cases.len(), 638);
    let wrong = cases.iter().filter_map(|case| {
        let review = envelope(case["operation"].as_str().unwrap(), &case["object"], &case["oldObject"]);
        let response = send(hook_for(&case["object"], case["hook"] == "validate"), &review);
        let agrees = response.0["allowed"] == case["allowed"]
            && (case["warns"] != true || !response.warnings().is_empty())
            && response.applied_to(&case["object"]) == *case.get("patched").unwrap_or(&case["object"]);
        (!agrees).then(|| format!("{}: {response:?}", case["name"]))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}
