//! The checks that need only one file: whether it parses, and whether its objects fit their CRDs.

use std::collections::{HashMap, HashSet};

use gatewright_api::{Group, Kind};
use gatewright_k8s::{Path, Segment, near_miss, quoted};
use gatewright_policy::codes::files::{
    DUPLICATE_KEY, DUPLICATE_OBJECT, EMPTY_ENTRY, FILE_ENCODING, OBJECT_TOO_LARGE, UNKNOWN_FIELD,
    UNKNOWN_KIND,
};
use gatewright_policy::{Finding, Object, strategy_defaults};
use serde_json::Value;

use super::{metadata, schema};
use crate::lazy_path::LazyPath;
use crate::manifest::Place;
use crate::{Diagnostic, Input, Manifest, Unreadable, read, template};

const LARGEST_REQUEST: usize = 3 << 20;

/// A parsed file. Only its objects of the four kinds are kept.
pub struct File {
    /// The text that the spans of its diagnostics refer to.
    pub input: Input,
    contents: Contents,
}

#[derive(Default)]
struct Contents {
    skipped: usize,
    candidates: Vec<Candidate>,
    diagnostics: Vec<Diagnostic>,
}

/// A NodeWright, a Skyhook or a DeploymentPolicy of either group, as it would be applied.
pub struct Candidate {
    /// From its `apiVersion` and `kind`.
    pub kind: Kind,
    /// Empty if it has none, as with `generateName`.
    pub name: String,
    /// Pruned and defaulted, without its status.
    value: Value,
    status: Option<Value>,
    /// False if a value of the wrong type was dropped. The admission rules would then give false findings.
    is_well_typed: bool,
    findings: Vec<Finding>,
    place: Place,
}

impl Contents {
    /// Takes documents one at a time, so that those of other kinds are never held together.
    fn of(input: &Input, documents: impl Iterator<Item = Result<Manifest, Unreadable>>) -> Self {
        let (mut contents, mut faults, mut template_at) = (Self::default(), Vec::new(), None);
        for document in documents.flat_map(read::objects) {
            match document.map(|manifest| (manifest.kind(), manifest)) {
                Err(unreadable) => faults.push(unreadable),
                Ok((Some(kind), manifest)) => {
                    let candidate = Candidate::new(kind, manifest, input);
                    match candidate.template_action(input.text()) {
                        Some(offset) => template_at = template_at.or(Some(offset)),
                        None => contents.candidates.push(candidate),
                    }
                }
                Ok((None, manifest)) => match mistyped_kind(&manifest) {
                    Some(finding) => {
                        contents.diagnostics.push(Diagnostic::new(manifest.locate(&finding.path), finding));
                    }
                    None => contents.skipped += 1,
                },
            }
        }
        contents.diagnostics.extend(repeated_objects(&contents.candidates, input));
        contents.diagnostics.extend(Diagnostic::unreadable(input, faults));
        contents.diagnostics.extend(template_at.map(|offset| template::diagnostic(input, offset)));
        if let Some(offset) = input.first_undecodable().filter(|_| !contents.candidates.is_empty()) {
            let finding = FILE_ENCODING.at(Path::root(), "the file is not valid UTF-8");
            contents.diagnostics.push(Diagnostic::new(offset..offset, finding));
        }
        contents
    }
}

impl File {
    /// Parses and checks against the CRDs. Faults become diagnostics, so this cannot fail.
    pub fn new(input: Input) -> Self {
        Self { contents: Contents::of(&input, read::documents(&input)), input }
    }

    /// For a caller that has already read `input`.
    pub(crate) fn of_documents(input: Input, documents: Vec<Manifest>) -> Self {
        Self { contents: Contents::of(&input, documents.into_iter().map(Ok)), input }
    }

    /// How many objects were of other kinds.
    pub fn skipped(&self) -> usize {
        self.contents.skipped
    }

    /// In the order of the text.
    pub fn candidates(&self) -> &[Candidate] {
        &self.contents.candidates
    }

