//! Annotations and finalizers that more than one crate reads.

/// Pause and disable take effect only when their value is exactly `true`.
pub const PAUSE: &str = "nodewright.nvidia.com/pause";
pub const DISABLE: &str = "nodewright.nvidia.com/disable";
pub const LEGACY_PAUSE: &str = "skyhook.nvidia.com/pause";
pub const LEGACY_DISABLE: &str = "skyhook.nvidia.com/disable";
pub const LEGACY_FINALIZER: &str = "skyhook.nvidia.com/skyhook";

/// Upstream's stamp on a migrated object, so that either bridge accepts the other's work.
pub const MIRRORED_FROM: &str = "nodewright.nvidia.com/mirrored-from";
pub const MIRRORED_GENERATION: &str = "nodewright.nvidia.com/mirrored-generation";
pub const LEGACY_MIGRATED_AT: &str = "nodewright.nvidia.com/legacy-migrated-at";

/// On a NodeWright that the migration holds paused. The value is the pause value to restore.
pub const PARKED: &str = "gatewright.dev/parked";
/// On a node, before a Skyhook's name: the digest of the legacy state when the migration copied it.
pub const ADOPTED_PREFIX: &str = "gatewright.dev/adopted_";
/// On a Skyhook: migrate it although its rollout is unfinished, and leave its NodeWright paused.
pub const MIGRATE_PAUSED: &str = "gatewright.dev/migrate-paused";
/// On a Skyhook: leave it out of the migration.
pub const ABANDON: &str = "gatewright.dev/abandon";
