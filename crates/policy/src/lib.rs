//! Admission rules: pure functions from objects and cluster facts to findings. The webhook, `check` and
//! `audit` all call [`judge()`] or [`audit`].

pub mod codes;
mod decode;
mod deployment_policy;
mod facts;
mod finding;
mod findings;
mod graph;
mod judge;
mod legacy;
mod migration_guards;
mod nodewright;
mod object;
mod selector;

pub use deployment_policy::{judge_policy_deletion, strategy_defaults};
pub use facts::{Facts, Policies, PolicyFact};
pub use finding::{Effect, Finding, Rule};
pub use judge::{audit, judge, judge_decoding};
pub use migration_guards::could_start_early;
pub use object::Object;
