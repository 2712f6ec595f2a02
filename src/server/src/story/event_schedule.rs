//! When one metric of one HPA is due for an event.

use super::answer::Trouble;
use super::timeline::Second;

/// So many events may come at once, and then one in each period. Changes in between are told as one.
const BURST: Second = 10;
const PERIOD: Second = 120;
/// kube-apiserver forgets events, so a trouble that lasts is looked up again this often.
const RECHECK_PERIOD: Second = 600;

#[derive(Default)]
pub struct EventSchedule {
    last: Option<LastEvent>,
    /// Each event moves this a period on.
    spent_until: Second,
    retry_at: Second,
}

/// What the cluster's events were last found to say, or made to.
struct LastEvent {
    trouble: Option<Trouble>,
    at: Second,
}

impl EventSchedule {
    pub fn is_due(&self, trouble: Option<Trouble>, now: Second) -> bool {
        if now < self.retry_at || self.spent_until > now + (BURST - 1) * PERIOD {
            return false;
        }
        match &self.last {
            Some(last) if last.trouble == trouble => trouble.is_some() && now >= last.at + RECHECK_PERIOD,
            _ => true,
        }
    }

    /// The lowest goes first: a change, then a look that will most likely find none, then a retry. Retries come last,
    /// or a namespace that refuses every event would be due for ever, and the others would get no turn.
    pub fn rank(&self, trouble: Option<Trouble>) -> (Second, bool) {
        let is_routine = self.last.as_ref().and_then(|last| last.trouble) == trouble;
        (self.retry_at, is_routine)
    }

    pub fn settle(&mut self, trouble: Option<Trouble>, has_written: bool, now: Second) {
        self.last = Some(LastEvent { trouble, at: now });
        self.retry_at = 0;
        if has_written {
            self.spent_until = self.spent_until.max(now) + PERIOD;
        }
    }

    pub fn put_off(&mut self, until: Second) {
        self.retry_at = until;
    }

    /// Another replica may have answered and told meanwhile.
    pub fn forget(&mut self) {
        self.last = None;
    }
}

#[cfg(test)]
mod tests {
    use super::super::answer::State;
    use super::*;

    const FAILING: Option<Trouble> = Some(Trouble { state: State::Failing, code: None });

    #[test]
    fn a_flapping_metric_gets_a_burst_then_one_in_each_period_and_its_last_state_is_told() {
        let mut schedule = EventSchedule::default();
        schedule.settle(None, false, 0);
        let mut written = Vec::new();
        for now in 0..4000 {
            let trouble = if now < 3600 && now / 15 % 2 == 1 { FAILING } else { None };
            if schedule.is_due(trouble, now) {
                schedule.settle(trouble, true, now);
                written.push(trouble);
            }
        }
        assert!((35..=42).contains(&written.len()), "{}", written.len());
        assert_eq!(written.last(), Some(&None));
    }

    #[test]
    fn a_refused_event_goes_after_all_others_until_it_is_written() {
        let (mut refused, other) = (EventSchedule::default(), EventSchedule::default());
        assert!(refused.rank(FAILING) < other.rank(None));
        refused.put_off(60);
        assert!(refused.rank(FAILING) > other.rank(None));
        refused.settle(FAILING, true, 60);
        assert!(refused.rank(None) < other.rank(None));
    }

    #[test]
    fn only_a_lasting_trouble_is_looked_up_again() {
        let mut schedule = EventSchedule::default();
        schedule.settle(FAILING, true, 0);
        assert!(!schedule.is_due(FAILING, 599) && schedule.is_due(FAILING, 600));
        schedule.settle(None, true, 600);
        assert!(!schedule.is_due(None, 86_400));
    }
}
