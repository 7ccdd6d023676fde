//! The Skyhook to NodeWright migration as a pure plan.

#[derive(Clone, Debug, Default, serde::Deserialize)]
pub struct Settings {}

#[derive(Clone, Debug, Default, serde::Deserialize)]
pub struct OperatorSettings {}
