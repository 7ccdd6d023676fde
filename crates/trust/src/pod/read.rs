//! Reading the parts of a pod that trust needs, in one pass over its JSON.
//!
//! Most of a worker pod is variables and containers that trust does not need. Decoding them with serde
//! would cost more than the rest of a review, so the cursor skips them.

use gatewright_api::MAX_ENTRIES;
use gatewright_k8s::Path;
use gatewright_k8s::json::{Cursor, JsonError, path_at};
use gatewright_policy::{Finding, codes};
use serde_json::value::RawValue;

use super::{ConfigMapSource, Container, KeyToPath, Mount, Pod, PodMetadata, Spec, Subset, Variable, Volume};
use crate::names::{
    BUNDLE_VOLUME, CERT_PATH_VARIABLE, FINGERPRINT_ANNOTATION, IMAGE_SOURCE, INJECT_ANNOTATION,
    INSECURE_VARIABLE, INSTALLER, LABEL, MERGED_VOLUME, MIRROR_ANNOTATION, NVCA_VARIABLE, OS_LABEL, WORKER,
};

type Result<T> = std::result::Result<T, JsonError>;

const CONTAINERS: [&str; 3] = [WORKER, INSTALLER, IMAGE_SOURCE];
const VOLUMES: [&str; 2] = [BUNDLE_VOLUME, MERGED_VOLUME];
const VARIABLES: [&str; 3] = [CERT_PATH_VARIABLE, INSECURE_VARIABLE, NVCA_VARIABLE];
const ANNOTATIONS: [&str; 3] = [INJECT_ANNOTATION, FINGERPRINT_ANNOTATION, MIRROR_ANNOTATION];
const AMOUNTS: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];

impl<'a> Pod<'a> {
    pub fn parse(json: &'a str) -> Result<Self> {
        Cursor::whole(json, |cursor| {
            object(cursor, |pod: &mut Self, cursor, key| match key {
                "metadata" => set(&mut pod.metadata, unless_null(cursor, metadata)),
                "spec" => set(&mut pod.spec, spec(cursor)),
                "status" => set(&mut pod.phase, field(cursor, "phase", Cursor::string)),
                _ => cursor.skip(),
            })
        })
    }
}

/// Why [`Pod::parse`] failed. It shows no value, since one may be a token.
pub fn undecodable(json: &str, error: JsonError) -> Finding {
    let rule = &codes::trust::POD_UNDECODABLE;
    match error {
        JsonError::Type { at, expected } => rule.at(path_at(json, at), format!("must be {expected}")),
        _ => rule.at(Path::root(), error.to_string()),
    }
}

fn metadata<'a>(cursor: &mut Cursor<'a>) -> Result<PodMetadata<'a>> {
    object(cursor, |metadata: &mut PodMetadata, cursor, key| match key {
        "name" => set(&mut metadata.name, cursor.string()),
        "namespace" => set(&mut metadata.namespace, cursor.string()),
        "deletionTimestamp" => set(&mut metadata.is_terminating, is_present(cursor)),
        "labels" => set(&mut metadata.labels, entries(cursor, &[LABEL], Cursor::string)),
        "annotations" => set(&mut metadata.annotations, entries(cursor, &ANNOTATIONS, Cursor::string)),
        _ => cursor.skip(),
    })
}

fn spec<'a>(cursor: &mut Cursor<'a>) -> Result<Spec<'a>> {
    let containers =
        |cursor: &mut _| first_of_each(cursor, &CONTAINERS, container, |container| &container.name);
    let user = |cursor: &mut Cursor<'a>| cursor.scalar("a whole number");
    object(cursor, |spec: &mut Spec, cursor, key| match key {
        "containers" => set(&mut spec.containers, containers(cursor)),
        "initContainers" => set(&mut spec.init_containers, containers(cursor)),
        "volumes" => set(&mut spec.volumes, first_of_each(cursor, &VOLUMES, volume, |volume| &volume.name)),
        "os" => set(&mut spec.os, field(cursor, "name", Cursor::string)),
        "nodeSelector" => set(&mut spec.node_selector, entries(cursor, &[OS_LABEL], Cursor::string)),
        "securityContext" => set(&mut spec.run_as_user, field(cursor, "runAsUser", user)),
        _ => cursor.skip(),
    })
}

fn container<'a>(cursor: &mut Cursor<'a>) -> Result<Container<'a>> {
    let amounts = |cursor: &mut _| entries(cursor, &AMOUNTS, raw);
    let is_wanted = |variable: &Variable, _: &[_]| VARIABLES.contains(&&*variable.name);
    object(cursor, |container: &mut Container, cursor, key| match key {
        "name" => set(&mut container.name, cursor.string()),
        "image" => set(&mut container.image, cursor.string()),
        "imagePullPolicy" => set(&mut container.image_pull_policy, cursor.string()),
        // Other containers need no more fields. The API server sends the name first.
        _ if !matches!(&*container.name, "" | WORKER | INSTALLER) => cursor.skip(),
        "restartPolicy" => set(&mut container.restart_policy, cursor.string()),
        "command" => set(&mut container.command, all(cursor, Cursor::string)),
        "args" => set(&mut container.args, all(cursor, Cursor::string)),
        "env" => set(&mut container.env, filtered(cursor, variable, is_wanted)),
        "volumeMounts" => set(&mut container.volume_mounts, all(cursor, mount)),
        "resources" => set(&mut container.resources, entries(cursor, &["requests", "limits"], amounts)),
        _ => cursor.skip(),
    })
}

fn variable<'a>(cursor: &mut Cursor<'a>) -> Result<Variable<'a>> {
    object(cursor, |variable: &mut Variable, cursor, key| match key {
        "name" => set(&mut variable.name, cursor.string()),
        "value" => set(&mut variable.value, cursor.string()),
        "valueFrom" => set(&mut variable.is_reference, is_present(cursor)),
        _ => cursor.skip(),
    })
}

