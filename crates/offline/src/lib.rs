//! Manifests on disk: reading, checking, rewriting and reporting.
