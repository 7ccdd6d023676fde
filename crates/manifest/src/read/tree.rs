//! Builds one document's value, and the position of each part, from the YAML parser's events.
//!
//! We do this ourselves because the value must be the one that kubectl sends, and serde-saphyr differs from
//! kubectl's Go reader: it takes `yEs` as a boolean, for example. Here we also get kubectl's order of merge
//! keys, and the positions of both entries of a duplicate key.

use std::collections::HashMap;
use std::ops::Range;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, StrInput, Tag};
use serde_json::{Map, Value};

use super::{Fault, resolve};
use crate::Manifest;
use crate::manifest::{Field, Place};

/// Below the 128 levels at which the JSON decoder behind the rules gives up.
const MAX_DEPTH: usize = 100;
/// Anchors and aliases may copy this much, plus a multiple of the file's size. It stops alias bombs.
const BASE_COPY_BYTES: usize = 16 << 20;
const COPIES_PER_BYTE: usize = 16;
/// Added to the size of every node, so that copies of empty nodes count too.
const NODE_OVERHEAD: usize = 64;

/// Reads the documents of one file, which share one budget for copies.
pub(super) struct Reader<'a> {
    text: &'a str,
    copy_budget: usize,
}

#[derive(Clone, Default)]
struct Node {
    value: Value,
    place: Place,
    size: usize,
    height: usize,
    is_merge_key: bool,
}

type Mapping = (Map<String, Value>, Place);

struct Document<'a, 'r> {
    parser: Parser<'a, StrInput<'a>>,
    range: Range<usize>,
    anchors: HashMap<usize, Node>,
    copy_budget: &'r mut usize,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, copy_budget: BASE_COPY_BYTES + COPIES_PER_BYTE * text.len() }
    }

    /// An empty document has the value null.
    pub fn document(&mut self, range: Range<usize>) -> Result<Manifest, Fault> {
        let options = granit_parser::options! { emit_comments: false };
        let parser = Parser::new_from_str_with_options(&self.text[range.clone()], options);
        let mut document =
            Document { parser, range, anchors: HashMap::new(), copy_budget: &mut self.copy_budget };
        let mut root = None;
        loop {
            match document.next()? {
                (Event::StreamEnd { .. }, _) => break,
                (Event::DocumentStart { .. }, span) if root.is_some() => {
                    return Err(Fault::syntax(
                        span.start,
                        "kubectl ignores this document: put `---` before it",
                    ));
                }
                (Event::DocumentStart { .. }, _) => root = document.node(0)?,
                _ => {}
            }
        }
        let Node { value, place, .. } = root.unwrap_or_default();
        Ok(Manifest { value, place })
    }
}

impl<'a> Document<'a, '_> {
    fn next(&mut self) -> Result<(Event<'a>, Range<usize>), Fault> {
        let base = self.range.start;
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                let span = span.byte_range().unwrap_or_default();
                Ok((event, base + span.start..base + span.end))
            }
            Some(Err(error)) => {
                let offset = base + error.marker().byte_offset().unwrap_or_default();
                let is_deep = matches!(error.kind(), ErrorKind::RecursionLimitExceeded);
                Err(if is_deep { too_deep(offset) } else { Fault::syntax(offset, error.info()) })
            }
            None => Err(Fault::syntax(self.range.end, "the document ends too early")),
        }
    }

    /// The next node, or `None` at the end of the collection that holds it.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Fault> {
        let (event, span) = self.next()?;
        let offset = span.start;
        if depth > MAX_DEPTH {
            return Err(too_deep(offset));
        }
        let (node, anchor) = match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                (scalar(&value, matches!(style, ScalarStyle::Plain { .. }), tag.as_deref(), span)?, anchor_id)
            }
            Event::SequenceStart { anchor_id, .. } => (self.sequence(span, depth)?, anchor_id),
            Event::MappingStart { anchor_id, .. } => (self.mapping(span, depth)?, anchor_id),
            Event::Alias { anchor_id, .. } => {
                let Some(anchored) = self.anchors.get(&anchor_id) else {
                    return Err(Fault::syntax(offset, "an alias is inside the anchor that it refers to"));
                };
                if depth + anchored.height > MAX_DEPTH {
                    return Err(too_deep(offset));
                }
                return copy(anchored, self.copy_budget, offset).map(Some);
            }
            _ => return Ok(None),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, copy(&node, self.copy_budget, offset)?);
        }
        Ok(Some(node))
    }

    fn sequence(&mut self, span: Range<usize>, depth: usize) -> Result<Node, Fault> {
        let mut node = Node::at(span);
        let mut items = Vec::new();
        while let Some(item) = self.node(depth + 1)? {
            node.count_child(&item);
            items.push(item.value);
            node.place.items.push(item.place);
        }
        Ok(Node { value: items.into(), ..node })
    }

    fn mapping(&mut self, span: Range<usize>, depth: usize) -> Result<Node, Fault> {
        let (mut node, mut values) = (Node::at(span), Map::new());
        // In the order in which they take effect, each with whether it was written here or merged.
        let mut entries: Vec<(Field, bool)> = Vec::new();
        while let Some(key) = self.node(depth + 1)? {
            let entry = self.node(depth + 1)?.unwrap_or_default();
            if entries.is_empty() {
                node.place.span = key.place.span.clone();
            }
            node.count_child(&key);
            node.count_child(&entry);
            if key.is_merge_key {
                // Unlike in the YAML specification, kubectl lets a merge replace the keys before it.
                for (merged_values, place) in merged(entry, key.place.span.start)? {
                    values.extend(merged_values);
                    entries.extend(place.fields.into_iter().map(|field| (field, false)));
                }
            } else {
                let name = key_text(key.value, key.place.span.start)?;
                values.insert(name.clone(), entry.value);
                entries.push((Field { name, key: key.place.span, value: entry.place, replaced: None }, true));
            }
        }
        node.place.fields = effective_fields(entries, values.len());
        Ok(Node { value: values.into(), ..node })
    }
}

