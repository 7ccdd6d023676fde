//! The keys that only the migration reads. Later releases must keep reading them.

/// On a parked NodeWright: why it was parked. It outlives `PARKED` only when a user takes over.
pub const PARKED_FOR: &str = "gatewright.dev/parked-for";
pub const FOR_MIGRATION: &str = "migration";
pub const FOR_ROLLBACK: &str = "rollback";
/// On a target: the digest of the spec that we last wrote.
pub const MIRRORED_SPEC: &str = "gatewright.dev/mirrored-spec";
/// On a NodeWright: which of `pause` and `disable` came from its Skyhook and not from a user.
pub const INHERITED: &str = "gatewright.dev/inherited";
/// A condition of a NodeWright. Its message holds the digest of the status that was carried over.
pub const STATUS_CARRIED: &str = "gatewright.dev/StatusCarried";

/// On a node: the keys that belong to no Skyhook and have had their one copy.
pub const ADOPTED: &str = "gatewright.dev/adopted";
