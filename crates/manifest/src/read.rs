//! From text to objects, by the steps that kubectl takes: cut the stream into documents, read each
//! as JSON or YAML 1.1, and flatten lists.

mod scalar;
#[cfg(test)]
mod tests;
mod tree;

use std::ops::Range;

use gatewright_k8s::printable;
use serde::de::IgnoredAny;
use serde_json::Value;

pub(crate) use self::scalar::resolve;
use self::tree::Reader;
use crate::{Input, Manifest};

const SEPARATOR: &str = "---";

/// A document that cannot be read. It prints as `file:line:column: reason`.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}:{line}:{column}: {reason}", printable(.file))]
pub struct Unreadable {
    file: String,
    line: usize,
    column: usize,
    pub(crate) offset: usize,
    pub(crate) reason: String,
    /// The document is well formed, but past one of the reader's limits.
    pub(crate) over_limit: bool,
    /// The bytes of the whole document.
    pub(crate) document: Range<usize>,
}

/// Why reading stopped, and at which byte.
struct Fault {
    offset: usize,
    reason: String,
    over_limit: bool,
}

impl Fault {
    fn syntax(offset: usize, reason: impl Into<String>) -> Self {
        Self { offset, reason: reason.into(), over_limit: false }
    }

    fn limit(offset: usize, reason: impl Into<String>) -> Self {
        Self { over_limit: true, ..Self::syntax(offset, reason) }
    }
}

/// Each document as it was written, before lists are flattened.
pub(crate) fn documents(input: &Input) -> impl Iterator<Item = Result<Manifest, Unreadable>> {
    let text = input.text();
    let mut reader = Reader::new(text);
    let json = json_documents(text);
    let yaml = yaml_documents(text, json.last().map_or(0, |last| last.end));
    let ranges = json.into_iter().map(|range| (range, true)).chain(yaml.map(|range| (range, false)));
    ranges.map(move |(document, is_json)| {
        let checked = if is_json { Ok(()) } else { check_yaml(text, &document) };
        checked.and_then(|()| reader.document(document.clone())).map_err(
            |Fault { offset, reason, over_limit }| {
                let (line, column) = input.position(offset);
                let (file, reason) = (input.name().to_owned(), printable(&reason));
                Unreadable { file, line, column, offset, reason, over_limit, document }
            },
        )
    })
}

/// The JSON objects that open the text. Whatever follows them is YAML.
fn json_documents(text: &str) -> Vec<Range<usize>> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let mut ranges = Vec::new();
    loop {
        let rest = text[stream.byte_offset()..].trim_ascii_start();
        if !rest.starts_with('{') || !matches!(stream.next(), Some(Ok(_))) {
            return ranges;
        }
        ranges.push(text.len() - rest.len()..stream.byte_offset());
    }
}

/// kubectl cuts at every line that starts with `---`, before any YAML parser sees the text.
fn yaml_documents(text: &str, from: usize) -> impl Iterator<Item = Range<usize>> {
    let cuts = text[from..].match_indices("\n---").map(move |(offset, _)| from + offset + 1);
    cuts.chain([text.len()]).scan(from, |start, end| Some(std::mem::replace(start, end)..end))
}

/// What kubectl refuses although the YAML parser would take it.
fn check_yaml(text: &str, range: &Range<usize>) -> Result<(), Fault> {
    let document = &text[range.clone()];
    let after_separator = document.strip_prefix(SEPARATOR).and_then(|rest| rest.lines().next());
    if after_separator.map(str::trim).is_some_and(|rest| !rest.is_empty() && !rest.starts_with('#')) {
        return Err(Fault::syntax(range.start, "only a comment may follow `---` on its line"));
    }
    if let Some(offset) = document.find("\r---") {
        let reason = "lines end in a bare CR, so kubectl sees only the first document; use LF or CRLF";
        return Err(Fault::syntax(range.start + offset, reason));
    }
    let forbidden =
        |character: char| character.is_control() && !matches!(character, '\t' | '\n' | '\r' | '\u{85}');
    match document.char_indices().find(|(_, character)| forbidden(*character)) {
        Some((offset, character)) => {
            let reason = format!("the control character U+{:04X} is not allowed", u32::from(character));
            Err(Fault::syntax(range.start + offset, reason))
        }
        None => Ok(()),
    }
}

/// The objects in a document. Anything with `items` is a list to kubectl, and the items of a typed list may
/// leave out their own type.
pub(crate) fn objects(document: Result<Manifest, Unreadable>) -> Vec<Result<Manifest, Unreadable>> {
    let Ok(mut document) = document else { return vec![document] };
    let Some(Value::Array(items)) = document.value.get_mut("items") else {
        return if document.value.is_null() { Vec::new() } else { vec![Ok(document)] };
    };
    let items = std::mem::take(items);
    let field = document.place.fields.iter_mut().find(|field| field.name == "items");
    let places = field.map(|field| std::mem::take(&mut field.value.items)).unwrap_or_default();
    let item_kind = document.kind_name().strip_suffix("List").unwrap_or(document.kind_name());
    let mut objects = Vec::new();
    for (mut value, place) in items.into_iter().zip(places) {
        if let Some(fields) = value.as_object_mut()
            && !fields.contains_key("kind")
            && !fields.contains_key("apiVersion")
        {
            fields.insert("kind".into(), item_kind.into());
            fields.insert("apiVersion".into(), document.api_version().into());
        }
        objects.push(Ok(Manifest { value, place }));
    }
    objects
}
