//! The `migration` section of the settings file.

use std::time::Duration;

use gatewright_api::GoDuration;
use serde::Deserialize;

/// Read by the reconciler and by `gatewright status`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct MigrationSettings {
    /// Whether the reconciler runs the migration controller.
    pub enabled: bool,
    /// How long legacy state is kept after unparking, so that a rollback stays possible.
    pub legacy_cleanup_delay: GoDuration,
}

impl Default for MigrationSettings {
    fn default() -> Self {
        Self { enabled: true, legacy_cleanup_delay: Duration::from_hours(24).into() }
    }
}
