//! When a replica writes a condition. Replicas may disagree, and have no leader, so each keeps to these rules:
//!
//! - It writes when what it finds has changed, or when the status says nothing about the object as it is now.
//! - It corrects a status that hides a failure which it finds. Bad news stands.
//! - So it lets a failure stand that it does not find itself, but for one try later: the other replica may be gone.
//! - Until it has a finding, it takes good news in the status for its own. To find the same later is no change.
//!
//! Only bad news ever answers a write, and nothing but that one try answers bad news. So the writes end.

use std::time::Duration;

use tidegauge_cluster::teams::{Condition, ConditionStatus};
use tokio::time::Instant;

/// Longer than a rollout keeps an old replica beside a new one.
const SECOND_TRY_AFTER: Duration = Duration::from_secs(120);

/// What a replica finds about one condition of one object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub status: ConditionStatus,
    pub reason: String,
    pub message: String,
}

impl Finding {
    pub fn new(status: ConditionStatus, reason: &str, message: impl Into<String>) -> Self {
        Self { status, reason: reason.into(), message: message.into() }
    }

    fn is_stated_by(&self, stored: &Condition) -> bool {
        self.status == stored.status && self.reason == stored.reason && self.message == stored.message
    }
}

#[derive(Default)]
pub struct Opinion {
    /// The latest finding that the status has been seen to state.
    stated: Option<Finding>,
    second_try: SecondTry,
}

#[derive(Clone, Copy, Default)]
enum SecondTry {
    #[default]
    Unused,
    Due(Instant),
    Spent,
}

impl Opinion {
    /// `stored` is absent if the status says nothing about the object's generation.
    pub fn should_write(&mut self, finding: &Finding, stored: Option<&Condition>) -> bool {
        let Some(stored) = stored else { return true };
        if finding.is_stated_by(stored) {
            self.note_stated(finding);
            if let SecondTry::Due(_) = self.second_try {
                self.second_try = SecondTry::Unused;
            }
            return false;
        }
        if self.stated.as_ref() != Some(finding) || finding.status > stored.status {
            return true;
        }
        match self.second_try {
            _ if finding.status == stored.status => false,
            SecondTry::Unused => {
                self.second_try = SecondTry::Due(Instant::now() + SECOND_TRY_AFTER);
                false
            }
            SecondTry::Due(due) => Instant::now() >= due,
            SecondTry::Spent => false,
        }
    }

    /// For a replica that has no finding yet.
    pub fn adopt_good_news(&mut self, stored: &Condition) {
        if stored.status == ConditionStatus::True {
            self.note_stated(&Finding::new(stored.status, &stored.reason, &stored.message));
        }
    }

    pub fn is_contradicted_by(&self, stored: &Condition) -> bool {
        self.stated.as_ref().is_some_and(|stated| stated.status != stored.status)
    }

    pub fn note_written(&mut self, finding: &Finding) {
        if matches!(self.second_try, SecondTry::Due(due) if Instant::now() >= due) {
            self.second_try = SecondTry::Spent;
        }
        self.note_stated(finding);
    }

    fn note_stated(&mut self, finding: &Finding) {
        if self.stated.as_ref() != Some(finding) {
            *self = Self { stated: Some(finding.clone()), second_try: SecondTry::Unused };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Default)]
    struct Status {
        stored: Option<Condition>,
        writes: usize,
    }

    impl Status {
        /// Lets the replicas look at it in turn, every ten seconds for an hour. Returns its message and the writes.
        async fn after_an_hour(&mut self, replicas: &mut [(&mut Opinion, &Finding)]) -> (String, usize) {
            for _ in 0..360 {
                for (opinion, finding) in replicas.iter_mut() {
                    if opinion.should_write(finding, self.stored.as_ref()) {
                        opinion.note_written(finding);
                        self.write(finding);
                    }
                }
                tokio::time::advance(Duration::from_secs(10)).await;
            }
            (self.stored.clone().unwrap().message, std::mem::take(&mut self.writes))
        }

        fn write(&mut self, finding: &Finding) {
            let Finding { status, reason, message } = finding.clone();
            let (r#type, last_transition_time) = Default::default();
            self.stored =
                Some(Condition { r#type, status, reason, message, observed_generation: 1, last_transition_time });
            self.writes += 1;
        }
    }

    fn good() -> Finding {
        Finding::new(ConditionStatus::True, "Read", "good")
    }

    fn bad(message: &str) -> Finding {
        Finding::new(ConditionStatus::False, "SourceFailed", message)
    }

    #[tokio::test(start_paused = true)]
    async fn replicas_that_agree_write_each_change_once() {
        let (mut status, mut a, mut b) = (Status::default(), Opinion::default(), Opinion::default());
        for finding in [good(), bad("refused"), bad("timed out"), good()] {
            let outcome = status.after_an_hour(&mut [(&mut a, &finding), (&mut b, &finding)]).await;
            assert_eq!(outcome, (finding.message, 1));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_failure_that_one_replica_finds_stands_and_the_writes_end() {
        let (mut status, mut a, mut b) = (Status::default(), Opinion::default(), Opinion::default());
        let (good, refused, timed_out) = (good(), bad("refused"), bad("timed out"));
        let replicas = &mut [(&mut a, &refused), (&mut b, &good)];
        assert_eq!(status.after_an_hour(replicas).await, ("refused".into(), 5));
        assert_eq!(status.after_an_hour(replicas).await, ("refused".into(), 0));
        let replicas = &mut [(&mut a, &refused), (&mut b, &timed_out)];
        assert_eq!(status.after_an_hour(replicas).await, ("timed out".into(), 1));
    }

    #[test]
    fn a_first_finding_clears_only_a_failure_that_was_there_before_the_replica() {
        let stating = |finding: &Finding| {
            let mut status = Status::default();
            status.write(finding);
            status.stored.unwrap()
        };
        let refused = stating(&bad("refused"));
        for (at_the_start, clears) in [(good(), false), (bad("refused"), true)] {
            let mut newcomer = Opinion::default();
            newcomer.adopt_good_news(&stating(&at_the_start));
            newcomer.adopt_good_news(&refused);
            assert_eq!(newcomer.should_write(&good(), Some(&refused)), clears);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn the_failure_of_a_replica_that_has_gone_is_cleared() {
        let (mut status, mut survivor) = (Status::default(), Opinion::default());
        status.after_an_hour(&mut [(&mut survivor, &good())]).await;
        status.write(&bad("refused"));
        assert_eq!(status.after_an_hour(&mut [(&mut survivor, &good())]).await, ("good".into(), 2));
    }
}
