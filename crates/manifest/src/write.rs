//! YAML that kubectl reads back as the value it was written from.

use std::fmt::Write;

use serde_json::Value;

use crate::read::resolve;

/// Block style, with quotes around any text that YAML 1.1 would take for something else.
pub fn to_yaml(value: &Value) -> String {
    let mut yaml = String::new();
    write_node(&mut yaml, value, 0);
    yaml
}

/// Continues the current line, which is already indented by `indent`, and ends the last one.
fn write_node(yaml: &mut String, value: &Value, indent: usize) {
    let margin = |yaml: &mut String, width: usize| yaml.extend(std::iter::repeat_n(' ', width));
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            for (position, (key, field)) in fields.iter().enumerate() {
                margin(yaml, if position == 0 { 0 } else { indent });
                write_text(yaml, key);
                let below = match field {
                    Value::Object(inner) if !inner.is_empty() => Some(indent + 2),
                    Value::Array(inner) if !inner.is_empty() => Some(indent),
                    _ => None,
                };
                yaml.push_str(if below.is_some() { ":\n" } else { ": " });
                margin(yaml, below.unwrap_or_default());
                write_node(yaml, field, below.unwrap_or(indent + 2));
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (position, item) in items.iter().enumerate() {
                margin(yaml, if position == 0 { 0 } else { indent });
                yaml.push_str("- ");
                write_node(yaml, item, indent + 2);
            }
        }
        Value::String(text) if indent > 0 && fits_block(text) => {
            yaml.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
            for line in text.lines() {
                margin(yaml, if line.is_empty() { 0 } else { indent });
                yaml.push_str(line);
                yaml.push('\n');
            }
        }
        Value::String(text) => {
            write_text(yaml, text);
            yaml.push('\n');
        }
        other => {
            yaml.push_str(&other.to_string());
            yaml.push('\n');
        }
    }
}

fn fits_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\n'])
        && !text.ends_with("\n\n")
        && !text.lines().any(|line| line.ends_with(' '))
        && text.chars().all(|character| character == '\n' || !needs_escape(character))
}

fn needs_escape(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn write_text(yaml: &mut String, text: &str) {
    let is_plain = text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '/')
        && !text.ends_with(':')
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./:@=".contains(&byte))
        && matches!(resolve(text), Some(Value::String(_)));
    if is_plain {
        return yaml.push_str(text);
    }
    yaml.push('"');
    for character in text.chars() {
        match character {
            '"' | '\\' | '\n' | '\t' => yaml.extend(character.escape_default()),
            _ if needs_escape(character) => _ = write!(yaml, "\\u{:04x}", u32::from(character)),
            _ => yaml.push(character),
        }
    }
    yaml.push('"');
}
