//! What one request got, in the few words that the page, `/metrics` and events share.

use std::sync::Arc;

use serde::{Serialize, Serializer};
use tidegauge_engine::{self as engine, Code, Value};
use tidegauge_source::text::one_line;

const MAX_CAUSE_CHARS: usize = 1000;

/// The worse of two is the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    /// Nothing was asked.
    Idle,
    Fresh,
    Forwarded,
    Floor,
    Partial,
    /// A number that the source, the engine or another adapter warns about.
    Warning,
    Held,
    Fallback,
    Failing,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    pub state: State,
    /// The sum of the items.
    pub value: Option<f64>,
    /// The error or the warnings, if something has gone wrong. A planned floor or a slow call has not.
    pub cause: Option<Arc<str>>,
    code: Option<Code>,
}

/// What has gone wrong, without the words, which may change from one answer to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trouble {
    pub state: State,
    pub code: Option<Code>,
}

impl Answer {
    pub fn of_value(value: &Value) -> Self {
        let mut answer = Self::plain(value.provenance.state().into(), Some(value.total()));
        let trouble = value.provenance.trouble();
        if trouble.is_none() && !value.has_remarks() {
            return answer;
        }
        match trouble {
            Some(cause) => answer.code = Some(cause.code()),
            None => answer.state = State::Warning,
        }
        let warnings: Vec<String> = value.warnings().into_iter().map(|warning| warning.text).collect();
        let text = warnings.join("; ");
        // Wherever the cause is shown, the state stands beside it.
        let state = format!("{}: ", answer.state.as_str());
        answer.because(text.strip_prefix(&state).unwrap_or(&text))
    }

    pub fn failure(message: &str, code: Option<Code>) -> Self {
        Self { code, ..Self::plain(State::Failing, None) }.because(message)
    }

    pub fn forwarded(value: Option<f64>, warnings: &[&str]) -> Self {
        if warnings.is_empty() {
            return Self::plain(State::Forwarded, value);
        }
        let cause = format!("forwarded, with the warning {}", warnings.join("; "));
        Self::plain(State::Warning, value).because(&cause)
    }

    pub fn plain(state: State, value: Option<f64>) -> Self {
        Self { state, value, cause: None, code: None }
    }

    pub fn because(self, cause: &str) -> Self {
        Self { cause: Some(one_line(cause, MAX_CAUSE_CHARS).into()), ..self }
    }

    pub fn trouble(&self) -> Option<Trouble> {
        self.cause.is_some().then_some(Trouble { state: self.state, code: self.code })
    }

    /// Whether the fault is the request's, and not the metric's.
    pub fn blames_the_request(&self) -> bool {
        self.code.is_some_and(|code| code.refuses_the_request() || code.is_mismatch())
    }

    /// Whether the metric's own origin gave a number just now, and it was served.
    pub fn rests_on_current_signals(&self) -> bool {
        let is_served = matches!(self.code, None | Some(Code::WindowFilling | Code::Incomplete));
        is_served && self.state != State::Failing
    }

    /// The worse of two answers has the greater.
    pub fn severity(&self) -> (bool, State) {
        (self.cause.is_some(), self.state)
    }
}

impl State {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::Fresh => "fresh",
            Self::Forwarded => "forwarded",
            Self::Floor => "floor",
            Self::Partial => "partial",
            Self::Warning => "warning",
            Self::Held => "held",
            Self::Fallback => "fallback",
            Self::Failing => "failing",
        }
    }
}

impl Serialize for State {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl From<engine::State> for State {
    fn from(state: engine::State) -> Self {
        match state {
            engine::State::Fresh => Self::Fresh,
            engine::State::Partial => Self::Partial,
            engine::State::Floor => Self::Floor,
            engine::State::Fallback => Self::Fallback,
            engine::State::Held => Self::Held,
            engine::State::Failing => Self::Failing,
        }
    }
}
