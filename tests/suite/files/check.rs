use std::fmt::Write as _;
use std::fs;
use std::io::Write;

use gatewright_policy::codes;
use gatewright_testkit::{Program, eventually, gatewright, scratch};

use super::{Verdict, check, manifest, nodewright};

const BUDGET: &str = "{interruptionBudget: {count: 1}}";

#[test]
fn each_finding_is_on_the_line_that_the_fixture_marks() {
    for (name, code) in [("admitted.yaml", 0), ("denied.yaml", 1)] {
        let text = manifest(name);
        let marks = text.lines().zip(1..).filter_map(|(line, number)| {
            let (_, mark) = line.split_once(" # ")?;
            (mark.starts_with("error ") || mark.starts_with("warning ")).then(|| format!("{number} {mark}"))
        });
        let verdict = check(text.as_str());
        assert_eq!(verdict.columns(&["line", "severity", "code", "path"]), marks.collect::<Vec<_>>());
        assert_eq!(verdict.code, code);
    }
}

#[test]
fn remedies_name_the_fix() {
    let remedies = check(manifest("denied.yaml")).columns(&["name", "remedy"]);
    for (name, advice) in [
        ("misspelt-selector", "Did you mean \"nodeSelectors\"?"),
        ("misplaced-labels", "under `nodeSelectors`"),
        ("unquoted-version", "Quote it: \"1.10\"."),
        ("quoted-number", "Remove the quotes."),
        ("sequencing", "Did you mean \"node\"?"),
        ("new-field-on-skyhook", "Only a NodeWright has it."),
    ] {
        assert!(
            remedies.iter().any(|row| row.starts_with(name) && row.contains(advice)),
            "{name}: {remedies:#?}"
        );
    }
}

#[test]
fn a_folder_is_searched_for_policies_and_other_kinds_are_skipped() {
    let folder = scratch();
    let write = |name: &str, text: &str| {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    };
    let policy = |group: &str| {
        format!(
            "{{apiVersion: {group}.nvidia.com/v1alpha1, kind: DeploymentPolicy, metadata: {{name: racks}}, \
             spec: {{default: {{budget: {{count: 1}}, strategy: {{fixed: {{}}}}}}}}}}"
        )
    };
    write("a.yaml", &nodewright("tuning", "{deploymentPolicy: racks}"));
    write("values.yml", "replicas: 3\n---\napiVersion: v1\nkind: Pod\nspec: {nodeSelectr: 1}\n");
    write("notes.txt", "{ not YAML");
    write(".git/hidden.yaml", "{ not YAML");
    let run = || gatewright(&["check", ".", "a.yaml"]).current_dir(folder.path());

    write("z/policy.YML", &policy("skyhook"));
    let verdict = Verdict::of(run());
    assert_eq!(verdict.columns(&["file", "severity", "code"])[0], "a.yaml warning policy-not-found");
    assert_eq!(verdict.code, 0);

    write("z/policy.YML", &policy("nodewright"));
    assert_eq!(
        run().run().ok(),
        "Checked 2 objects in 3 files and skipped 2 of other kinds: 0 errors, 0 warnings.\n"
    );
}

#[test]
fn a_helm_template_is_recognised_and_a_script_with_braces_is_not_one() {
    for spec in [
        "\n  {{- toYaml .Values.spec | nindent 2 }}",
        "{priority: {{ .Values.priority }}}",
        "{packages: {tune: {image: a, version: '{{ .Chart.Version }}'}}}",
    ] {
        assert_eq!(check(nodewright("tuning", spec)).errors(), ["helm-template"], "{spec}");
    }
    assert_eq!(check(nodewright("'{{ .Release.Name }}'", BUDGET)).errors(), ["helm-template"]);
    let other_kind = check("{{- if .Values.on }}\nkind: Service\n{{- end }}\n");
    assert_eq!((other_kind.code, other_kind.columns(&["code"])), (0, vec!["helm-template".to_owned()]));

    let broken = manifest("admitted.yaml").replace("  runtimeRequired", "\truntimeRequired");
    assert_eq!(check(broken).errors(), ["file-syntax"]);
    let old_line_ends = check(manifest("admitted.yaml").replace('\n', "\r")).columns(&["code", "message"]);
    assert!(old_line_ends[0].starts_with("file-syntax lines end in a bare CR"), "{old_line_ends:?}");
}

#[test]
fn objects_in_a_list_that_kubectl_refuses_are_not_skipped() {
    let items = "[{apiVersion: nodewright.nvidia.com/v1alpha1, kind: NodeWright, metadata: {name: a}}]";
    for text in [items.to_owned(), format!("kind: List\nitems:\n- {{kind: List, items: {items}}}")] {
        assert_eq!(check(text).errors(), ["unknown-kind"]);
    }
}

