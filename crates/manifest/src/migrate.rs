//! Rewrites legacy manifests for the new API group by replacing a few words in their text.

mod diff;
mod leftovers;

use std::collections::BTreeMap;
use std::ops::Range;

use gatewright_api::{Group, Kind, keys};
use gatewright_k8s::Path;
use gatewright_policy::codes::files::{HELM_TEMPLATE, MIGRATE_BY_HAND};
use serde_json::Value;

pub use self::diff::unified_diff;
use crate::check::{Baseline, Checker, File};
use crate::manifest::Place;
use crate::{Diagnostic, Input, Manifest, read};

/// The annotations that control the operator, under the old prefix and the new.
const CONTROL_ANNOTATIONS: [(&str, &str); 2] =
    [(keys::LEGACY_PAUSE, keys::PAUSE), (keys::LEGACY_DISABLE, keys::DISABLE)];

/// The result of [`migrate`] for one file.
pub struct Rewrite {
    /// The file as it was read.
    pub original: Input,
    /// `None` if there was nothing to change, or it could not be done safely.
    pub rewritten: Option<Input>,
    /// What needs a person, with spans in [`Rewrite::result`]. An error means that the file was left alone.
    pub diagnostics: Vec<Diagnostic>,
}

impl Rewrite {
    /// The rewritten file, or else the original.
    pub fn result(&self) -> &Input {
        self.rewritten.as_ref().unwrap_or(&self.original)
    }
}

/// Rewrites one file in memory. Comments and formatting stay as they are.
pub fn migrate(original: Input) -> Rewrite {
    let (rewritten, mut diagnostics) = match rewrite(&original) {
        Ok((rewritten, documents)) => {
            let text = rewritten.as_ref().unwrap_or(&original).text();
            let mut diagnostics = leftovers::find(&documents, text);
            let checked = rewritten.map(|input| check_rewritten(input, documents, &mut diagnostics));
            (checked, diagnostics)
        }
        Err(errors) => (None, errors),
    };
    Diagnostic::sort(&mut diagnostics);
    Rewrite { original, rewritten, diagnostics }
}

/// Warns of what the new group would refuse, such as an inline image tag. Only a person may fix that.
fn check_rewritten(input: Input, documents: Vec<Manifest>, diagnostics: &mut Vec<Diagnostic>) -> Input {
    let files = [File::of_documents(input, documents)];
    let found = Checker::new(&files, &Baseline::default()).check(&files[0]);
    for mut refusal in found.into_iter().filter(|diagnostic| diagnostic.finding.is_error()) {
        refusal.finding.downgrade();
        refusal.finding.message.push_str(", so the rewritten object would be refused");
        diagnostics.push(refusal);
    }
    let [file] = files;
    file.input
}

/// The new text, if it differs, and the documents of the result.
fn rewrite(original: &Input) -> Result<(Option<Input>, Vec<Manifest>), Vec<Diagnostic>> {
    let (mut documents, mut faults) = (Vec::new(), Vec::new());
    for document in read::documents(original) {
        match document {
            Ok(document) => documents.push(document),
            Err(fault) => faults.push(fault),
        }
    }
    if !faults.is_empty() {
        return Err(unreadable(original, Diagnostic::unreadable(original, faults)));
    }
    let mut edits = Edits::default();
    for Manifest { value, place } in &mut documents {
        edits.convert(value, place, false);
    }
    let Some((first, _, _)) = edits.0.values().next().cloned() else { return Ok((None, documents)) };
    let by_hand = |span, why: &str| vec![Diagnostic::new(span, MIGRATE_BY_HAND.at(Path::root(), why))];
    if let Some(offset) = original.first_undecodable() {
        let mut error =
            by_hand(offset..offset, "the file is not valid UTF-8, so rewriting it would lose bytes");
        error[0].finding.remedy = "Save it as UTF-8 and run the command again.".into();
        return Err(error);
    }
    let rewritten = original.with_text(edits.apply(original.text()));
    // An edit inside an anchor also changes its aliases, so read the result again and compare.
    let mut expected = documents.into_iter();
    let mut is_expected = |document: &Manifest| expected.next().is_some_and(|it| it.value == document.value);
    let reread: Option<Vec<Manifest>> =
        read::documents(&rewritten).map(|document| document.ok().filter(&mut is_expected)).collect();
    let Some(reread) = reread.filter(|_| expected.next().is_none()) else {
        let why = "a word that must change is shared through an anchor, repeated or written with escapes";
        return Err(by_hand(first, why));
    };
    Ok((Some(rewritten), reread))
}

