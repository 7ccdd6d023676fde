//! Rules on a NodeWright, and on a Skyhook that is created or still live.

rules! {
    NAME_TOO_LONG = "name-too-long", Deny,
        "The name has more than 53 characters. The operator keeps each node's state in an annotation named after the object; that key would be illegal, and the error stalls the operator for every object.",
        "Use a name of at most 50 characters.";
    NAME_LONG = "name-long", Warn,
        "The name has 51 to 53 characters, too many for the node annotations that record a drain.",
        "Use a name of at most 50 characters.";
    PAUSE_DISABLE_VALUE = "pause-disable-value", Warn,
        "The pause or disable annotation is neither `true` nor `false`. The operator acts on exactly `true`.",
        "Write \"true\", in lower case.";
    LEGACY_ANNOTATION_IGNORED = "legacy-annotation-ignored", Warn,
        "A NodeWright has the pause or disable annotation of the legacy group, which nothing reads there.",
        "Use the same annotation with the prefix nodewright.nvidia.com.";
    BUDGET_BOTH = "budget-both", Deny,
        "`interruptionBudget` sets both `percent` and `count`. Zero counts as set.",
        "Keep one of them.";
    BUDGET_ZERO = "budget-zero", Warn,
        "A budget of zero looks like a stop, but the operator still works on one node at a time.",
        "To stop a rollout, use the pause annotation.";
    POLICY_AND_BUDGET = "policy-and-budget", Deny,
        "Both `deploymentPolicy` and `interruptionBudget` are set, and only one can pace the rollout.",
        "Remove one of them.";
    POLICY_NOT_FOUND = "policy-not-found", Deny,
        "`deploymentPolicy` names a policy that does not exist in the object's own API group.",
        "Create the policy first, in the same API group.";
    EVERY_NODE_AT_ONCE = "every-node-at-once", Warn,
        "There is no selector, no budget and no policy, so the packages run on every node at once.",
        "Set nodeSelectors, and interruptionBudget or deploymentPolicy.";
    REBOOTS_ALL_AT_ONCE = "reboots-all-at-once", Warn,
        "The change needs a reboot, and the first batch holds all of the two or more selected nodes.",
        "Lower the budget or the first batch; gatewright plan shows the effect.";
    SELECTOR_MATCHES_NO_NODE = "selector-matches-no-node", Warn,
        "`nodeSelectors` matches no node of the cluster, so nothing runs.",
        "Compare it with kubectl get nodes --show-labels.";
    NODE_SELECTOR = "node-selector", Deny,
        "`nodeSelectors` is not a valid label selector.",
        "Correct the key, value or operator that the message names.";
    POD_SELECTOR = "pod-selector", Deny,
        "`podNonInterruptLabels` is not a valid label selector.",
        "Correct the key, value or operator that the message names.";
    DURATION_INVALID = "duration-invalid", Undecodable,
        "A duration is not one that Go reads. Once it is stored, the operator can list none of these objects.",
        "Write it like 90s, 10m or 48h.";
    QUANTITY_INVALID = "quantity-invalid", Undecodable,
        "A quantity is not one that Kubernetes reads, or has more than 38 significant digits or an exponent above 1000.",
        "Write it like 500m, 2 or 256Mi.";
    DRAIN_TIMEOUT_NEGATIVE = "drain-timeout-negative", Deny,
        "`drainConfig.timeout` is below zero.",
        "Use zero or more, or leave it out.";
    DRAIN_GRACE_NEGATIVE = "drain-grace-negative", Deny,
        "`drainConfig.gracePeriod` is below zero.",
        "Use zero or more, or leave it out.";
    NEEDS_RUNTIME_REQUIRED = "needs-runtime-required", Warn,
        "`autoTaintNewNodes` or `runtimeRequiredCordonAfter` is set without `runtimeRequired`, and so has no effect.",
        "Set runtimeRequired: true, or remove the field.";
    TOLERATION_INVALID = "toleration-invalid", Warn,
        "Kubernetes would refuse a package pod with this entry of `additionalTolerations`.",
        "Correct it, or no package pod can be created.";
    PACKAGE_NAME = "package-name", Deny,
        "A package's key is not a name that the operator takes.",
        "Use 2 to 43 lower-case letters, digits and dashes, with a letter first and last.";
    PACKAGE_NAME_MISMATCH = "package-name-mismatch", Deny,
        "A package's `name` differs from its key.",
        "Remove name: the key is the name.";
    PACKAGE_LABEL = "package-label", Deny,
        "`<package>-<version>` is not a legal label value, so the operator cannot create the package's pod.",
        "Drop any +build part, end the version in a letter or digit, and keep name and version within 62 characters.";
    PACKAGE_VOLUME_NAME = "package-volume-name", Deny,
        "A package with a `configMap` is named `root-mount`, like a volume that its pod already has.",
        "Rename the package.";
    VERSION_SEMVER = "version-semver", Deny,
        "`version` is not a semantic version.",
        "Write it like 1.2.3, v1.2 or 1.2.3-rc.1, with no leading zeros.";
    IMAGE_INLINE_TAG = "image-inline-tag", Deny,
        "`image` has a tag. The operator adds `version` as the tag. A registry's port is fine.",
        "Put the tag in version.";
    IMAGE_INLINE_DIGEST = "image-inline-digest", Deny,
        "`image` has a digest, and with the version added it could not be pulled.",
        "Put the digest in containerSHA.";
    IMAGE_SYNTAX = "image-syntax", Warn,
        "`image` or `agentImageOverride` is not a reference that a container runtime can pull.",
        "Write host/path, with a lower-case path and no scheme.";
    CONFIG_MAP_KEY = "config-map-key", Deny,
        "A `configMap` key is illegal in a ConfigMap, and the error stalls the operator for every object.",
        "Use up to 253 letters, digits, '-', '_' and '.', not starting with '..'.";
    CONFIG_MAP_SIZE = "config-map-size", Deny,
        "A package's `configMap` holds more than the 1 MiB that a ConfigMap takes.",
        "Move large files into the package's image.";
    CONFIG_MAP_NAME = "config-map-name", Deny,
        "The package's ConfigMap is named after its version, and a name cannot have a dash next to a dot.",
        "Use a version with no '-' next to a '.'.";
    CONFIG_INTERRUPT_KEY = "config-interrupt-key", Deny,
        "A `configInterrupts` key has no `*` and is not a key of the package's `configMap`.",
        "Use a key of configMap, or a glob with '*'.";
    CONFIG_INTERRUPT_GLOB = "config-interrupt-glob", Deny,
        "A `configInterrupts` glob is malformed, or matches no key of the package's `configMap`.",
        "Correct the glob, or remove it.";
    INTERRUPT_WITHOUT_SERVICES = "interrupt-without-services", Warn,
        "An interrupt of the type `service` lists no services.",
        "List the services, or use restartAllServices.";
    ENV_INVALID = "env-invalid", Warn,
        "Kubernetes would refuse a package pod with this entry of `env`.",
        "Correct it, or the package's pod cannot be created.";
    RESOURCES_PARTIAL = "resources-partial", Deny,
        "`resources` sets some of its four quantities but not all. Zero counts as not set.",
        "Set all four to more than zero, or none.";
    RESOURCES_LIMIT_BELOW_REQUEST = "resources-limit-below-request", Deny,
        "A limit is below its request.",
        "Raise the limit or lower the request.";
    RESOURCES_NOT_POSITIVE = "resources-not-positive", Deny,
        "A quantity in `resources` is negative.",
        "Use more than zero.";
    STAGE_TIMEOUT_NEGATIVE = "stage-timeout-negative", Deny,
        "`stageTimeout` is below zero.",
        "Use zero or more, or leave it out.";
    GRACEFUL_SHUTDOWN_NEGATIVE = "graceful-shutdown-negative", Warn,
        "`gracefulShutdown` is below zero, which leaves the package's pod no time to stop.",
        "Use zero or more, or leave it out.";
    DEPENDENCY_VERSION_EMPTY = "dependency-version-empty", Deny,
        "A `dependsOn` entry has no version.",
        "Give the version that the other package has.";
    DEPENDENCY_MISSING = "dependency-missing", Deny,
        "A `dependsOn` entry names no package of this object with exactly that version string.",
        "Add the package to this object, or remove the dependency.";
    DEPENDENCY_CYCLE = "dependency-cycle", Deny,
        "Packages depend on each other in a circle, so none of them would ever run.",
        "Remove one of these dependencies.";
    UNINSTALL_APPLY_WITHOUT_ENABLED = "uninstall-apply-without-enabled", Deny,
        "`uninstall.apply` is true while `uninstall.enabled` is not.",
        "Set enabled: true if the package can uninstall itself; otherwise remove apply.";
    UNINSTALL_NEVER_INSTALLS = "uninstall-never-installs", Warn,
        "`uninstall.apply` is true on a new package or a new version, which therefore never installs.",
        "Set apply: false to install it.";
    UNINSTALL_INTERRUPT_REMOVED = "uninstall-interrupt-removed", Warn,
        "`interrupt` is removed from a package that is being uninstalled, which can strand a node.",
        "Keep it until the uninstall has finished.";
    UNINSTALL_CANCELLED = "uninstall-cancelled", Warn,
        "An uninstall is switched off, so nodes that were already cleaned install the package again.",
        "To be rid of it, let the uninstall finish and remove the package.";
    PACKAGE_REMOVED_WHILE_INSTALLED = "package-removed-while-installed", Deny,
        "A package with `uninstall.enabled` is removed while some node still has it.",
        "Set uninstall.apply: true, wait until no node has it, then remove it.";
    DOWNGRADE_WITHOUT_UNINSTALL = "downgrade-without-uninstall", Deny,
        "A package with `uninstall.enabled` goes to a lower version without having been uninstalled.",
        "Set uninstall.apply: true at the present version, wait until no node has it, then lower the version.";
    DOWNGRADE_UNINSTALL_INCOMPLETE = "downgrade-uninstall-incomplete", Deny,
        "A package goes to a lower version while its uninstall is still under way.",
        "Wait until no node has the present version, then apply this again.";
}
