//! One question, which is a metric as one namespace asks it with one selector, and the answers that it got.

use super::answer::{Answer, State, Trouble};
use super::timeline::{Plot, Second, Timeline};

/// With no answer for longer than this, a question is not being asked here. HPAs ask every 15 s.
pub const SILENCE: Second = 120;
/// How long the last answer before a silence is drawn.
const SYNC_PERIOD: Second = 15;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Asked {
    /// Absent for a cluster-scoped object.
    pub namespace: Option<String>,
    pub metric: String,
    /// With the objects that it is about, if any.
    pub selector: String,
}

pub struct Question {
    pub asked: Asked,
    pub latest: Option<Latest>,
    timeline: Timeline,
    logged: Option<Trouble>,
}

#[derive(Clone)]
pub struct Latest {
    pub answer: Answer,
    pub at: Second,
    /// When its trouble began, or the last one ended.
    pub since: Second,
}

impl Asked {
    /// `queue_length{queue=mail}`
    pub fn label(&self) -> String {
        if self.selector.is_empty() { self.metric.clone() } else { format!("{}{{{}}}", self.metric, self.selector) }
    }
}

impl Question {
    pub fn new(asked: Asked) -> Self {
        Self { asked, latest: None, timeline: Timeline::default(), logged: None }
    }

    /// The latest answer, unless a silence has followed it.
    pub fn current(&self, now: Second) -> Option<&Latest> {
        self.latest.as_ref().filter(|latest| now.saturating_sub(latest.at) <= SILENCE)
    }

    pub fn record(&mut self, answer: Answer, now: Second, room: usize) {
        let mut since = now;
        if let Some(before) = self.latest.take() {
            if now.saturating_sub(before.at) > SILENCE {
                self.timeline.record(before.at + SYNC_PERIOD, None, State::Idle, room);
            } else if before.answer.trouble() == answer.trouble() {
                since = before.since;
            }
        }
        self.timeline.record(now, answer.value, answer.state, room);
        self.latest = Some(Latest { answer, at: now, since });
    }

    pub fn plot(&self, now: Second, span: Second) -> Plot {
        let Some(latest) = &self.latest else { return Vec::new() };
        let mut plot = self.timeline.plot(now, span);
        let silence = now.saturating_sub(latest.at);
        if silence > SILENCE {
            plot.push(((silence - SYNC_PERIOD).min(span), None, State::Idle));
        }
        plot
    }

    /// Logs the latest answer if its trouble is not the one logged last, and says whether it did.
    pub fn log_change(&mut self, hpa: Option<&str>) -> bool {
        let Some(Latest { answer, .. }) = &self.latest else { return false };
        if answer.trouble() == self.logged {
            return false;
        }
        self.logged = answer.trouble();
        let Asked { namespace, metric, selector } = &self.asked;
        let state = answer.state.as_str();
        match answer.cause.as_deref() {
            Some(cause) => tracing::warn!(metric, namespace, selector, hpa, state, cause, "metric changed state"),
            None => tracing::info!(metric, namespace, selector, hpa, state, "metric changed state"),
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_silence_is_a_gap_and_not_the_last_number() {
        let mut question = Question::new(Asked { namespace: None, metric: "m".into(), selector: String::new() });
        question.record(Answer::plain(State::Fresh, Some(5.0)), 0, 16);
        question.record(Answer::plain(State::Held, Some(5.0)), 10, 16);
        assert!(question.current(10 + SILENCE).is_some() && question.current(11 + SILENCE).is_none());
        let before = [(1000, Some(5.0), State::Fresh), (990, Some(5.0), State::Held), (975, None, State::Idle)];
        assert_eq!(question.plot(1000, 3600), before);

        question.record(Answer::plain(State::Held, Some(5.0)), 1000, 16);
        assert_eq!(question.plot(1000, 3600), [&before[..], &[(0, Some(5.0), State::Held)]].concat());
    }
}
