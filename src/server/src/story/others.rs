//! The questions that no HPA is known to ask: those of people, and all of them where the HPAs cannot be watched.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use tidegauge_engine::{Objects, Request};
use tidegauge_source::text::one_line;

use super::answer::Answer;
use super::question::{Asked, Question};
use super::timeline::Second;

const MAX_QUESTIONS: usize = 8192;
const MAX_SELECTOR_CHARS: usize = 200;
const POINTS: usize = 64;
pub const KEPT_FOR: Second = 15 * 60;
const SWEEP_PERIOD: Second = 10;

#[derive(Default)]
pub struct Others {
    /// By the hash of the request, so that a known question costs no allocation.
    questions: HashMap<u64, Other>,
    hasher: RandomState,
    swept_at: Second,
    logged_at: Option<Second>,
}

pub struct Other {
    pub question: Question,
    pub is_repeated: bool,
}

impl Others {
    /// `is_defined` says whether the request names a metric that we have. It is called only for a new question.
    pub fn record(&mut self, request: &Request<'_>, answer: Answer, now: Second, is_defined: impl FnOnce() -> bool) {
        self.sweep(now);
        let objects = request.objects.map(|objects| (objects.resource, objects.names, objects.selector));
        let key = self.hasher.hash_one((request.namespace, request.metric, request.selector, objects));
        if !self.questions.contains_key(&key) && (self.questions.len() >= MAX_QUESTIONS || !is_defined()) {
            return;
        }
        let new = || Other { question: Question::new(asked(request)), is_repeated: false };
        let other = self.questions.entry(key).and_modify(|other| other.is_repeated = true).or_insert_with(new);
        other.question.record(answer, now, POINTS);
        // Anyone may ask ever new questions, and must not flood the log. A change that waits is logged when asked again.
        if self.logged_at != Some(now) && other.question.log_change(None) {
            self.logged_at = Some(now);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Other> {
        self.questions.values()
    }

    /// Forgets what is old and, when the room is used up, what was asked only once.
    fn sweep(&mut self, now: Second) {
        if now < self.swept_at + SWEEP_PERIOD {
            return;
        }
        self.swept_at = now;
        let is_full = self.questions.len() >= MAX_QUESTIONS;
        self.questions.retain(|_, other| {
            let is_recent = other.question.latest.as_ref().is_some_and(|latest| now < latest.at + KEPT_FOR);
            is_recent && (other.is_repeated || !is_full)
        });
    }
}

fn asked(request: &Request<'_>) -> Asked {
    let objects = match request.objects {
        Some(Objects { resource, selector: Some(selector), .. }) => format!("{resource}/* {selector}"),
        Some(Objects { resource, names, .. }) => format!("{resource}/{}", names.concat()),
        None => String::new(),
    };
    Asked {
        namespace: request.namespace.map(|namespace| one_line(namespace, MAX_SELECTOR_CHARS)),
        metric: request.metric.into(),
        selector: one_line(&format!("{objects} {}", request.selector), MAX_SELECTOR_CHARS),
    }
}

#[cfg(test)]
mod tests {
    use super::super::answer::State;
    use super::*;

    #[test]
    fn a_flood_of_new_questions_stays_within_the_limit_and_leaves_the_steady_one() {
        let mut others = Others::default();
        let mut ask = |selector: &str, now| {
            let selector = &selector.parse().unwrap();
            let request = Request { metric: "m", namespace: Some("shop"), selector, objects: None };
            others.record(&request, Answer::plain(State::Fresh, Some(1.0)), now, || true);
            assert!(others.questions.len() <= MAX_QUESTIONS);
        };
        ask("queue=mail", 0);
        ask("queue=mail", 1);
        for number in 0..MAX_QUESTIONS + 100 {
            ask(&format!("queue=q{number}"), 2);
        }
        ask("queue=late", 20);
        let mut kept: Vec<&str> = others.iter().map(|other| other.question.asked.selector.as_str()).collect();
        kept.sort_unstable();
        assert_eq!(kept, ["queue=late", "queue=mail"]);
    }
}
