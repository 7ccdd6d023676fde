//! The manifest reader against the real kubectl.

use gatewright_manifest::{Input, to_yaml};
use gatewright_testkit::{Finished, Program, in_parallel, tool};
use serde_json::Value;

use super::forms::{utf16, values};

const HEAD: &str = "apiVersion: example.com/v1\nkind: Sample\nmetadata: {name: a}\n";
const JSON: &str = r#""apiVersion": "example.com/v1", "kind": "Sample", "metadata": {"name": "a"}"#;

const READABLE: [&str; 12] = [
    "d: [y, Y, yes, Yes, YES, yEs, n, N, no, NO, on, On, ON, oN, off, OFF, true, True, tRUE, ~, null, Null, NULL, nULL]",
    "d: [0, -0, +1, 010, 08, 0o17, 0x1F, -0x1f, 0b11, 1_000, 1__0, _1, 0x, 1:30, 9223372036854775807, 0.0]",
    "d: [1.10, 1.0, 1., .5, +.5, 1e3, 1E+3, 1.5e-3, 1e, e3, 1.2.3, 1e999, inf, -inf, +nan, Infinity, ., 1_0.5, ._5, 0x1p3]",
    "d: [2026-01-02, 2026-01-02T03:04:05Z, 2026-1-2 3:04:05, 12:30:45, =, <<, a#b, a:b, -a]",
    "d: {on: 1, No: 2, 1: 3, 1.50: 4, 010: 5, '<<': 6, 2026-01-02: 7, 'y': 8}",
    "d:\n- !!str 1\n- !!str\n- !!int '2'\n- !!float 3\n- !!bool 'yes'\n- !!null ''\n- !own 4\n- !!binary aGk=\n- !!set {a}",
    "a: &a {p: 1, q: 1}\nb: &b {q: 2, r: 2}\nd: {p: 0, <<: [*a, *b], r: 3}\ne: {<<: *a, <<: *b}\nf: &a 5\ng: *a",
    "d: {k: 1, k: 2}\ne: 1\ne: {}\nf:\ng: {h, i: }\n? j\n: 2",
    "a: |\n  one\n\n   two\nb: >-\n  folded\n  text\n\n  more\nc: |+\n  kept\n\nd: plain\n  continued\ne: |2\n    indented",
    "a: \"\\e\\x41\\u00e9\\U0001F600\\_\\N\\t \\\n  joined\"\nb: 'it''s\n\n  two'\nc: é😀 # comment\nd:\t[1,\t2]",
    "d: [\na,\nb,\n]\ne: \"one\ntwo\"\n...\n",
    "d:\n- - 1\n  -\n- a: 1\n  b:\n  - 2\n-   [c: 3]",
];

/// A body, then kubectl's reason and ours. The fault is on the body's last line.
const REFUSED: [(&str, &str, &str); 12] = [
    ("d: .inf", "unsupported value: +Inf", ".inf is not a number that JSON has"),
    ("d: .NaN", "unsupported value: NaN", ".NaN is not a number that JSON has"),
    ("d: {~: 1}", "unsupported map key", "a key is empty or null"),
    ("d: {{ a }}", "invalid map key", "a list or a mapping is used as a key"),
    ("d: *absent", "unknown anchor 'absent'", "unknown anchor"),
    ("d: &d [*d]", "anchor 'd' value contains itself", "an alias is inside the anchor"),
    ("d: {<<: 1}", "map merge requires map", "`<<` takes a mapping"),
    ("d: !!int a", "cannot decode !!str `a` as a !!int", "does not fit its tag !!int"),
    ("d:\n\t- 1", "character that cannot start any token", "tabs disallowed"),
    ("d: a: b", "mapping values are not allowed", "mapping values are not allowed"),
    ("d: \"\u{7}\"", "control characters are not allowed", "the control character U+0007"),
    ("d: 1\n--- {e: 2}", "invalid Yaml document separator", "only a comment may follow `---`"),
];

fn through_kubectl(content: &[u8]) -> Finished {
    Program::new(tool("kubectl"))
        .args(["patch", "--local", "--type=merge", "--patch={}", "--output=json", "--filename=-"])
        .stdin(content)
        .run()
}

#[test]
fn awkward_files_read_as_they_do_in_kubectl() {
    let stream = READABLE.map(|body| format!("{HEAD}{body}")).join("\n--- # next\n");
    let contents = [
        format!("---\n# nothing\n---\n{stream}").into(),
        format!("\u{feff}{}", stream.replace('\n', "\r\n")).into(),
        utf16(&stream),
        [HEAD.as_bytes(), b"d: Gr\xf6\xdfe"].concat(),
        format!("{{{JSON},\n\t\"d\":[1.0,1e2,\"\\/\\ud83d\\ude00\",\"yes\"],\"<<\":{{}}}}{{{JSON}}}").into(),
        format!("{{{JSON}}}\n---\n{HEAD}").into(),
        "{apiVersion: example.com/v1, kind: SampleList, items: [{metadata: {name: a}}]}".into(),
        format!("{{apiVersion: v1, kind: List, items: [{{{JSON}}}, {{{JSON}}}]}}").into(),
        values(&stream).iter().map(to_yaml).collect::<Vec<_>>().join("---\n").into(),
    ];
    in_parallel(&contents, |content: &Vec<u8>| {
        let (ours, printed) = (values(content), through_kubectl(content).ok());
        let theirs: Vec<Value> =
            serde_json::Deserializer::from_str(&printed).into_iter().map(Result::unwrap).collect();
        assert_eq!(ours.len(), theirs.len());
        for (ours, theirs) in ours.iter().zip(&theirs) {
            assert_eq!(ours.to_string(), theirs.to_string());
        }
    });
}

#[test]
fn what_kubectl_refuses_is_refused() {
    in_parallel(&REFUSED, |(body, their_reason, our_reason)| {
        let text = format!("{HEAD}{body}");
        let theirs = through_kubectl(text.as_bytes()).failed();
        assert!(theirs.contains(their_reason), "{body}: {theirs}");
        let ours = Input::new("test", &text).manifests().unwrap_err().to_string();
        let place = format!("test:{}:", text.lines().count());
        assert!(ours.starts_with(&place) && ours.contains(our_reason), "{body}: {ours}");
    });
}