/// The last entry of each name, sorted. Replacing an entry is recorded, unless a merge brought that entry in.
fn effective_fields(mut entries: Vec<(Field, bool)>, count: usize) -> Vec<Field> {
    entries.sort_by(|(a, _), (b, _)| a.name.cmp(&b.name));
    let (mut fields, mut last_was_written) = (Vec::<Field>::with_capacity(count), false);
    for (mut field, is_written) in entries {
        if let Some(earlier) = fields.pop_if(|earlier| earlier.name == field.name) {
            field.replaced = if last_was_written { Some(earlier.key) } else { earlier.replaced };
        }
        fields.push(field);
        last_was_written = is_written;
    }
    fields
}

impl Node {
    fn at(span: Range<usize>) -> Self {
        Self { place: Place { span, ..Place::default() }, size: NODE_OVERHEAD, ..Self::default() }
    }

    fn count_child(&mut self, child: &Self) {
        self.size += child.size;
        self.height = self.height.max(child.height + 1);
    }
}

fn too_deep(offset: usize) -> Fault {
    Fault::limit(offset, format!("nested more than {MAX_DEPTH} levels deep"))
}

fn copy(node: &Node, copy_budget: &mut usize, offset: usize) -> Result<Node, Fault> {
    *copy_budget = copy_budget.checked_sub(node.size).ok_or_else(|| {
        let base = BASE_COPY_BYTES >> 20;
        Fault::limit(
            offset,
            format!("aliases expand to more than {base} MiB plus {COPIES_PER_BYTE} times the file's size"),
        )
    })?;
    Ok(node.clone())
}

fn scalar(text: &str, is_plain: bool, tag: Option<&Tag>, span: Range<usize>) -> Result<Node, Fault> {
    let offset = span.start;
    let resolved = || {
        resolve(text).ok_or_else(|| Fault::syntax(offset, format!("{text} is not a number that JSON has")))
    };
    let mismatch = |name: &str| Fault::syntax(offset, format!("the value does not fit its tag !!{name}"));
    let standard_tag = tag.and_then(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:"));
    let value = match standard_tag.as_deref() {
        None if is_plain && tag.is_none() => resolved()?,
        Some(name @ ("null" | "bool" | "int" | "float")) => match (name, resolved()?) {
            ("null", value @ Value::Null)
            | ("bool", value @ Value::Bool(_))
            | ("float", value @ Value::Number(_)) => value,
            ("int", Value::Number(number)) if !number.is_f64() => number.into(),
            _ => return Err(mismatch(name)),
        },
        Some(name @ "binary") => {
            let bytes = BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).map_err(|_| mismatch(name))?;
            String::from_utf8_lossy(&bytes).into()
        }
        // The parser spells an omitted value as `~`.
        _ if is_plain && span.is_empty() => "".into(),
        _ => text.into(),
    };
    let is_merge_key =
        text == "<<" && (is_plain && tag.is_none() || standard_tag.as_deref() == Some("merge"));
    let place = Place { span, is_scalar: true, ..Place::default() };
    Ok(Node { value, place, size: NODE_OVERHEAD + text.len(), height: 0, is_merge_key })
}

fn key_text(key: Value, offset: usize) -> Result<String, Fault> {
    match key {
        Value::String(text) => Ok(text),
        Value::Bool(_) | Value::Number(_) => Ok(key.to_string()),
        Value::Null => Err(Fault::syntax(offset, "a key is empty or null; quote it if it is text")),
        Value::Array(_) | Value::Object(_) => {
            Err(Fault::syntax(offset, "a list or a mapping is used as a key"))
        }
    }
}

/// The mappings that `<<` brings in, from the lowest precedence to the highest.
fn merged(entry: Node, offset: usize) -> Result<Vec<Mapping>, Fault> {
    let sources = match entry.value {
        Value::Array(items) => items.into_iter().zip(entry.place.items).rev().collect(),
        single => vec![(single, entry.place)],
    };
    let mapping = |(value, place)| match value {
        Value::Object(fields) => Ok((fields, place)),
        _ => Err(Fault::syntax(offset, "`<<` takes a mapping or a list of mappings")),
    };
    sources.into_iter().map(mapping).collect()
}
