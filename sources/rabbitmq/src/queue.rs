//! One queue as the broker reports it, and the measures that can be read from that.

use std::time::{SystemTime, UNIX_EPOCH};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use tidegauge_source::{ErrorKind, Measure, SettingErrors, SourceError};

/// How far a publisher's clock may be ahead of ours.
const MAX_SKEW_SECONDS: f64 = 60.0;

/// Where the broker takes its numbers from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    /// The queues themselves. They give only counts.
    Live,
    /// Seconds old, and absent for a new queue or where their collector is off.
    Statistics,
}

/// The measures that RabbitMQ gives truly.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Figure {
    Backlog,
    Waiting,
    Running,
    Age,
}

impl Figure {
    pub fn of(measure: Measure) -> Result<Self, SettingErrors> {
        let reason = match measure {
            Measure::Backlog => return Ok(Self::Backlog),
            Measure::Waiting => return Ok(Self::Waiting),
            Measure::Running => return Ok(Self::Running),
            Measure::Age => return Ok(Self::Age),
            Measure::Arrived => "RabbitMQ's counter misses messages that arrive by dead-lettering, as retries do",
            Measure::Completed => "RabbitMQ's counters miss messages that workers reject",
            _ => "RabbitMQ does not give this measure",
        };
        Err(SettingErrors::one("measure", reason, "use backlog, waiting, running or age"))
    }

    pub fn view(self) -> View {
        if self == Self::Age { View::Statistics } else { View::Live }
    }

    pub fn measure(self) -> Measure {
        match self {
            Self::Backlog => Measure::Backlog,
            Self::Waiting => Measure::Waiting,
            Self::Running => Measure::Running,
            Self::Age => Measure::Age,
        }
    }
}

#[derive(Deserialize)]
pub struct Queue {
    pub name: String,
    pub vhost: String,
    #[serde(rename = "type")]
    kind: Option<String>,
    state: Option<String>,
    messages_ready: Option<u64>,
    messages_unacknowledged: Option<u64>,
    /// Null or an empty string where there is none.
    head_message_timestamp: Option<Box<RawValue>>,
    #[serde(default)]
    arguments: QueueArguments,
}

#[derive(Default, Deserialize)]
struct QueueArguments {
    #[serde(rename = "x-max-priority")]
    max_priority: Option<IgnoredAny>,
}

impl Queue {
    pub fn is_quorum(&self) -> bool {
        self.kind.as_deref() == Some("quorum")
    }

    pub fn read(&self, figure: Figure) -> Result<f64, SourceError> {
        if self.kind.as_deref() == Some("stream") {
            return Err(self.error(ErrorKind::Rejected, "is a stream, whose count is its size and not a backlog"));
        }
        // A queue that is down still has counts, and they are not true.
        if let Some(state) = &self.state
            && !matches!(state.as_str(), "running" | "idle" | "flow")
        {
            return Err(self.error(ErrorKind::Partial, &format!("is not running; its state is {state}")));
        }
        match figure {
            Figure::Backlog => Ok(self.count(self.messages_ready)? + self.count(self.messages_unacknowledged)?),
            Figure::Waiting => self.count(self.messages_ready),
            Figure::Running => self.count(self.messages_unacknowledged),
            Figure::Age => self.age(),
        }
    }

    fn count(&self, count: Option<u64>) -> Result<f64, SourceError> {
        let problem = "has no counts; if that lasts, check the broker's management_agent.disable_metrics_collector \
                       and management.disable_stats";
        count.map(|count| count as f64).ok_or_else(|| self.error(ErrorKind::Partial, problem))
    }

    fn age(&self) -> Result<f64, SourceError> {
        if self.kind.as_deref() != Some("classic") {
            return Err(self.error(ErrorKind::Rejected, "has no age: only classic queues report one"));
        }
        if self.arguments.max_priority.is_some() {
            return Err(
                self.error(ErrorKind::Rejected, "has no age: with priorities, the next message is not the oldest")
            );
        }
        if self.count(self.messages_ready)? == 0.0 {
            return Ok(0.0);
        }
        let timestamp = self.head_message_timestamp.as_ref().and_then(|json| json.get().parse::<u64>().ok());
        let Some(sent @ 1..) = timestamp else {
            let problem = "has no age: its oldest message has no timestamp; have publishers set one, or give the \
                           broker message_interceptors.incoming.set_header_timestamp.overwrite = false";
            return Err(self.error(ErrorKind::BadReply, problem));
        };
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let age = now.as_secs_f64() - sent as f64;
        if age < -MAX_SKEW_SECONDS {
            let problem =
                "has no age: its oldest message's timestamp is in the future; write seconds, not milliseconds";
            return Err(self.error(ErrorKind::BadReply, problem));
        }
        Ok(age.max(0.0))
    }

    fn error(&self, kind: ErrorKind, problem: &str) -> SourceError {
        SourceError::new(kind, format!("the queue {} {problem}", self.name))
    }
}
