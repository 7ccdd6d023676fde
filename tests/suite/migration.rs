//! The migration against a real API server and garbage collector, under the chart's RBAC and fence,
//! with the webhook registered.

mod afterwards;
mod crashes;
mod gate;
mod holds;
mod modes;
mod rollback;
mod scene;
mod settled;
mod snapshot;
mod status;
mod without_crds;
