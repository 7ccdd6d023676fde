//! The program's command line. What needs a cluster is in the root package's suite, which runs this binary.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::process::Command;

/// The exit code and standard error of a run that has no cluster to go to.
fn run(args: &[&str], env: &[(&str, &str)]) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_gatewright-reconciler"));
    let output = command
        .env_clear()
        .env("KUBECONFIG", "/dev/null")
        .envs(env.iter().copied())
        .args(args)
        .output()
        .unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn a_bad_assignment_is_quoted_before_any_cluster_is_needed() {
    for (assignment, cause) in [
        ("foo", "KEY=VALUE"),
        ("=bar", "KEY=VALUE"),
        ("foo=", "KEY=VALUE"),
        ("gpu-operator-ns=a", "unknown key"),
    ] {
        let (code, error) = run(&["--set", assignment, "--set", "gpu-operator-namespace=a"], &[]);
        assert_eq!(code, 1);
        assert!(error.contains(assignment) && error.contains(cause), "{error}");
    }
}

#[test]
fn a_bad_cleanup_delay_is_refused_from_the_flag_and_from_the_environment() {
    let (code, error) = run(&["--legacy-cleanup-delay", "-1h"], &[]);
    assert!(code == 2 && error.contains("cannot be negative"), "{error}");
    let (code, error) = run(&[], &[("LEGACY_CLEANUP_DELAY", "1d")]);
    assert!(code == 2 && error.contains("'1d'"), "{error}");
}