#[test]
fn what_kubectl_loses_silently_is_a_warning() {
    let repeated =
        check(nodewright("tuning", "\n  priority: 1\n  interruptionBudget: {count: 1}\n  priority: 2"));
    assert_eq!(
        repeated.columns(&["line", "code", "message"]),
        ["7 duplicate-key replaces the entry on line 5"]
    );
    let merged = check(nodewright(
        "tuning",
        "\n  priority: 1\n  <<: {priority: 2, serial: no}\n  serial: yes\n  interruptionBudget: {count: 1}",
    ));
    assert_eq!(merged.columns(&["line", "code", "path"]), ["6 duplicate-key spec.priority"]);
    let twice = check([nodewright("tuning", BUDGET), nodewright("tuning", BUDGET)].join("---\n"));
    assert_eq!(
        twice.columns(&["line", "severity", "code", "path"]),
        ["8 warning duplicate-object metadata.name"]
    );
    let latin1 = check([nodewright("tuning", BUDGET).as_bytes(), b"# Gr\xf6\xdfe\n"].concat());
    assert_eq!(latin1.columns(&["line", "column", "severity", "code"]), ["5 5 warning file-encoding"]);
    assert_eq!((repeated.code, latin1.code), (0, 0));
}

#[test]
fn input_past_a_limit_is_refused() {
    let mut bomb = "a0: &a0 [x, x]\n".to_owned();
    for level in 1..40 {
        writeln!(bomb, "a{level}: &a{level} [*a{0}, *a{0}, *a{0}]", level - 1).unwrap();
    }
    assert_eq!(check(bomb).errors(), ["file-limit"]);
    let tolerations = format!("{{additionalTolerations: [{{key: a, value: {}}}]}}", "x".repeat(4 << 20));
    assert_eq!(check(nodewright("tuning", &tolerations)).errors(), ["object-too-large"]);

    let folder = scratch();
    let huge = folder.path().join("huge.yaml");
    fs::File::create(&huge).unwrap().set_len(gatewright_manifest::MAX_BYTES as u64 + 1).unwrap();
    let finished = gatewright(&["check"]).arg(huge).run();
    assert_eq!(finished.code, Some(2));
    assert!(finished.stderr.contains("huge.yaml is larger than 64 MiB"), "{}", finished.stderr);
}

#[test]
fn what_cannot_run_exits_with_2_and_names_the_cause() {
    let folder = scratch();
    for (args, cause) in [
        (&["check", "absent.yaml"][..], "cannot read absent.yaml: No such file"),
        (&["check", "."], ". holds no .yaml"),
        (&["check", "-", "--against", "-"], "not both"),
        (&["check", "-", "--against", "cluster"], "kubeconfig"),
        (&["migrate", "-", "--write"], "standard input"),
        (&["plan", "-"], "no NodeWright or Skyhook"),
        (&["explain", "unknown-feild"], "Did you mean \"unknown-field\"?"),
    ] {
        let finished = gatewright(args).current_dir(folder.path()).run();
        assert_eq!((finished.code, finished.stdout.as_str()), (Some(2), ""), "{args:?}");
        assert!(finished.stderr.contains(cause), "{args:?}: {}", finished.stderr);
    }
}

#[test]
fn explain_knows_every_code() {
    let listing = gatewright(&["explain"]).run().ok();
    for rule in codes::all() {
        assert!(listing.lines().any(|line| line.trim() == rule.code), "{}", rule.code);
    }
    let rule = &codes::nodewright::IMAGE_INLINE_TAG;
    let explained = gatewright(&["explain", rule.code]).run().ok();
    assert!(explained.contains(rule.reason) && explained.contains(rule.remedy), "{explained}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_long_run_shows_progress_on_a_terminal_only() {
    let folder = scratch();
    let [shown, piped] = ["shown.yaml", "piped.yaml"].map(|name| folder.path().join(name));
    Program::new("mkfifo").args([&shown, &piped]).run().ok();
    // Both wait for their input. The one without a terminal has waited longer.
    let without_terminal = gatewright(&["check"]).arg(&piped).spawn();
    let mut piped = fs::File::options().write(true).open(piped).unwrap();
    let on_terminal = Program::new("script")
        .args(["-qefc", "stty cols 80 rows 24; \"$PROGRAM\" check shown.yaml", "/dev/null"])
        .env("PROGRAM", env!("CARGO_BIN_EXE_gatewright"))
        .env("TERM", "xterm")
        .current_dir(folder.path())
        .spawn();
    eventually("progress is drawn", || {
        on_terminal.log().contains("Reading") && on_terminal.log().contains("0/1")
    });

    fs::write(shown, nodewright("tuning", BUDGET)).unwrap();
    piped.write_all(nodewright("tuning", BUDGET).as_bytes()).unwrap();
    drop(piped);
    assert!(on_terminal.wait().success() && without_terminal.wait().success());
    assert_eq!(without_terminal.log(), "Checked 1 object in 1 file: 0 errors, 0 warnings.\n");
}
