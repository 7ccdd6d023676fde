//! The NodeWright and Skyhook API as data: kinds, specs, CRDs, and values with the meaning that Go
//! gives them. It also knows the operator's keys, and how to recognise it. It does no I/O.

pub mod crd;
mod duration;
pub mod equality;
mod fields;
pub mod glob;
pub mod keys;
mod kind;
pub mod node_keys;
mod number;
mod operator;
mod package;
mod pod_fields;
mod policy;
mod quantity;
mod selector;
pub mod setting;
mod spec;
pub mod status;
mod version;

pub use duration::{DurationError, GoDuration, parse_nanos};
pub use fields::{List, MAX_ENTRIES, Map, Section, Text};
pub use kind::{Group, Kind};
pub use operator::{DetectedOperator, Mode, OPERATOR_SELECTOR, Operator, OperatorSettings, Workload};
pub use package::{Interrupt, Package, Resources};
pub use pod_fields::{EnvSource, EnvVar, Toleration};
pub use policy::{
    Budget, Compartment, DEFAULT_COMPARTMENT, DefaultCompartment, PolicySpec, Strategy, StrategyParameters,
};
pub use quantity::{Quantity, QuantityError, QuantityText};
pub use selector::{Expression, Requirement, Selector};
pub use spec::{DrainConfig, InterruptionBudget, Spec};
pub use version::Version;
