//! Logs go to standard error: text for a person at a terminal, one JSON object a line for anything else.

use std::io::{IsTerminal, stderr};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt;
use tracing_subscriber::prelude::*;

/// `RUST_LOG` overrides `level`. Libraries stay silent unless it names them: they log each failed call, where we
/// log changes of state.
pub fn start(level: Level) {
    let chosen = std::env::var("RUST_LOG").ok().filter(|text| !text.is_empty()).and_then(|text| text.parse().ok());
    let filter = chosen.unwrap_or_else(|| Targets::new().with_target("tidegauge", level));
    // Reporting a failed write would panic if it is standard error that has closed.
    let lines = fmt::layer().with_writer(stderr).with_target(false).log_internal_errors(false);
    let lines = if stderr().is_terminal() { lines.boxed() } else { lines.json().flatten_event(true).boxed() };
    // This fails only if logging is already set up.
    let _ = tracing_subscriber::registry().with(filter).with(lines).try_init();
}
