//! An entry of `status.conditions`.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One aspect of an object's state.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct Condition {
    /// Which aspect this is.
    #[serde(rename = "type")]
    pub kind: String,
    /// True, False or Unknown.
    pub status: String,
    /// The cause, as one word for programs.
    pub reason: String,
    /// The cause, for people.
    pub message: String,
    /// When the status last changed.
    #[schemars(required)]
    pub last_transition_time: Option<String>,
    /// The generation of the object that this describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Only a Node's conditions have it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub last_heartbeat_time: Option<String>,
}

/// A time as Kubernetes writes it: RFC 3339, in whole seconds.
pub fn timestamp(time: Timestamp) -> String {
    format!("{time:.0}")
}
