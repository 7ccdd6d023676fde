//! Uses of the old names that only a person can judge.

use std::ops::Range;
use std::sync::LazyLock;

use gatewright_api::{Group, Kind, keys, node_keys};
use gatewright_k8s::quoted;
use gatewright_policy::Rule;
use gatewright_policy::codes::files::{
    MIGRATE_ANNOTATION, MIGRATE_FINALIZER, MIGRATE_OPERATOR_LABEL, MIGRATE_REFERENCE, MIGRATE_TAINT,
};
use regex::Regex;
use serde_json::Value;

use super::CONTROL_ANNOTATIONS;
use crate::lazy_path::LazyPath;
use crate::manifest::Place;
use crate::{Diagnostic, Manifest};

/// The old group with what is attached to it: a resource before, or a key, version, kind or taint after.
static MENTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:[a-z]+\.)?skyhook\.nvidia\.com(?:(?:\\?/|~1|[=_])[-A-Za-z0-9_.*]*)?")
        .expect("the pattern is valid")
});

/// These only record past state, so old names in them do no harm.
const IGNORED_FIELDS: [&str; 3] =
    ["status", "managedFields", "kubectl.kubernetes.io/last-applied-configuration"];

pub(super) fn mentions_legacy(text: &str) -> bool {
    MENTION.find_iter(text).any(|mention| classify(mention.as_str(), "").is_some())
        || text.lines().any(|line| line.contains("kind:") && line.contains(Kind::Skyhook.name()))
}

pub(super) fn find(documents: &[Manifest], source: &str) -> Vec<Diagnostic> {
    let mut search = Search { source, found: Vec::new() };
    for Manifest { value, place } in documents {
        search.value(value, place, LazyPath::Root);
    }
    search.found
}

struct Search<'a> {
    source: &'a str,
    found: Vec<Diagnostic>,
}

impl Search<'_> {
    fn value(&mut self, value: &Value, place: &Place, at: LazyPath<'_>) {
        match value {
            Value::Object(fields) => {
                // Both maps are sorted by key.
                for ((key, value), field) in fields.iter().zip(&place.fields) {
                    if !IGNORED_FIELDS.contains(&key.as_str()) {
                        self.text(key, &field.key, at.field(), at.key(key));
                        self.value(value, &field.value, at.key(key));
                    }
                }
            }
            Value::Array(items) => {
                for (index, (item, place)) in items.iter().zip(&place.items).enumerate() {
                    self.value(item, place, at.index(index));
                }
            }
            Value::String(text) => self.text(text, &place.span, at.field(), at),
            _ => {}
        }
    }

    fn text(&mut self, text: &str, span: &Range<usize>, field: &str, at: LazyPath<'_>) {
        let names_kind = matches!(field, "kind" | "kinds") && text == Kind::Skyhook.name();
        if names_kind || (field == "resources" && text.split('/').next() == Some(Kind::Skyhook.plural())) {
            self.add(&MIGRATE_REFERENCE, text, span.clone(), at);
        } else if field == "finalizers" && text == keys::LEGACY_FINALIZER {
            self.add(&MIGRATE_FINALIZER, text, span.clone(), at);
        } else if text.contains(Group::Legacy.name()) {
            // Search the source and not the value, so that each mention in a script has its own position.
            for mention in MENTION.find_iter(&self.source[span.clone()]) {
                if let Some(rule) = classify(mention.as_str(), field) {
                    let found = span.start + mention.start()..span.start + mention.end();
                    self.add(rule, mention.as_str(), found, at);
                }
            }
        }
    }

    fn add(&mut self, rule: &'static Rule, mention: &str, span: Range<usize>, at: LazyPath<'_>) {
        let what = match rule {
            _ if *rule == MIGRATE_OPERATOR_LABEL => "is a key that the operator stops using",
            _ if *rule == MIGRATE_TAINT => "is the old runtime-required taint",
            _ if *rule == MIGRATE_ANNOTATION => "has no effect on a NodeWright",
            _ if *rule == MIGRATE_FINALIZER => "would never be removed from a NodeWright",
            _ => "names the old group or kind",
        };
        self.found.push(Diagnostic::new(span, rule.at(at.path(), format!("{} {what}", quoted(mention)))));
    }
}

/// `None` for a key that users chose under the old prefix, which the rename does not touch.
fn classify(mention: &str, field: &str) -> Option<&'static Rule> {
    let (_, after) = mention.split_once(Group::Legacy.name())?;
    let Some(key) = after.trim_start_matches('\\').strip_prefix('/').or_else(|| after.strip_prefix("~1"))
    else {
        let is_taint = after.starts_with('=') || field == "key" || field.to_lowercase().ends_with("taints");
        return Some(if is_taint { &MIGRATE_TAINT } else { &MIGRATE_REFERENCE });
    };
    if node_keys::is_operator_key(key) {
        Some(&MIGRATE_OPERATOR_LABEL)
    } else if CONTROL_ANNOTATIONS.iter().any(|(old, _)| *old == Group::Legacy.key(key)) {
        Some(&MIGRATE_ANNOTATION)
    } else {
        [Group::VERSION, Kind::Skyhook.name(), Kind::Policy.name(), "*"]
            .contains(&key)
            .then_some(&MIGRATE_REFERENCE)
    }
}
