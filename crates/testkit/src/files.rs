//! Where test data lives, and how it is read.

use std::path::{Path, PathBuf};

use serde_json::Value;

/// The top of the source tree.
pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("crates/testkit").to_owned()
}

/// A file under `tests/fixtures`.
pub fn fixture(name: &str) -> PathBuf {
    repository().join("tests/fixtures").join(name)
}

/// The folder of reference cases, which are not part of the source tree.
pub fn cases() -> PathBuf {
    let folder = std::env::var_os("GATEWRIGHT_CASES").expect("GATEWRIGHT_CASES names the reference cases");
    repository().join(folder)
}

/// The documents of a YAML stream, without the empty ones.
#[track_caller]
pub fn yaml(text: &str) -> Vec<Value> {
    let mut documents: Vec<Value> = serde_saphyr::from_multiple(text).expect("valid YAML");
    documents.retain(|document| !document.is_null());
    documents
}

/// The documents of a YAML file.
#[track_caller]
pub fn read_yaml(path: impl AsRef<Path>) -> Vec<Value> {
    yaml(&read(path.as_ref()))
}

pub(crate) fn read(path: &Path) -> String {
    let bytes = std::fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    String::from_utf8_lossy(&bytes).into_owned()
}

pub(crate) fn write(path: PathBuf, content: impl AsRef<[u8]>) -> PathBuf {
    std::fs::write(&path, content).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    path
}

/// A string field that a well-formed object has.
#[track_caller]
pub(crate) fn text(field: &Value) -> &str {
    field.as_str().expect("a string field")
}

/// The elements of a list field, which may be absent.
pub(crate) fn elements(field: &Value) -> &[Value] {
    field.as_array().map_or(&[], Vec::as_slice)
}
