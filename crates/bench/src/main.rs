//! Benchmarks of the programs that were built beside this one.

mod cluster;
mod files;
mod inventory;
mod migration;
mod review;
mod trust;

use clap::Parser;

/// Benchmarks of the webhook, the commands and the controllers
#[derive(Parser)]
enum Topic {
    Review(review::Args),
    Attached(review::attached::Args),
    #[command(hide = true)]
    Floor(review::floor::Args),
    Cluster(cluster::Args),
    Files(files::Args),
    Inventory(inventory::Args),
    Migration(migration::Args),
    Trust(trust::Args),
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    match Topic::parse() {
        Topic::Review(args) => review::run(&args).await,
        Topic::Attached(args) => review::attached::run(&args).await,
        Topic::Floor(args) => review::floor::run(&args).await,
        Topic::Cluster(args) => cluster::run(&args),
        Topic::Files(args) => files::run(&args),
        Topic::Inventory(args) => inventory::run(&args),
        Topic::Migration(args) => migration::run(&args),
        Topic::Trust(args) => trust::run(&args).await,
    }
}
