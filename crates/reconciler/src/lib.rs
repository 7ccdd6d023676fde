//! Controllers that apply the migration, trust and inventory plans.

pub mod migration;
