//! Transport trust: bundles, pod injection and the plan that keeps ConfigMaps in place.

#[derive(Clone, Debug, Default, serde::Deserialize)]
pub struct Settings {}
