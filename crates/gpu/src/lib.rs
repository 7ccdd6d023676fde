//! GPU inventory, NVLink cliques and placement hints as pure plans.
//!
//! The inputs are what a stock cluster publishes: the PCI lists of Node Feature Discovery (NFD) and the
//! node labels of GPU Feature Discovery (GFD). Missing data means unknown, never zero.

mod approval;
pub mod clique;
pub mod features;
pub mod keys;
pub mod listing;
mod naming;
mod node;
mod placement;
pub mod plan;
pub mod prerequisites;
pub mod resources;
mod settings;

pub use node::{GpuNode, NodeGpus};
pub use placement::{Placement, PlacementSettings};
pub use resources::crds;
pub use settings::{CliqueSource, InventorySettings, ManagedNodes};
