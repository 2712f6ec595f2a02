//! A metric's state, from the states of its questions.

use std::collections::HashMap;

use tidegauge_engine::{Engine, Fingerprint, MetricReport};

use crate::story::{Asked, HpaId, Latest, Question, Records, Second, State};

/// An answer older than this says nothing about the present.
const IDLE_AFTER: Second = 300;
/// Where no HPA is known, a question that others have outlasted by this is taken to have been given up.
const OUTLASTED_BY: Second = 60;

pub struct Answered<'a> {
    pub question: &'a Question,
    pub latest: &'a Latest,
    pub hpa: Option<&'a HpaId>,
    weight: Weight,
}

/// Only the questions of the greatest weight decide a metric's state.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    Idle,
    /// A wrong request that came once, as from somebody who tries things by hand.
    Slip,
    Other,
    Hpa,
}

impl Weight {
    fn of(latest: &Latest, is_of_hpa: bool, is_repeated: bool, now: Second) -> Self {
        if now.saturating_sub(latest.at) >= IDLE_AFTER {
            Self::Idle
        } else if is_of_hpa {
            Self::Hpa
        } else if latest.answer.blames_the_request() && !is_repeated {
            Self::Slip
        } else {
            Self::Other
        }
    }
}

/// The questions of one metric. Those that decide its state come first, the worst first, then the highest.
#[derive(Default)]
pub struct Questions<'a> {
    pub all: Vec<Answered<'a>>,
    deciding: usize,
}

/// The worst state and the highest value of some answers, so that neither alternates between selectors.
#[derive(Clone, Copy, Debug)]
pub struct Summary {
    pub state: State,
    pub value: Option<f64>,
}

/// By the fingerprint of each metric, since two namespaces may each have a metric of one name.
pub fn by_metric<'a>(records: &'a Records, engine: &Engine, now: Second) -> HashMap<Fingerprint, Questions<'a>> {
    let mut metrics: HashMap<Fingerprint, Questions> = HashMap::new();
    let mut add = |question: &'a Question, hpa: Option<&'a HpaId>, is_repeated: bool| {
        let Some(latest) = &question.latest else { return };
        let catalog = engine.catalog_for(question.asked.namespace.as_deref(), &question.asked.metric);
        let Some(metric) = catalog.get(&question.asked.metric) else { return };
        let weight = Weight::of(latest, hpa.is_some(), is_repeated, now);
        metrics.entry(metric.fingerprint).or_default().all.push(Answered { question, latest, hpa, weight });
    };
    for (id, story) in &records.hpas {
        story.metrics.iter().for_each(|metric| add(&metric.question, Some(id), true));
    }
    records.others.iter().for_each(|other| add(&other.question, None, other.is_repeated));
    metrics.values_mut().for_each(Questions::rank);
    metrics
}

impl<'a> Questions<'a> {
    pub fn deciding(&self) -> &[Answered<'a>] {
        &self.all[..self.deciding]
    }

    /// That of the metric of `report`, whose questions these are. With none that counts, it is that of its last use,
    /// as an input for one.
    pub fn summary(&self, report: &MetricReport) -> Summary {
        if let Some(worst) = self.deciding().first() {
            let values = self.deciding().iter().filter_map(|answered| answered.latest.answer.value);
            return Summary { state: worst.latest.answer.state, value: values.reduce(f64::max) };
        }
        match report.last_use {
            Some(last) if last.at.elapsed().as_secs() < IDLE_AFTER.into() => {
                Summary { state: last.state.into(), value: last.value }
            }
            _ => Summary { state: State::Idle, value: None },
        }
    }

    fn rank(&mut self) {
        let others = self.all.iter().filter(|answered| answered.weight == Weight::Other);
        let newest = others.map(|answered| answered.latest.at).max().unwrap_or_default();
        for answered in &mut self.all {
            if answered.weight == Weight::Other && answered.latest.at + OUTLASTED_BY < newest {
                answered.weight = Weight::Idle;
            }
        }
        self.all.sort_by(|left, right| {
            let rank = |answered: &Answered| (answered.weight, answered.latest.answer.severity());
            let value = |answered: &Answered| answered.latest.answer.value.unwrap_or_default();
            let by_value = || value(right).total_cmp(&value(left));
            rank(right).cmp(&rank(left)).then_with(by_value).then_with(|| left.asked().cmp(right.asked()))
        });
        self.deciding = match self.all.first().map(|first| first.weight) {
            None | Some(Weight::Idle) => 0,
            Some(greatest) => self.all.partition_point(|answered| answered.weight == greatest),
        };
    }
}

impl Answered<'_> {
    pub fn asked(&self) -> &Asked {
        &self.question.asked
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::story::Answer;

    /// The state at second 1,000 of a metric whose questions were last answered so.
    fn state(answers: &[(Weight, Second, State)]) -> State {
        let question = |&(_, at, state): &(Weight, Second, State)| {
            let mut question = Question::new(Asked { namespace: None, metric: "m".into(), selector: String::new() });
            let answer =
                if state == State::Failing { Answer::failure("down", None) } else { Answer::plain(state, None) };
            question.record(answer, at, 16);
            question
        };
        let asked: Vec<Question> = answers.iter().map(question).collect();
        let mut questions = Questions::default();
        for (question, (weight, ..)) in asked.iter().zip(answers) {
            let latest = question.latest.as_ref().unwrap();
            questions.all.push(Answered { question, latest, hpa: None, weight: *weight });
        }
        questions.rank();
        questions.deciding().first().map_or(State::Idle, |worst| worst.latest.answer.state)
    }

    #[test]
    fn the_worst_of_the_questions_that_count_decides() {
        use State::{Failing, Fresh};
        assert_eq!(state(&[(Weight::Hpa, 990, Failing), (Weight::Hpa, 999, Fresh)]), Failing);
        assert_eq!(state(&[(Weight::Hpa, 990, Fresh), (Weight::Other, 999, Failing)]), Fresh);
        assert_eq!(state(&[(Weight::Other, 990, Fresh), (Weight::Slip, 999, Failing)]), Fresh);
        assert_eq!(state(&[(Weight::Other, 990, Failing), (Weight::Other, 999, Fresh)]), Failing);
        assert_eq!(state(&[(Weight::Other, 900, Failing), (Weight::Other, 999, Fresh)]), Fresh);
        assert_eq!(state(&[(Weight::Idle, 0, Failing)]), State::Idle);
    }

    #[test]
    fn a_question_is_idle_five_minutes_after_its_last_answer() {
        let latest = Latest { answer: Answer::failure("down", None), at: 100, since: 0 };
        assert!(Weight::of(&latest, true, true, 399) == Weight::Hpa);
        assert!(Weight::of(&latest, true, true, 400) == Weight::Idle);
    }
}
