use std::fmt::Write;

use gatewright_k8s::Path;
use serde_json::{Value, json};

use crate::{Input, Unreadable, to_yaml};

fn values(text: impl AsRef<[u8]>) -> Vec<Value> {
    Input::new("test", text).manifests().unwrap().into_iter().map(|manifest| manifest.value).collect()
}

fn fault(text: &str) -> Unreadable {
    Input::new("test", text).manifests().unwrap_err()
}

#[test]
fn reads_documents_lists_and_json_streams() {
    let both = [json!({"a": 1}), json!({"b": 2})];
    assert_eq!(values("---\n# nothing\n--- # next\na: 1\n...\n---\nb: 2\n---\n"), both);
    assert_eq!(values("{\"a\": 1}\n\t{\n\t\"b\":2}"), both);
    assert_eq!(values("{\"a\": 1}\n---\nb: 2"), both);
    assert_eq!(
        values("apiVersion: v1\nkind: PodList\nitems:\n- a: 1\n- {kind: Node}"),
        [json!({"apiVersion": "v1", "kind": "Pod", "a": 1}), json!({"kind": "Node"})]
    );
}

#[test]
fn an_encoding_is_read_and_written_back() {
    let text = "a: é\r\n";
    let units = || "\u{feff}".encode_utf16().chain(text.encode_utf16());
    let encodings: [Vec<u8>; 4] = [
        text.into(),
        format!("\u{feff}{text}").into(),
        units().flat_map(u16::to_le_bytes).collect(),
        units().flat_map(u16::to_be_bytes).collect(),
    ];
    for bytes in encodings {
        assert_eq!(values(&bytes), [json!({"a": "é"})]);
        assert_eq!(Input::new("test", &bytes).bytes(), bytes);
    }
}

#[test]
fn places_count_characters_in_the_whole_file() {
    let input = Input::new(
        "test",
        format!("# {}\n---\nbase: &base {{é: [a, 'b']}}\nuse:\n  <<: *base\n", "é".repeat(999)),
    );
    let manifest = &input.manifests().unwrap()[0];
    let at = |path: Path| {
        let span = manifest.locate(&path);
        (input.position(span.start), &input.text()[span])
    };
    assert_eq!(at(Path::of("use").key("é").index(1)), ((3, 21), "'b'"));
    assert_eq!(at(Path::of("use.absent")), ((4, 1), "use"));
    assert_eq!(at(Path::root()), ((3, 1), "base"));
}

#[test]
fn a_broken_document_does_not_hide_the_next() {
    let input = Input::new("test", "a: 1\n---\nb: [\n---\nc: 3\n");
    assert_eq!(input.documents().map(|document| document.is_ok()).collect::<Vec<_>>(), [true, false, true]);
    assert_eq!(
        fault("a: 1\n--- b: 2\n").to_string(),
        "test:2:1: only a comment may follow `---` on its line"
    );
    assert!(fault("a: 1\n...\nb: 2\n").reason.contains("kubectl ignores"));
}

#[test]
fn alias_bombs_and_deep_nesting_are_refused() {
    let (mut wide, mut deep) = ("a0: &a0 [x]\n".to_owned(), "a0: &a0 x\n".to_owned());
    for level in 1..200 {
        let below = format!("*a{}, ", level - 1);
        writeln!(wide, "a{level}: &a{level} [{}]", below.repeat(9)).unwrap();
        writeln!(deep, "a{level}: &a{level} [{below}]").unwrap();
    }
    let long = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(1000));
    for (text, reason) in [
        (wide, "aliases expand"),
        (long, "aliases expand"),
        (deep, "nested more than"),
        ("[".repeat(100_000), "nested more than"),
        ("{\"a\":".repeat(100_000), "nested more than"),
    ] {
        let fault = fault(&text);
        assert!(fault.over_limit && fault.reason.contains(reason), "{fault}");
    }
    assert!(fault("a: &a [*a]").reason.contains("inside the anchor"));
}

#[test]
fn written_yaml_reads_back_unchanged() {
    let value = json!({
        "text": ["yes", "1.10", "010", "", "~", "a: b", "a:", "#", "é\u{7f}\u{2028}", "a\n", "a\n\n b", " a\n", "a\n\n", "---\n"],
        "on": {"nested": [[1, 2], {"a": {}, "b": [], "c": "x\ny"}], "<<": null, "1": 1.5},
    });
    assert_eq!(values(to_yaml(&value)), [value]);
}

#[test]
fn no_short_text_changes_when_it_is_written_as_yaml() {
    let pieces = [
        "", "0", "1", "8", "_", ".", "e", "x", "o", "b", "+", "-", ":", " ", "\n", "\t", "\r", "y", "N", "~",
        "<", "#", "\u{85}", "inf",
    ];
    let longer = |texts: Vec<String>| {
        texts.iter().flat_map(|text| pieces.map(|piece| format!("{text}{piece}"))).collect()
    };
    let texts: Vec<String> = longer(longer(longer(vec![String::new(), "0".into(), "-".into()])));
    let is_kept = |text: &&String| {
        let value = json!({"data": {*text: text}, "list": [text]});
        Input::new("test", to_yaml(&value)).manifests().is_ok_and(|read| read[0].value == value)
    };
    assert_eq!(texts.iter().filter(|text| !is_kept(text)).take(40).collect::<Vec<_>>(), [""; 0]);
}
