//! The reconciler program and the GPU inventory, under the chart's RBAC and fence.

mod approval;
mod exec;
mod inventory;
mod kubelet;
mod placement;
mod program;
mod site;
