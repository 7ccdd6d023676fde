//! The same objects, saved in other ordinary ways.

use gatewright_manifest::{Input, to_yaml};
use serde_json::{Value, json};

use super::{check, manifest};

pub fn values(content: impl AsRef<[u8]>) -> Vec<Value> {
    Input::new("test", content).manifests().unwrap().into_iter().map(|manifest| manifest.value).collect()
}

pub fn utf16(text: &str) -> Vec<u8> {
    "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
}

/// On one line, with unquoted keys where YAML allows them, in reverse order.
fn flow(value: &Value) -> String {
    let scalar = |text: &str| {
        let is_word = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte));
        if is_word { to_yaml(&text.into()).trim_end().to_owned() } else { Value::from(text).to_string() }
    };
    match value {
        Value::Object(fields) => {
            let fields: Vec<_> =
                fields.iter().rev().map(|(key, value)| format!("{}: {}", scalar(key), flow(value))).collect();
            format!("{{{}}}", fields.join(", "))
        }
        Value::Array(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Value::String(text) => scalar(text),
        other => other.to_string(),
    }
}

pub fn assert_same_findings(text: &str) {
    let findings = |content: Vec<u8>| {
        let verdict = check(content);
        let mut findings = verdict.columns(&["name", "severity", "code", "path", "message"]);
        findings.sort();
        (verdict.code, findings)
    };
    let objects = values(text);
    let joined = |write: fn(&Value) -> String, separator| {
        objects.iter().map(write).collect::<Vec<_>>().join(separator).into()
    };
    let expected = findings(text.into());
    for (form, content) in [
        ("Windows line endings", text.replace('\n', "\r\n").into()),
        ("a BOM", format!("\u{feff}{text}").into()),
        ("UTF-16", utf16(&text.replace('\n', "\r\n"))),
        ("a JSON stream", joined(|object| format!("{object:#}").replace("\n  ", "\n\t"), "\n")),
        ("a JSON List", json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string().into()),
        ("flow style", joined(flow, "\n---\n")),
        ("sorted keys", joined(to_yaml, "---\n")),
    ] {
        assert_eq!(findings(content), expected, "{form}");
    }
}

#[test]
fn every_form_gives_the_same_findings() {
    for name in ["admitted.yaml", "denied.yaml", "legacy.yaml"] {
        assert_same_findings(&manifest(name));
    }
}
