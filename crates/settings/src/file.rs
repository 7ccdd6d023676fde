//! From YAML to settings, with errors that name the setting.

use std::path::Path;

use gatewright_api::setting::{InvalidSetting, require};
use gatewright_k8s::{near_miss, printable, quoted};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use serde_path_to_error::Segment;

const MAX_BYTES: usize = 4 << 20;

/// Why the settings cannot be used. [`crate::Error`] adds the name of the file.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// The file is missing or unreadable.
    #[error("cannot read the settings: {0}")]
    Read(std::io::Error),
    /// Refused before it is parsed.
    #[error("a settings file may hold at most 4 MiB")]
    TooLarge,
    /// Includes a duplicate key and a second document, which would each lose settings.
    #[error("not valid YAML: {0}")]
    Syntax(String),
    /// The document is a list or a scalar.
    #[error("expected sections such as `server:` at the top level")]
    NoSections,
    /// An unknown setting, or a bad value.
    #[error(transparent)]
    Setting(#[from] InvalidSetting),
}

pub(crate) fn read(file: &Path) -> Result<Vec<u8>, Fault> {
    let yaml = gatewright_files::read_file(file, MAX_BYTES).map_err(Fault::Read)?;
    if yaml.len() > MAX_BYTES { Err(Fault::TooLarge) } else { Ok(yaml) }
}

pub(crate) fn decode<T: DeserializeOwned>(yaml: &[u8]) -> Result<T, Fault> {
    let parsed = serde_saphyr::from_reader(yaml);
    let mut tree = match parsed.map_err(|error| Fault::Syntax(error.without_snippet().to_string()))? {
        Value::Null => Value::Object(Map::new()),
        tree @ Value::Object(_) => tree,
        _ => return Err(Fault::NoSections),
    };
    // serde would read a list as a section's settings in the order of their declaration.
    for (section, value) in tree.as_object().into_iter().flatten() {
        require(!value.is_array(), &printable(section), "expected `name: value` lines, not a list")?;
    }
    loop {
        let error = match serde_path_to_error::deserialize(&tree) {
            Ok(settings) => return Ok(settings),
            Err(error) => error,
        };
        let message = error.inner().to_string();
        let problem = match unknown_setting(&message) {
            Some(problem) => problem,
            None if remove_if_blank(&mut tree, error.path()).is_some() => continue,
            None => printable(&in_plain_words(&message)),
        };
        return Err(InvalidSetting::new(&printable(&error.path().to_string()), problem).into());
    }
}

/// A key with nothing after it, such as a section whose lines are commented out, means its default.
fn remove_if_blank(tree: &mut Value, path: &serde_path_to_error::Path) -> Option<Value> {
    let keys: Vec<&String> = path
        .iter()
        .map(|step| if let Segment::Map { key } = step { Some(key) } else { None })
        .collect::<Option<_>>()?;
    let (last, parents) = keys.split_last()?;
    let section = parents.iter().try_fold(tree, |node, key| node.get_mut(key))?.as_object_mut()?;
    if section.get(*last)?.is_null() { section.remove(*last) } else { None }
}

/// Replaces the Rust type that serde's message says it expected.
fn in_plain_words(message: &str) -> String {
    let Some((found, expected)) = message.rsplit_once(", expected ") else { return message.to_owned() };
    let expected = match expected {
        "usize" | "u16" | "u32" | "u64" => "a whole number of zero or more, without a unit",
        "i32" | "i64" => "a whole number",
        "f64" => "a number",
        "socket address" => "an IP address and a port, such as 127.0.0.1:8443",
        _ if expected.starts_with("struct ") => "`name: value` lines",
        _ => expected,
    };
    format!("{found}, expected {expected}")
}

/// Rewrites serde's "unknown field" message, which is the only source of the known names.
fn unknown_setting(message: &str) -> Option<String> {
    let (name, expected) = message.strip_prefix("unknown field `")?.rsplit_once("`, expected ")?;
    let known: Vec<&str> = expected.split('`').skip(1).step_by(2).collect();
    Some(match near_miss(name, known.iter().copied()) {
        Some(meant) => format!("no such setting. Did you mean {}?", quoted(meant)),
        None => format!("no such setting. Known here: {}", known.join(", ")),
    })
}