/// A Helm template must be rewritten by hand, and is reported only if it mentions the old names.
fn unreadable(input: &Input, mut errors: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let mentions_legacy = leftovers::mentions_legacy(input.text());
    errors.retain(|error| mentions_legacy || *error.finding.rule != HELM_TEMPLATE);
    for template in errors.iter_mut().filter(|error| *error.finding.rule == HELM_TEMPLATE) {
        template.finding =
            MIGRATE_BY_HAND.at(Path::root(), "this unrendered Helm template names the old group or kind");
    }
    errors
}

/// By start offset: a scalar's span, the word in it, and the word that replaces it.
#[derive(Default)]
struct Edits(BTreeMap<usize, (Range<usize>, &'static str, &'static str)>);

impl Edits {
    /// Changes `value` to what the rewritten text must parse as, and records the text edits for that.
    fn convert(&mut self, value: &mut Value, place: &Place, in_skyhook_list: bool) {
        let (old, new) = (Kind::Skyhook, Kind::NodeWright);
        let name = value["kind"].as_str().unwrap_or_default();
        let (name, suffix) = name.strip_suffix("List").map_or((name, ""), |name| (name, "List"));
        let group = [Group::Legacy, Group::Current]
            .into_iter()
            .find(|group| value["apiVersion"] == group.api_version());
        let is_ours = group.is_some() && Kind::ALL.iter().any(|kind| kind.name() == name);
        let renames_group = is_ours && group == Some(Group::Legacy);
        let renames_kind = is_ours && name == old.name();
        let was_skyhook =
            renames_kind || (renames_group && name == new.name()) || (in_skyhook_list && name.is_empty());
        if renames_kind {
            value["kind"] = format!("{}{suffix}", new.name()).into();
            self.add(place.locate(&Path::of("kind")), old.name(), new.name());
        }
        if renames_group {
            value["apiVersion"] = new.group().api_version().into();
            self.add(place.locate(&Path::of("apiVersion")), old.group().name(), new.group().name());
        }
        if let Some(Value::Array(items)) = value.get_mut("items") {
            for (item, place) in
                items.iter_mut().zip(place.child("items").into_iter().flat_map(|list| &list.items))
            {
                self.convert(item, place, was_skyhook);
            }
        } else if was_skyhook
            && let Some(Value::Object(annotations)) = value.pointer_mut("/metadata/annotations")
        {
            for (old_key, new_key) in CONTROL_ANNOTATIONS {
                if !annotations.contains_key(new_key)
                    && let Some(setting) = annotations.remove(old_key)
                {
                    annotations.insert(new_key.into(), setting);
                    let key = place.locate_key(&Path::annotation(old_key));
                    self.add(key, old.group().name(), new.group().name());
                }
            }
        }
    }

    fn add(&mut self, span: Range<usize>, old: &'static str, new: &'static str) {
        self.0.insert(span.start, (span, old, new));
    }

    fn apply(&self, text: &str) -> String {
        let (mut result, mut copied) = (String::with_capacity(text.len() + 4 * self.0.len()), 0);
        for (span, old, new) in self.0.values() {
            result.push_str(&text[copied..span.start]);
            result.push_str(&text[span.clone()].replacen(old, new, 1));
            copied = span.end;
        }
        result + &text[copied..]
    }
}
