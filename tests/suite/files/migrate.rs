use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use gatewright_testkit::{Finished, Program, gatewright, scratch};

use super::forms::utf16;
use super::{check, manifest};

fn migrated(legacy: &str) -> String {
    [
        ("\"skyhook.nvidia.com/v1alpha1\"", "\"nodewright.nvidia.com/v1alpha1\""),
        ("'Skyhook'", "'NodeWright'"),
        ("skyhook.nvidia.com/pause", "nodewright.nvidia.com/pause"),
        ("skyhook.nvidia.com/disable", "nodewright.nvidia.com/disable"),
        ("apiVersion: skyhook", "apiVersion: nodewright"),
    ]
    .into_iter()
    .fold(legacy.to_owned(), |text, (old, new)| text.replace(old, new))
}

fn migrate(text: impl Into<Vec<u8>>) -> Finished {
    gatewright(&["migrate", "-"]).stdin(text).run()
}

/// The line and code of each place for a person.
fn places(finished: &Finished) -> Vec<String> {
    let place = |line: &str| {
        let (number, rest) = line.strip_prefix("<stdin>:")?.split_once(':')?;
        Some(format!("{number} {}", rest.split_once('[')?.1.split_once(']')?.0))
    };
    finished.stderr.lines().filter_map(place).collect()
}

#[test]
fn only_the_type_and_the_switches_change_and_the_result_passes_check() {
    let legacy = manifest("legacy.yaml");
    let finished = migrate(legacy.as_str());
    assert_eq!((finished.code, finished.stderr.as_str()), (Some(0), ""));
    assert_eq!(finished.stdout, migrated(&legacy));
    assert_eq!(check(finished.stdout).columns(&["code"]), [""; 0]);
}

#[test]
fn writing_keeps_the_encoding_the_mode_and_a_link_and_a_second_run_changes_nothing() {
    let encodings: [fn(&str) -> Vec<u8>; 4] = [
        |text| text.trim_end().into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        utf16,
    ];
    let (folder, legacy) = (scratch(), manifest("legacy.yaml"));
    let (file, link) = (folder.path().join("file"), folder.path().join("link.yaml"));
    symlink(&file, &link).unwrap();
    for encode in encodings {
        fs::write(&file, encode(&legacy)).unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
        let write = || {
            assert_eq!(gatewright(&["migrate", "--write"]).arg(folder.path()).run().ok(), "");
            assert_eq!(fs::read(&file).unwrap(), encode(&migrated(&legacy)));
            fs::metadata(&file).unwrap()
        };
        let (before, first, second) = (fs::metadata(&file).unwrap(), write(), write());
        assert_ne!(first.ino(), before.ino(), "the file is replaced, never written in place");
        assert_eq!((second.ino(), second.mode() & 0o777), (first.ino(), 0o640));
        assert!(link.is_symlink());
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }
}

#[test]
fn git_applies_the_diff() {
    let (folder, legacy) = (scratch(), manifest("legacy.yaml"));
    let files = [
        ("plain.yaml", legacy.clone()),
        ("with space.yaml", format!("\u{feff}{}", legacy.replace('\n', "\r\n"))),
        (
            "short.yaml",
            "metadata: {name: a}\napiVersion: skyhook.nvidia.com/v1alpha1\nkind: 'Skyhook'".to_owned(),
        ),
    ];
    for (name, text) in &files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let diff = || gatewright(&["migrate", "--diff", "."]).current_dir(folder.path()).run().ok();
    Program::new("git").arg("apply").current_dir(folder.path()).stdin(diff()).run().ok();
    for (name, text) in &files {
        assert_eq!(fs::read_to_string(folder.path().join(name)).unwrap(), migrated(text), "{name}");
    }
    assert_eq!(diff(), "");
    let stream = gatewright(&["migrate"]).arg(folder.path()).run().ok();
    assert_eq!(super::forms::values(stream).len(), 7);
}

