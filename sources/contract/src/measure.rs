//! What can be asked of a queue, in the same words for every source.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Measure {
    /// Waiting plus running.
    #[default]
    Backlog,
    /// Jobs that a free worker could start now.
    Waiting,
    /// Jobs that workers hold.
    Running,
    /// Seconds that the oldest job has waited.
    Age,
    /// A counter of the jobs that have come.
    Arrived,
    /// A counter of the jobs that workers have finished with, failed ones included.
    Completed,
}

impl Measure {
    /// As the config writes it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Backlog => "backlog",
            Self::Waiting => "waiting",
            Self::Running => "running",
            Self::Age => "age",
            Self::Arrived => "arrived",
            Self::Completed => "completed",
        }
    }
}
