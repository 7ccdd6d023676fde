//! Real control planes and product processes for tests and benchmarks.
