//! `gatewright install-trust`, which must behave as NVCA's installer does.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use gatewright_testkit::{Finished, gatewright, scratch};
use tempfile::TempDir;

use super::{PIN_A, PIN_B, ROOT_A};

const OUTPUT: &str = "merged/certs/all.crt";

/// A folder that holds root A, without its final line feed.
fn folder() -> TempDir {
    let folder = scratch();
    fs::write(folder.path().join("trust.pem"), ROOT_A.trim_end()).unwrap();
    folder
}

/// Later flags override earlier ones.
fn install(folder: &TempDir, more: &[&str]) -> Finished {
    let usual = ["--system-bundle", "system.crt", "--trust-bundle", "trust.pem", "--output-bundle", OUTPUT];
    let words = [&["install-trust"][..], &usual, &["--expected-fingerprint", PIN_A], more].concat();
    gatewright(&words).current_dir(folder.path()).run()
}

fn output(folder: &TempDir) -> String {
    fs::read_to_string(folder.path().join(OUTPUT)).unwrap()
}

#[test]
fn the_system_roots_come_first_and_a_second_run_is_safe() {
    let folder = folder();
    for (system, prefix) in
        [(None, ""), (Some(""), "\n"), (Some("roots"), "roots\n\n"), (Some("roots\n"), "roots\n\n")]
    {
        if let Some(system) = system {
            fs::write(folder.path().join("system.crt"), system).unwrap();
        }
        let finished = install(&folder, &[]);
        assert_eq!((finished.code, &*finished.stdout, &*finished.stderr), (Some(0), "", ""));
        assert_eq!(output(&folder), format!("{prefix}{ROOT_A}"));
    }
    assert_eq!(fs::metadata(folder.path().join(OUTPUT)).unwrap().permissions().mode() & 0o777, 0o644);
    assert_eq!(fs::read_dir(folder.path().join("merged/certs")).unwrap().count(), 1);
}

#[test]
fn flags_follow_gos_rules() {
    let folder = folder();
    fs::write(folder.path().join("system.crt"), "roots").unwrap();
    let shouted = format!("-expected-fingerprint= {} ", PIN_A.to_uppercase());
    install(&folder, &["-system-bundle", "", &shouted, "positional", "--unknown"]).ok();
    assert_eq!(output(&folder), ROOT_A);
}

#[test]
fn bad_usage_exits_2() {
    let folder = folder();
    for more in [&["--unknown"][..], &["-h"], &["--help"], &["--trust-bundle"], &["--expected-fingerprint= "]]
    {
        let finished = install(&folder, more);
        assert_eq!(finished.code, Some(2), "{more:?}");
        assert!(finished.stderr.contains("Usage: gatewright install-trust"), "{}", finished.stderr);
    }
    for words in [
        &["install-trust"][..],
        &["install-trust", "-h"],
        &["install-trust", "x", "--expected-fingerprint", PIN_A],
    ] {
        assert_eq!(gatewright(words).run().code, Some(2), "{words:?}");
    }
}

#[test]
fn a_failure_exits_1_and_keeps_earlier_output() {
    let folder = folder();
    install(&folder, &[]).ok();
    fs::write(folder.path().join("bad.pem"), format!("# comment\n{ROOT_A}")).unwrap();
    let mismatch = format!("pins \"{PIN_B}\", but the mounted bundle is {PIN_A}");
    for (more, cause) in [
        (["--expected-fingerprint", PIN_B], &*mismatch),
        (["--expected-fingerprint", &PIN_A[7..]], "fingerprint mismatch"),
        (["--trust-bundle", "absent.pem"], "cannot read absent.pem"),
        (["--trust-bundle", "bad.pem"], "line 1 is text outside a certificate"),
        (["--trust-bundle", " "], "--trust-bundle is blank"),
        (["--output-bundle", ""], "--output-bundle is blank"),
        (["--system-bundle", "merged"], "cannot read the system bundle merged"),
        (["--output-bundle", "trust.pem/all.crt"], "cannot write trust.pem/all.crt"),
    ] {
        let Finished { code, stderr, .. } = install(&folder, &more);
        assert_eq!((code, stderr.lines().count()), (Some(1), 1), "{more:?}");
        assert!(stderr.starts_with("install trust bundle: ") && stderr.contains(cause), "{stderr}");
        assert_eq!(output(&folder), ROOT_A);
    }
}
