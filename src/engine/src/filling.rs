//! How long a metric's time windows still need to fill.

use std::time::Duration;

use crate::metric::{Metric, Origin};
use crate::scope::Scope;

/// An upper bound, provided that its sources answer from now on. A window starts to fill once its inputs are full.
pub fn time_to_fill<'a>(metric: &'a Metric, scope: Scope<'a>) -> Duration {
    let scope = scope.entering(metric);
    let history = scope.store.metrics.history(metric, &scope.question(metric));
    let left = match (&metric.origin, history) {
        (Origin::Formula { .. }, Some(history)) => history.lock().time_to_fill(),
        (Origin::Formula { formula, .. }, None) => formula.fill_time(),
        // It starts anew after each gap, and does not tell when the last one was.
        (Origin::KeepWaitUnder { .. }, _) => metric.fill_time(),
        (Origin::Source(_), _) => Duration::ZERO,
    };
    let slowest_input = metric.inputs().iter().map(|input| time_to_fill(input, scope)).max();
    metric.fill_time().min(left + slowest_input.unwrap_or_default())
}
