//! Rules on manifest files, which only the commands report.

rules! {
    FILE_SYNTAX = "file-syntax", Deny,
        "kubectl cannot read the document as YAML or JSON, so it would apply nothing from here on.",
        "Correct the text at this position or just before it. Indent with spaces, and quote values that hold `: ` or ` #`.";
    FILE_LIMIT = "file-limit", Deny,
        "The document is nested too deeply, or its aliases expand to far more than any real object holds.",
        "Flatten the document, or use fewer aliases of aliases.";
    FILE_ENCODING = "file-encoding", Warn,
        "The file has bytes that are not UTF-8. kubectl replaces each with U+FFFD, which damages a script or a config file.",
        "Save the file as UTF-8.";
    HELM_TEMPLATE = "helm-template", Deny,
        "A Helm template is not a manifest until it is rendered. It is an error if it names a NodeWright or Skyhook API group, and otherwise a warning.",
        "Check the rendered chart instead: `helm template CHART | gatewright check -`.";
    DUPLICATE_KEY = "duplicate-key", Warn,
        "kubectl keeps only the last of two equal keys, and lets `<<` replace the keys written before it. It says nothing of either.",
        "Remove one of the two, or move `<<` to the top of its mapping.";
    DUPLICATE_OBJECT = "duplicate-object", Warn,
        "One file holds two objects of the same kind and name. kubectl applies both in turn, so the last one replaces the first.",
        "Rename one of the two, or remove it.";
    EMPTY_ENTRY = "empty-entry", Warn,
        "The API server drops an entry that has no value. A selector that loses a label this way selects more nodes than it seems to.",
        "Give the entry a value, write \"\" for an empty one, or remove it.";
    UNKNOWN_KIND = "unknown-kind", Deny,
        "The object looks like a NodeWright, Skyhook or DeploymentPolicy, but no cluster serves its apiVersion and kind together.",
        "Use NodeWright or DeploymentPolicy with nodewright.nvidia.com/v1alpha1, or Skyhook or DeploymentPolicy with skyhook.nvidia.com/v1alpha1.";
    UNKNOWN_FIELD = "unknown-field", Deny,
        "kubectl refuses an unknown field, and other clients drop it silently: a misspelt nodeSelectors then selects every node.",
        "Correct the field's name or its indentation, or remove it.";
    FIELD_TYPE = "field-type", Deny,
        "The value does not have the type that the CRD asks for. YAML reads an unquoted 1.10 as the number 1.1, and yes or on as true.",
        "Write a value of the type that the field takes.";
    FIELD_REQUIRED = "field-required", Deny,
        "The CRD requires this field.",
        "Add the field.";
    FIELD_VALUE = "field-value", Deny,
        "The value is outside the choices, range, length or pattern that the CRD allows.",
        "Use a value that the CRD allows.";
    METADATA_INVALID = "metadata-invalid", Deny,
        "The API server refuses this name, label, annotation or finalizer on any object.",
        "Use letters, digits, `-`, `_` and `.`, at most 63 of them, with a letter or digit at each end. A key may start with a DNS name and `/`.";
    OBJECT_TOO_LARGE = "object-too-large", Deny,
        "The API server takes no request above 3 MiB. From 256 KiB, which is a warning, the object no longer fits the annotation that a client-side `kubectl apply` keeps.",
        "Move large files from configMap into the package's image, or split the object.";
    MIGRATE_BY_HAND = "migrate-by-hand", Deny,
        "`gatewright migrate` leaves a file unchanged when it cannot show that the result differs only in apiVersion, kind and the pause and disable keys.",
        "Change apiVersion, kind and the skyhook.nvidia.com/pause and /disable annotations by hand, and nothing else.";
    MIGRATE_OPERATOR_LABEL = "migrate-operator-label", Warn,
        "The operator stops updating its keys under skyhook.nvidia.com/ and later removes them, so whatever selects or reads them sees a frozen value and then none.",
        "Use the same key under nodewright.nvidia.com/ once the cluster is migrated.";
    MIGRATE_TAINT = "migrate-taint", Warn,
        "The default runtime-required taint is now nodewright.nvidia.com. An operator without the migration bridge never lifts the old one.",
        "Have provisioners set nodewright.nvidia.com=runtime-required:NoSchedule, and tolerate both taints until no node has the old one.";
    MIGRATE_REFERENCE = "migrate-reference", Warn,
        "RBAC rules, Kustomize patch targets, health checks and scripts that name the old group or kind do not apply to the new one.",
        "Name NodeWright, nodewrights and nodewright.nvidia.com here, in addition or instead.";
    MIGRATE_FINALIZER = "migrate-finalizer", Warn,
        "A manifest that was exported from a cluster carries the old operator's finalizer. Nothing removes it from a NodeWright, whose deletion would never finish.",
        "Remove the finalizer from the manifest.";
    MIGRATE_ANNOTATION = "migrate-annotation", Warn,
        "The pause and disable annotations under skyhook.nvidia.com/ mean nothing on a NodeWright.",
        "Set the same annotation under nodewright.nvidia.com/ to the value that you want, and remove this one.";
}