    /// The first fault that may hide an object of the four kinds.
    pub fn unreadable(&self) -> Option<&Diagnostic> {
        self.contents
            .diagnostics
            .iter()
            .find(|fault| fault.finding.is_error() && *fault.finding.rule != UNKNOWN_KIND)
    }

    /// Faults of the text, as opposed to those of an object.
    pub(super) fn diagnostics(&self) -> &[Diagnostic] {
        &self.contents.diagnostics
    }
}

impl Candidate {
    fn new(kind: Kind, Manifest { mut value, place }: Manifest, input: &Input) -> Self {
        let schema::Outcome { mut findings, is_well_typed } =
            schema::apply(kind, &mut value, &place, input.text());
        let status = value.as_object_mut().and_then(|fields| fields.remove("status"));
        findings.extend(metadata::faults(&value["metadata"]));
        replaced_keys(&place, LazyPath::Root, input, &mut findings);
        let json = value.to_string();
        findings.extend(size_fault(json.len()));
        if kind.is_policy()
            && let Ok(policy) = Object::parse(&json)
            && let Ok(patch) = strategy_defaults(kind, &policy, None)
        {
            json_patch::patch(&mut value, &patch.operations()).expect("the patch was made for this object");
        }
        let name = value["metadata"]["name"].as_str().unwrap_or_default().to_owned();
        Self { kind, name, value, status, is_well_typed, findings, place }
    }

    /// As the validating webhook would see it on a create. `None` if it does not have the CRD's shape.
    pub fn value(&self) -> Option<&Value> {
        self.is_well_typed.then_some(&self.value)
    }

    pub(super) fn as_stored(&self) -> Value {
        let mut stored = self.value.clone();
        if let Some(status) = &self.status {
            stored["status"] = status.clone();
        }
        stored
    }

    /// The schema's findings, and those of `rules` that do not repeat one of its errors.
    pub(super) fn with_schema_findings(&self, mut rules: Vec<Finding>) -> impl Iterator<Item = Finding> {
        let refused: HashSet<&[Segment]> = self
            .findings
            .iter()
            .filter(|finding| finding.is_error())
            .map(|finding| finding.path.steps())
            .collect();
        rules.retain(|finding| {
            let steps = finding.path.steps();
            !(1..=steps.len()).any(|length| refused.contains(&steps[..length]))
        });
        self.findings.iter().cloned().chain(rules)
    }

    pub(super) fn diagnostic(&self, finding: Finding) -> Diagnostic {
        let is_about_key = [&UNKNOWN_FIELD, &DUPLICATE_KEY, &EMPTY_ENTRY].contains(&finding.rule);
        let span = if is_about_key {
            self.place.locate_key(&finding.path)
        } else {
            self.place.locate(&finding.path)
        };
        Diagnostic { span, object: Some((self.kind, self.name.clone())), finding }
    }

    /// The offset of a Helm action in an invalid field, a version or an image. Some templates are valid YAML.
    fn template_action(&self, text: &str) -> Option<usize> {
        let packages = self.place.child("spec").and_then(|spec| spec.child("packages"));
        let packages = packages.into_iter().flat_map(|packages| &packages.fields);
        let sources = packages.flat_map(|package| ["version", "image"].map(|name| package.value.child(name)));
        let faults = self
            .findings
            .iter()
            .filter(|finding| finding.is_error())
            .map(|finding| self.place.locate(&finding.path));
        let mut spans = faults.chain(sources.flatten().map(|place| place.span.clone()));
        spans.find(|span| template::has_action(&text[span.clone()])).map(|span| span.start)
    }
}

