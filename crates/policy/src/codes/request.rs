//! Rules on a request as a whole.

rules! {
    REQUEST_MALFORMED = "request-malformed", Undecodable,
        "The request is not an `admission.k8s.io/v1` AdmissionReview in JSON, has an unknown operation, or lacks an object that its operation needs.",
        "Send an AdmissionReview as the API server does.";
    NESTING_TOO_DEEP = "nesting-too-deep", Undecodable,
        "A value is nested more than 100 levels deep.",
        "Remove the deeply nested value.";
    WRONG_TYPE = "wrong-type", Undecodable,
        "A known field of `spec` has the wrong JSON type, or is a map or list of more than 20,000 entries.",
        "kubectl explain shows each field's type.";
    SPEC_TOO_LARGE = "spec-too-large", Guard,
        "The spec cannot be checked to the end: it has over 400,000 values, 2,000 faults or 10 wrong types, or its globs times its `configMap` keys come to over 50 million characters.",
        "Correct the other faults, or split the object.";
    REQUEST_TOO_LARGE = "request-too-large", Guard,
        "The review is larger than `server.maxBodyBytes`. It holds the old object as well as the new one.",
        "Make the object smaller, or raise server.maxBodyBytes.";
    OVERLOADED = "overloaded", Guard,
        "The webhook had no room or time for the request. The denial has code 429, which clients retry.",
        "Try again.";
    LOOKUP_FAILED = "lookup-failed", Guard,
        "A rule needed an answer from the API server and got none in time. The denial has code 429, which clients retry.",
        "Try again; if it persists, run gatewright doctor.";
    NOT_CHECKED = "not-checked", Warn,
        "A rule that needs the cluster did not run, because there is none or it could not be read.",
        "That rule needs a cluster.";
    UNEXPECTED_RESOURCE = "unexpected-resource", Warn,
        "The webhook was called for a resource that it has no rules for, and admitted it.",
        "Narrow the rules of the webhook configuration.";
}
