//! The teams' `MetricSource` and `Metric` objects and their labelled Secrets: a watch of them, and their status.

mod holdings;
mod status;
mod watch;
mod wire;

pub use self::holdings::{Holdings, Object, ObjectKind, READABLE_LABEL, Unreadable};
pub use self::status::{Condition, ConditionStatus, StatusWriter};
pub use self::watch::{Changes, TeamWatch, list_secrets};
