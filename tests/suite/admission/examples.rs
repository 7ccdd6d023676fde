//! The README's examples do what it says.

use gatewright_testkit::{Program, fixture, gatewright, repository, scratch};
use serde_json::Value;

use super::Response;

#[test]
fn the_readmes_curl_commands_show_two_refusals_and_an_injection() {
    let folder = scratch();
    std::os::unix::fs::symlink(repository().join("examples"), folder.path().join("examples")).unwrap();
    let server =
        gatewright(&["serve", "--standalone", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"]);
    let server =
        server.arg("--trust-bundle").arg(fixture("trust/root-a.pem")).current_dir(folder.path()).spawn();
    server.wait_ready();

    let readme = include_str!("../../../README.md");
    let run = |command: &str| {
        let command = command.replace("localhost:8443", &server.address().to_string());
        let answer = Program::new("sh").args(["-c", &command]).current_dir(folder.path()).run().ok();
        Response(answer.parse::<Value>().unwrap()["response"].take())
    };
    let answers: Vec<Response> = readme.lines().filter(|line| line.starts_with("curl ")).map(run).collect();
    let [edit, nodewright, pod] = &answers[..] else { panic!("the README has three curl commands") };
    edit.assert(&["legacy-read-only spec.packages.sysctl.version"], &["legacy-deprecated"]);
    assert!(readme.contains(&format!("```text\n{}\n```", nodewright.message())));
    let review: Value = include_str!("../../../examples/llm-pod.json").parse().unwrap();
    assert_eq!(
        pod.applied_to(&review["request"]["object"])["spec"]["initContainers"].as_array().unwrap().len(),
        1
    );
}
