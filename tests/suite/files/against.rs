//! Update rules, with the old objects taken from files.

use std::fs;

use gatewright_testkit::{Program, gatewright, scratch};

use super::{Verdict, manifest, nodewright};

fn with_old<T>(old: &str, new: &str, run: impl FnOnce(Program) -> T) -> T {
    let folder = scratch();
    fs::write(folder.path().join("old.yaml"), old).unwrap();
    run(gatewright(&["check", "-", "--against"]).arg(folder.path()).stdin(new))
}

fn errors(old: &str, new: &str) -> Vec<String> {
    with_old(old, new, Verdict::of).errors()
}

#[test]
fn update_rules_see_the_old_spec_and_status() {
    let at = |version: &str| {
        nodewright(
            "tuning",
            &format!(
                "{{packages: {{tune: {{image: tune, version: {version}, uninstall: {{enabled: true}}}}}}}}"
            ),
        )
    };
    assert_eq!(
        errors(&at("2.0.0"), &at("1.0.0")),
        ["downgrade-without-uninstall spec.packages.tune.version"]
    );
    assert_eq!(errors(&at("1.0.0"), &at("2.0.0")), [""; 0]);

    let (emptied, installed) =
        (nodewright("tuning", "{}"), "status: {nodeState: {gpu-01: {tune|1.0.0: {}}}}");
    assert_eq!(errors(&at("1.0.0"), &emptied), [""; 0]);
    assert_eq!(
        errors(&(at("1.0.0") + installed), &emptied),
        ["package-removed-while-installed spec.packages.tune"]
    );
}

#[test]
fn a_legacy_object_is_read_only_but_may_spell_out_its_defaults() {
    let old = manifest("legacy.yaml");
    let spelt_out = old
        .replace("    packages:", "    priority: 200\n    packages:")
        .replace("fixed: {}", "fixed: {initialBatch: 1}");
    assert_eq!(errors(&old, &spelt_out), [""; 0]);
    assert_eq!(errors(&old, &old.replace("1.0.0", "1.0.1")), ["legacy-read-only spec.packages.tune.version"]);
    let resumed = old.replace("        skyhook.nvidia.com/pause: \"true\"\n", "");
    assert_eq!(
        errors(&old, &resumed),
        ["legacy-read-only metadata.annotations[\"skyhook.nvidia.com/pause\"]"]
    );
}

#[test]
fn old_objects_that_cannot_be_read_stop_the_check() {
    let finished = with_old("spec: [", &nodewright("tuning", "{}"), Program::run);
    assert_eq!(finished.code, Some(2));
    assert!(
        finished.stderr.contains("cannot read the old objects") && finished.stderr.contains("old.yaml:1:"),
        "{finished:?}"
    );
}
