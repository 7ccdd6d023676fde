//! Read-only views of a cluster as pure reports: audit and blast radius.
