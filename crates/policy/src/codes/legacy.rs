//! Rules on the legacy group and on the migration.

rules! {
    LEGACY_DEPRECATED = "legacy-deprecated", Warn,
        "The group `skyhook.nvidia.com` is deprecated, and a later operator will not serve it.",
        "gatewright migrate rewrites manifests.";
    LEGACY_READ_ONLY = "legacy-read-only", Deny,
        "The spec, or the pause or disable annotation, of a legacy object is changed, and no operator reads it any more. Applying an unchanged manifest again is fine.",
        "Edit the object of the same name in nodewright.nvidia.com instead.";
    MIGRATION_EARLY_CREATE = "migration-early-create", Guard,
        "A NodeWright is created while the Skyhook of that name has not been migrated. It would start without the nodes' state and run every package again.",
        "Wait until the reconciler has created it (gatewright status shows what it waits for), or create it parked, with the annotations nodewright.nvidia.com/pause: \"true\" and gatewright.dev/parked: \"false\".";
    MIGRATION_EARLY_UNPAUSE = "migration-early-unpause", Guard,
        "The pause is lifted from a NodeWright that the migration has parked, before its state is known to be complete.",
        "Wait until the reconciler releases it (gatewright status shows what it waits for). To take over at your own risk, remove the annotation gatewright.dev/parked as well.";
}