/// Reports an object that seems meant as one of the four kinds, so that a typo does not get it skipped.
fn mistyped_kind(manifest: &Manifest) -> Option<Finding> {
    let is_ours = |item: &Value| Kind::of(item["apiVersion"].as_str()?, item["kind"].as_str()?);
    // Lists have been flattened once, which is all that kubectl does.
    let items = manifest.value.get("items").unwrap_or(&manifest.value).as_array();
    if items.is_some_and(|items| items.iter().any(|item| is_ours(item).is_some())) {
        let finding = UNKNOWN_KIND.at(Path::root(), "kubectl reads neither a bare list nor a List in a List");
        return Some(
            finding.remedy("Separate the objects with `---`, or make them the `items` of one List."),
        );
    }
    let (api_version, name) = (manifest.api_version(), manifest.kind_name());
    let groups = [Group::Current, Group::Legacy];
    let group_name = api_version.split('/').next().unwrap_or_default();
    let meant_name =
        near_miss(group_name, groups.map(Group::name).into_iter().filter(|_| group_name.contains("nv")));
    let group = groups.into_iter().find(|group| group.name() == group_name);
    let group = group.or_else(|| groups.into_iter().find(|group| Some(group.name()) == meant_name));
    let rollout_kind =
        Kind::ALL.into_iter().find(|kind| !kind.is_policy() && kind.name().eq_ignore_ascii_case(name));
    let is_untyped_policy = name == Kind::Policy.name() && api_version.is_empty();
    let group = group.or(rollout_kind.map(Kind::group)).or(is_untyped_policy.then_some(Group::Current))?;
    let names = group.kinds().map(Kind::name);
    Some(if api_version == group.api_version() {
        let meant = near_miss(name, names).or(rollout_kind.map(|_| names[0]));
        let message = if name.is_empty() {
            "is missing".to_owned()
        } else {
            format!("{api_version} has no kind {}", quoted(name))
        };
        UNKNOWN_KIND.at(Path::of("kind"), message).suggest(meant)
    } else {
        let message = if api_version.is_empty() {
            "is missing".to_owned()
        } else {
            format!("{} has no kind {}", quoted(api_version), quoted(name))
        };
        UNKNOWN_KIND.at(Path::of("apiVersion"), message).suggest(Some(group.api_version()))
    })
}

/// Only within a file: across files, one name is usual for overlays and for different clusters.
fn repeated_objects(candidates: &[Candidate], input: &Input) -> Vec<Diagnostic> {
    let (mut seen, path) = (HashMap::new(), Path::of("metadata.name"));
    let named = candidates.iter().filter(|candidate| !candidate.name.is_empty());
    let repeats = named.filter_map(|candidate| {
        let earlier = seen.insert((candidate.kind, &candidate.name), candidate)?;
        let (line, _) = input.position(earlier.place.locate(&path).start);
        let message = format!("replaces the object named on line {line}");
        Some(candidate.diagnostic(DUPLICATE_OBJECT.at(path.clone(), message)))
    });
    repeats.collect()
}

fn replaced_keys(place: &Place, at: LazyPath<'_>, input: &Input, findings: &mut Vec<Finding>) {
    for field in &place.fields {
        let at = at.key(&field.name);
        if let Some(earlier) = &field.replaced {
            let message = format!("replaces the entry on line {}", input.position(earlier.start).0);
            findings.push(DUPLICATE_KEY.at(at.path(), message));
        }
        replaced_keys(&field.value, at, input, findings);
    }
    for (index, item) in place.items.iter().enumerate() {
        replaced_keys(item, at.index(index), input, findings);
    }
}

fn size_fault(bytes: usize) -> Option<Finding> {
    let finding = |limit: &str| {
        OBJECT_TOO_LARGE.at(Path::root(), format!("the object has {} KiB, more than {limit}", bytes >> 10))
    };
    if bytes > LARGEST_REQUEST {
        return Some(finding("the API server takes"));
    }
    (bytes > metadata::MAX_ANNOTATION_BYTES).then(|| {
        let mut finding = finding("a client-side `kubectl apply` can record");
        finding.remedy.insert_str(0, "Apply it with `--server-side`. ");
        finding.downgrade();
        finding
    })
}
