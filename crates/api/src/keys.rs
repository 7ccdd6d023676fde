//! Annotations and finalizers that more than one crate reads.

/// On a NodeWright: exactly `true` stops its rollout, and those of later priority.
pub const PAUSE: &str = "nodewright.nvidia.com/pause";
/// On a NodeWright: exactly `true` makes the operator skip it, so that later priorities go ahead.
pub const DISABLE: &str = "nodewright.nvidia.com/disable";
/// [`PAUSE`] for a Skyhook.
pub const LEGACY_PAUSE: &str = "skyhook.nvidia.com/pause";
/// [`DISABLE`] for a Skyhook.
pub const LEGACY_DISABLE: &str = "skyhook.nvidia.com/disable";
/// The old operator's finalizer on a Skyhook.
pub const LEGACY_FINALIZER: &str = "skyhook.nvidia.com/skyhook";

/// On a migrated object: its source's name. Upstream's bridge uses this key and the next two as we do.
pub const MIRRORED_FROM: &str = "nodewright.nvidia.com/mirrored-from";
/// On a migrated object: the generation of its source that was copied.
pub const MIRRORED_GENERATION: &str = "nodewright.nvidia.com/mirrored-generation";
/// On a NodeWright: when it was unparked, in RFC 3339. The rollback window starts then.
pub const LEGACY_MIGRATED_AT: &str = "nodewright.nvidia.com/legacy-migrated-at";

/// On a parked NodeWright: the value of [`PAUSE`] to restore when it is unparked.
pub const PARKED: &str = "gatewright.dev/parked";
/// On a node, followed by a Skyhook's name: the digest of the legacy state that the migration copied.
pub const ADOPTED_PREFIX: &str = "gatewright.dev/adopted_";
/// On a Skyhook: migrate it although its rollout is unfinished, and leave its NodeWright paused.
pub const MIGRATE_PAUSED: &str = "gatewright.dev/migrate-paused";
/// On a Skyhook: leave it out of the migration.
pub const ABANDON: &str = "gatewright.dev/abandon";