fn mount<'a>(cursor: &mut Cursor<'a>) -> Result<Mount<'a>> {
    object(cursor, |mount: &mut Mount, cursor, key| match key {
        "name" => set(&mut mount.name, cursor.string()),
        "mountPath" => set(&mut mount.path, cursor.string()),
        "subPath" | "subPathExpr" => cursor.string().map(|path| mount.has_sub_path |= !path.is_empty()),
        "readOnly" => set(&mut mount.is_read_only, boolean(cursor)),
        _ => cursor.skip(),
    })
}

fn volume<'a>(cursor: &mut Cursor<'a>) -> Result<Volume<'a>> {
    let medium = |cursor: &mut _| field(cursor, "medium", Cursor::string);
    object(cursor, |volume: &mut Volume, cursor, key| match key {
        "name" => set(&mut volume.name, cursor.string()),
        "configMap" => set(&mut volume.config_map, unless_null(cursor, config_map)),
        "emptyDir" => set(&mut volume.empty_dir, unless_null(cursor, medium)),
        _ => cursor.skip(),
    })
}

fn config_map<'a>(cursor: &mut Cursor<'a>) -> Result<ConfigMapSource<'a>> {
    object(cursor, |source: &mut ConfigMapSource, cursor, key| match key {
        "name" => set(&mut source.name, cursor.string()),
        "items" => set(&mut source.items, all(cursor, key_to_path)),
        "optional" => set(&mut source.is_optional, boolean(cursor)),
        _ => cursor.skip(),
    })
}

fn key_to_path<'a>(cursor: &mut Cursor<'a>) -> Result<KeyToPath<'a>> {
    object(cursor, |item: &mut KeyToPath, cursor, key| match key {
        "key" => set(&mut item.key, cursor.string()),
        "path" => set(&mut item.path, cursor.string()),
        _ => cursor.skip(),
    })
}

fn raw<'a>(cursor: &mut Cursor<'a>) -> Result<&'a RawValue> {
    cursor.span(Cursor::skip).map(|json| serde_json::from_str(json).unwrap_or(RawValue::NULL))
}

fn boolean(cursor: &mut Cursor) -> Result<bool> {
    cursor.scalar("true or false").map(Option::unwrap_or_default)
}

fn is_present(cursor: &mut Cursor) -> Result<bool> {
    Ok(unless_null(cursor, Cursor::skip)?.is_some())
}

fn set<T>(target: &mut T, read: Result<T>) -> Result<()> {
    read.map(|value| *target = value)
}

/// How to read one value.
trait Read<'a, T>: Fn(&mut Cursor<'a>) -> Result<T> {}
impl<'a, T, F: Fn(&mut Cursor<'a>) -> Result<T>> Read<'a, T> for F {}

fn unless_null<'a, T>(cursor: &mut Cursor<'a>, read: impl Read<'a, T>) -> Result<Option<T>> {
    if cursor.null() { Ok(None) } else { read(cursor).map(Some) }
}

fn object<'a, T: Default>(
    cursor: &mut Cursor<'a>,
    read: impl Fn(&mut T, &mut Cursor<'a>, &str) -> Result<()>,
) -> Result<T> {
    let mut object = T::default();
    cursor.object(|cursor, key| read(&mut object, cursor, key))?;
    Ok(object)
}

/// Reads one field of an object, and skips the others.
fn field<'a, T: Default>(cursor: &mut Cursor<'a>, name: &str, read: impl Read<'a, T>) -> Result<T> {
    object(cursor, |value, cursor, key| if key == name { set(value, read(cursor)) } else { cursor.skip() })
}

fn entries<'a, T>(
    cursor: &mut Cursor<'a>,
    keys: &[&'static str],
    read: impl Read<'a, T>,
) -> Result<Subset<&'static str, T>> {
    object(cursor, |subset: &mut Subset<_, _>, cursor, key| {
        subset.is_empty = false;
        let Some(&key) = keys.iter().find(|wanted| **wanted == key) else { return cursor.skip() };
        subset.items.retain(|(earlier, _)| *earlier != key);
        unless_null(cursor, &read).map(|value| subset.items.extend(value.map(|value| (key, value))))
    })
}

/// The items that `keep` accepts, given those kept so far. Their number is capped, since a decoded item
/// takes far more memory than its text.
fn filtered<'a, T>(
    cursor: &mut Cursor<'a>,
    read: impl Read<'a, T>,
    keep: impl Fn(&T, &[(usize, T)]) -> bool,
) -> Result<Subset<usize, T>> {
    let mut items = Vec::new();
    let length = cursor.list(|cursor, index| {
        if items.len() == MAX_ENTRIES {
            return cursor.refuse("removed, since the list is too long");
        }
        let item = read(cursor)?;
        if keep(&item, &items) {
            items.push((index, item));
        }
        Ok(())
    })?;
    Ok(Subset { is_empty: length == 0, items })
}

fn all<'a, T>(cursor: &mut Cursor<'a>, read: impl Read<'a, T>) -> Result<Vec<T>> {
    Ok(filtered(cursor, read, |_, _| true)?.items.into_iter().map(|(_, item)| item).collect())
}

/// The first item with each of `names`. The API server refuses a repeated name later.
fn first_of_each<'a, T>(
    cursor: &mut Cursor<'a>,
    names: &[&str],
    read: impl Read<'a, T>,
    name: impl Fn(&T) -> &str,
) -> Result<Subset<usize, T>> {
    filtered(cursor, read, |item, kept| {
        names.contains(&name(item)) && kept.iter().all(|(_, other)| name(other) != name(item))
    })
}
