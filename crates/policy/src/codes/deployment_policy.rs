//! Rules on a DeploymentPolicy of either group.

rules! {
    POLICY_BUDGET = "policy-budget", Deny,
        "A budget has neither or both of `percent` and `count`.",
        "Set exactly one of them.";
    POLICY_STRATEGY = "policy-strategy", Deny,
        "A strategy has none or several of `fixed`, `linear` and `exponential`.",
        "Set exactly one of fixed, linear and exponential; {} takes its defaults.";
    COMPARTMENT_NAME_RESERVED = "compartment-name-reserved", Deny,
        "A compartment is named `__default__`, the operator's name for the nodes that no compartment selects.",
        "Choose another name, or set spec.default.";
    COMPARTMENT_NAME_DUPLICATE = "compartment-name-duplicate", Deny,
        "Two compartments have the same name.",
        "Give each compartment a name of its own.";
    COMPARTMENT_SELECTOR = "compartment-selector", Deny,
        "A compartment's selector is not a valid label selector.",
        "Correct the key, value or operator that the message names.";
    COMPARTMENT_SELECTOR_DUPLICATE = "compartment-selector-duplicate", Deny,
        "Two compartments have identical selectors, so one of them would never get a node. Overlap is fine.",
        "Merge the two, or change one selector.";
    POLICY_IN_USE = "policy-in-use", Guard,
        "A policy is deleted while objects of its API group name it. Paused, disabled and terminating ones count.",
        "Delete those objects or point them at another policy first.";
}
