//! GPU inventory, NVLink cliques and placement hints as pure plans.

#[derive(Clone, Debug, Default, serde::Deserialize)]
pub struct InventorySettings {}

#[derive(Clone, Debug, Default, serde::Deserialize)]
pub struct PlacementSettings {}
