//! Admission rules: pure functions from objects and cluster facts to findings.

pub mod codes;
mod finding;
mod path;
mod text;

pub use finding::{Effect, Finding, Rule, Severity};
pub use path::{Path, Step};
pub use text::{counted, listed, near_miss, printable, quoted};
