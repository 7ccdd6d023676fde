//! Logs: one JSON object a line, on standard error.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

const LEVELS: [&str; 5] = ["error", "warn", "info", "debug", "trace"];

#[expect(missing_docs, reason = "clap would show it in place of the help of each command that has this flag")]
#[derive(Clone, Copy, clap::Args)]
pub struct LogArgs {
    /// Least severe level that is logged
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    #[arg(value_parser = PossibleValuesParser::new(LEVELS).try_map(|level| level.parse::<LevelFilter>()))]
    log_level: LevelFilter,
}

/// Only our own crates log. Libraries are silent at every level, because kube logs whole response
/// bodies, Secrets included, when it cannot decode them.
pub fn init(args: LogArgs) {
    let lines = tracing_subscriber::fmt::layer()
        .json()
        .flatten_event(true)
        .with_current_span(false)
        .with_span_list(false)
        .with_target(false)
        .log_internal_errors(false)
        .with_writer(std::io::stderr);
    // This fails only if a subscriber is installed already, which then stays.
    let _ = tracing_subscriber::registry()
        .with(Targets::new().with_target("gatewright", args.log_level))
        .with(lines)
        .try_init();
}