#[test]
fn lists_json_and_anchors_are_rewritten() {
    for legacy in [
        r#"{"apiVersion":"skyhook.nvidia.com\/v1alpha1","kind":"Skyhook","metadata":{"name":"a"}}"#,
        "apiVersion: skyhook.nvidia.com/v1alpha1\nkind: SkyhookList\nitems:\n- metadata: {name: a, annotations: {skyhook.nvidia.com/pause: 'true'}}\n",
        "kind: List\nitems:\n- &a {apiVersion: skyhook.nvidia.com/v1alpha1, kind: Skyhook, metadata: {name: a}}\n- {<<: *a, metadata: {name: b}}\n",
    ] {
        let expected = legacy.replace("skyhook.", "nodewright.").replace("Skyhook", "NodeWright");
        assert_eq!(migrate(legacy).ok(), expected);
    }
}

#[test]
fn what_needs_a_person_is_listed_and_left() {
    let text = "\
apiVersion: skyhook.nvidia.com/v1alpha1
kind: 'Skyhook'
metadata: {name: a, finalizers: [skyhook.nvidia.com/skyhook]}
spec:
  nodeSelectors: {matchLabels: {skyhook.nvidia.com/status_base: complete, skyhook.nvidia.com/pool: a}}
  additionalTolerations: [{key: skyhook.nvidia.com, operator: Exists}]
  packages:
    tune:
      version: 1.0.0
      image: registry.example.com/tune:1.0.0
      configMap:
        run.sh: |
          true
          kubectl taint node x skyhook.nvidia.com=runtime-required:NoSchedule
---
kind: ClusterRole
rules:
- apiGroups: [skyhook.nvidia.com]
  resources: [skyhooks/status]
---
patches:
- target: {kind: Skyhook}
data: {resource.customizations.health.skyhook.nvidia.com_Skyhook: x}
";
    let finished = migrate(text);
    let expected = [
        "3 migrate-finalizer",
        "5 migrate-operator-label",
        "6 migrate-taint",
        "10 image-inline-tag",
        "14 migrate-taint",
        "18 migrate-reference",
        "19 migrate-reference",
        "22 migrate-reference",
        "23 migrate-reference",
    ];
    assert_eq!(places(&finished), expected);
    assert_eq!(finished.ok(), migrated(text));
}

#[test]
fn a_switch_is_not_moved_onto_another_or_on_an_object_that_already_ignores_it() {
    let both = manifest("legacy.yaml")
        .replace("skyhook.nvidia.com/owner: Zoë", "nodewright.nvidia.com/pause: 'false'");
    let once = migrate(both);
    assert_eq!(places(&once), ["8 migrate-annotation"]);
    let ignored = once.stdout.replace("        nodewright.nvidia.com/pause: 'false'\n", "");
    assert!(ignored.contains("skyhook.nvidia.com/pause"));
    assert_eq!(migrate(ignored.as_str()).ok(), ignored);
}

#[test]
fn a_file_that_cannot_be_rewritten_safely_is_left_as_it_is() {
    let legacy = manifest("legacy.yaml");
    let shared = legacy.replace("'Skyhook'", "&kind Skyhook").replace("value: Skyhook", "value: *kind");
    let (folder, name) = (scratch(), "a.yaml");
    for (content, code) in [
        (shared.into_bytes(), "migrate-by-hand"),
        (legacy.replace("1.0.0", "{{ .Values.version }}").into(), "migrate-by-hand"),
        ([legacy.as_bytes(), b"# Gr\xf6\xdfe"].concat(), "migrate-by-hand"),
        (format!("{legacy}---\na: [").into(), "file-syntax"),
    ] {
        fs::write(folder.path().join(name), &content).unwrap();
        let finished = gatewright(&["migrate", "--write", name]).current_dir(folder.path()).run();
        assert!(
            finished.code == Some(1) && finished.stderr.contains(&format!("error[{code}]")),
            "{finished:?}"
        );
        assert_eq!(fs::read(folder.path().join(name)).unwrap(), content);
    }
    fs::write(folder.path().join(name), &legacy).unwrap();
    let finished = gatewright(&["migrate", "--write", name, "absent.yaml"]).current_dir(folder.path()).run();
    assert_eq!((finished.code, fs::read_to_string(folder.path().join(name)).unwrap()), (Some(2), legacy));
    assert!(finished.stderr.contains("cannot read absent.yaml: No such file"), "{}", finished.stderr);
}
