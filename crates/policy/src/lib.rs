//! Admission rules: pure functions from objects and cluster facts to findings. The webhook, `check` and
//! `audit` all call [`judge`] or [`audit`].

pub mod budget;
pub mod codes;
mod decode;
mod deployment_policy;
mod facts;
mod finding;
pub mod graph;

mod judge;
mod legacy;
mod migration_guards;
mod nodes;
mod nodewright;
mod object;

mod findings;
mod selector;

pub use deployment_policy::{judge_policy_deletion, strategy_defaults};
pub use facts::{Facts, PolicyFact};
pub use finding::{Effect, Finding, Rule, Severity};
pub use judge::{audit, judge, judge_decoding};
pub use migration_guards::could_start_early;
pub use nodes::{NodeSet, Nodes};
pub use object::Object;
