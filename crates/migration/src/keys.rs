//! The keys that only the migration reads. Later versions must keep reading them.

/// On a parked NodeWright: why it was parked. It stays if a user takes over by removing `PARKED`.
pub const PARKED_FOR: &str = "gatewright.dev/parked-for";
pub const FOR_MIGRATION: &str = "migration";
pub const FOR_ROLLBACK: &str = "rollback";
/// On a target: the digest of the spec that we last wrote.
pub const MIRRORED_SPEC: &str = "gatewright.dev/mirrored-spec";
/// On a NodeWright: which of `pause` and `disable` came from its Skyhook and not from a user.
pub const INHERITED: &str = "gatewright.dev/inherited";
/// A condition of a NodeWright. Its message holds the digest of the status that was carried over.
pub const STATUS_CARRIED: &str = "gatewright.dev/StatusCarried";

/// On a node: which of its shared keys (those of no one Skyhook) have been copied, separated by commas.
pub const ADOPTED: &str = "gatewright.dev/adopted";
