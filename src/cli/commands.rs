//! One module per subcommand. Each has its `Args`, whose doc comment is its help, and a `run`.

pub mod audit;
pub mod check;
pub mod completions;
pub mod crds;
pub mod doctor;
pub mod explain;
pub mod gpus;
pub mod inject;
pub mod install_trust;
pub mod migrate;
pub mod plan;
pub mod serve;
pub mod status;
pub mod trust;
