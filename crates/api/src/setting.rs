//! Validation of the settings file. Each section has a `check` that returns an [`InvalidSetting`].

use std::fmt;

use gatewright_k8s::names::is_dns_label;
use gatewright_k8s::quoted;

/// A setting whose value cannot work.
#[derive(Debug, thiserror::Error)]
#[error("{setting}: {problem}")]
pub struct InvalidSetting {
    /// Its path, such as `server.maxConnections`.
    setting: String,
    problem: String,
}

impl InvalidSetting {
    /// `problem` says what is wrong, and if it can, what to write instead.
    pub fn new(setting: &str, problem: impl fmt::Display) -> Self {
        Self { setting: setting.to_owned(), problem: problem.to_string() }
    }
}

/// Refuses `setting` unless the condition `holds`.
pub fn require(holds: bool, setting: &str, problem: impl fmt::Display) -> Result<(), InvalidSetting> {
    if holds { Ok(()) } else { Err(InvalidSetting::new(setting, problem)) }
}

/// Refuses `setting` unless each of its `names` is a valid namespace name.
pub fn require_namespaces(names: &[String], setting: &str) -> Result<(), InvalidSetting> {
    names.iter().try_for_each(|name| {
        require(is_dns_label(name), setting, format!("{} is not the name of a namespace", quoted(name)))
    })
}
