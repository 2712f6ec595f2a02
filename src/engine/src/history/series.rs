//! One counter, followed from reading to reading. It books only work that the counter is known to have counted, or
//! that it would have at its latest pace.

use std::time::Duration;

use tokio::time::Instant;

use super::coverage::{Gap, LONGEST_CATCH_UP, UNSEEN_SHARE};
use super::dips::{Dips, Recovery};
use super::ledger::{Ledger, Work};

/// Right after a start, a rise this many times the one before may be the end of a dip that we did not see.
const SUSPECT_RISE: f64 = 20.0;
/// Across a gap, less than this share of the usual work is in doubt.
const SUSPECT_SHORTFALL: f64 = 0.6;

/// A value of the counter, and when it had it.
#[derive(Clone, Copy)]
pub struct Count {
    pub value: f64,
    pub at: Instant,
}

/// How a series came to be followed.
#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    /// Its first value is a true baseline: the series is new, or is read where it counts.
    Exact,
    /// It may come through a scraper. Then it moves in steps, and its first step holds work from before our start.
    Unknown,
    /// The same, and the backend has just been down, so its first value may be very old.
    AfterGap,
}

pub struct Series {
    /// Up to here its work is booked.
    booked: Count,
    /// When its value last changed.
    moved_at: Instant,
    /// Before this, it did work that is not booked.
    complete_since: Option<Instant>,
    /// From the last reading before a gap to its first move after.
    last_gap: Option<Gap>,
    /// What was booked for its latest fall.
    last_guess: Option<Work>,
    phase: Phase,
    pace: Pace,
    dips: Dips,
}

#[derive(Clone, Copy)]
enum Phase {
    /// Each increase is the work since the reading before.
    Steady,
    BeforeFirstMove(Start),
    /// The second move will tell its pace.
    AfterFirstMove {
        first: Count,
        rise: f64,
    },
    /// The first value after a gap may be an old one, so nothing is booked until the counter moves on from it.
    AfterGap(Count),
}

/// Work and time, both fading over the length of the window.
#[derive(Default)]
struct Pace {
    work: f64,
    seconds: f64,
}

impl Pace {
    fn add(&mut self, work: Work, window: Duration) {
        let time = window.min(work.to - work.from);
        let kept = 1.0 - time.div_duration_f64(window);
        self.work = self.work * kept + work.within(work.to - time, work.to);
        self.seconds = self.seconds * kept + time.as_secs_f64();
    }
}

impl Series {
    pub fn new(count: Count, start: Start) -> Self {
        let phase = if start == Start::Exact { Phase::Steady } else { Phase::BeforeFirstMove(start) };
        Self {
            booked: count,
            moved_at: count.at,
            complete_since: None,
            last_gap: None,
            last_guess: None,
            phase,
            pace: Pace::default(),
            dips: Dips::default(),
        }
    }

    pub fn booked_until(&self) -> Instant {
        self.booked.at
    }

    /// Its recent work a second. Absent until it has been followed over two readings.
    pub fn pace(&self) -> Option<f64> {
        match self.phase {
            Phase::BeforeFirstMove(_) => Some(0.0),
            _ if self.pace.seconds > 0.0 => Some(self.pace.work / self.pace.seconds),
            _ => None,
        }
    }

    /// Whether it has moved in the only step that we have seen, and so has no pace yet.
    pub fn has_only_just_moved(&self, step: (Instant, Instant)) -> bool {
        matches!(self.phase, Phase::AfterFirstMove { first, .. } if (self.booked.at, first.at) == step)
    }

    /// Whether it may have done work between `from` and `to` that is neither booked nor made up for at its pace.
    pub fn is_incomplete_in(&self, from: Instant, to: Instant) -> bool {
        match self.phase {
            Phase::BeforeFirstMove(Start::AfterGap) | Phase::AfterFirstMove { .. } => true,
            _ => {
                self.complete_since.is_some_and(|since| since > from)
                    || self.last_gap.is_some_and(|gap| gap.hides_the_start_of(from, to))
            }
        }
    }

    /// What it would have counted at its pace between `from` and `to`, for the part of that time that is not booked.
    pub fn unbooked_in(&self, from: Instant, to: Instant) -> f64 {
        self.at_its_pace(self.booked.at.max(from), to).amount
    }

    /// What it would have counted at its pace since it last moved. A scraper shows that work only with its next scrape.
    pub fn unscraped(&self) -> f64 {
        self.at_its_pace(self.moved_at, self.booked.at).amount
    }

    pub fn guessed_in(&self, from: Instant, to: Instant) -> f64 {
        self.last_guess.map_or(0.0, |guess| guess.within(from, to))
    }

    pub fn observe(&mut self, count: Count, follows_gap: bool, ledger: &mut Ledger, window: Duration) {
        match self.phase {
            // A pace from a few seconds is too unsure to carry across a gap.
            Phase::Steady if follows_gap && self.pace.seconds < window.as_secs_f64() / 4.0 => {
                self.start_over(count, Start::AfterGap);
            }
            Phase::Steady if follows_gap => self.phase = Phase::AfterGap(count),
            Phase::Steady => self.book(count, ledger, window),

            Phase::AfterGap(first) if follows_gap => {
                // A value that has changed is no older than the reading before.
                if count.value != first.value && count.at - first.at <= window / 2 {
                    self.book(count, ledger, window);
                }
                self.phase = Phase::AfterGap(count);
            }
            Phase::AfterGap(first) if count.value != first.value => {
                self.last_gap = Some(Gap { from: self.booked.at, to: count.at });
                // A reset during the gap may hide in an increase that is only small.
                let expected = self.at_its_pace(self.booked.at, count.at).amount;
                if first.value < self.booked.value || count.value - self.booked.value < expected * SUSPECT_SHORTFALL {
                    self.complete_since = Some(count.at);
                }
                // A fall after the gap is a dip of its own, which a jump may undo.
                if count.value < first.value && first.value != self.booked.value {
                    self.book(first, ledger, window);
                }
                self.book(count, ledger, window);
                self.phase = Phase::Steady;
            }
            Phase::AfterGap(first) if count.at - first.at > LONGEST_CATCH_UP => {
                self.book(count, ledger, window);
                self.phase = Phase::Steady;
            }
            Phase::AfterGap(_) => {}

            Phase::BeforeFirstMove(_) | Phase::AfterFirstMove { .. } if follows_gap => {
                self.start_over(count, Start::AfterGap);
            }
            Phase::BeforeFirstMove(_) if count.value > self.booked.value => {
                self.phase = Phase::AfterFirstMove { first: count, rise: count.value - self.booked.value };
            }
            Phase::BeforeFirstMove(_) if count.value < self.booked.value => {
                self.dips.add(self.booked.value - count.value, self.booked.at);
                self.start_over(count, Start::AfterGap);
            }
            Phase::BeforeFirstMove(_) if count.at - self.booked.at > LONGEST_CATCH_UP => {
                self.book(count, ledger, window);
                self.phase = Phase::Steady;
            }
            Phase::BeforeFirstMove(_) => {}

            Phase::AfterFirstMove { first, .. } if count.value < first.value => {
                self.dips.add(first.value - count.value, first.at);
                self.start_over(count, Start::AfterGap);
            }
            Phase::AfterFirstMove { first, rise } if count.value - first.value > SUSPECT_RISE * rise => {
                self.phase = Phase::AfterFirstMove { first: count, rise: count.value - first.value };
            }
            Phase::AfterFirstMove { first, .. } if count.value > first.value || count.at - first.at >= window => {
                self.settle(first, count, ledger, window);
            }
            Phase::AfterFirstMove { .. } => {}
        }
    }

    fn start_over(&mut self, count: Count, start: Start) {
        self.booked = count;
        self.moved_at = count.at;
        self.complete_since = Some(count.at);
        self.pace = Pace::default();
        self.phase = Phase::BeforeFirstMove(start);
    }

    /// Books the second move, and at the same pace the time before the first, which held one such step at most.
    fn settle(&mut self, first: Count, second: Count, ledger: &mut Ledger, window: Duration) {
        let started = self.booked.at;
        self.booked = first;
        self.moved_at = first.at;
        self.phase = Phase::Steady;
        self.book(second, ledger, window);

        let step = second.at - first.at;
        let credited_from = first.at - step.min(first.at - started);
        ledger.book(self.at_its_pace(credited_from, first.at));
        if credited_from > started + step / 10 {
            self.complete_since = self.complete_since.max(Some(credited_from));
        }
    }

    fn book(&mut self, count: Count, ledger: &mut Ledger, window: Duration) {
        let before = std::mem::replace(&mut self.booked, count);
        let increase = count.value - before.value;
        let expected = self.at_its_pace(self.moved_at, count.at).amount;
        if increase != 0.0 {
            self.moved_at = count.at;
        }

        let mut work = Work { from: before.at, to: count.at, amount: increase };
        if increase < 0.0 {
            // A reset, a replica that lags, or a sum that lost a part: none says how much was done.
            self.dips.add(expected - increase, before.at);
            work.amount = expected;
            self.last_guess = Some(work);
        } else if let Some(recovery) = self.dips.recover(increase - expected, count.at) {
            self.book_recovery(recovery, count.at, ledger, window);
            work.amount = expected;
        }
        ledger.book(work);
        self.pace.add(work, window);
    }

    /// What is left of the jump was counted while the other replica, or the lost part, was away.
    fn book_recovery(&mut self, recovery: Recovery, now: Instant, ledger: &mut Ledger, window: Duration) {
        let Recovery { since, surplus } = recovery;
        // A jump that does not fit its dips may have been work after all.
        if surplus.abs() >= self.pace().unwrap_or(0.0) * window.as_secs_f64() * UNSEEN_SHARE {
            self.complete_since = Some(now);
        }
        let at_most = self.at_its_pace(since, now);
        let while_away = Work { amount: surplus.min(at_most.amount).max(0.0), ..at_most };
        ledger.book(while_away);
        self.pace.work += while_away.within(now - window.min(now - since), now);
    }

    fn at_its_pace(&self, from: Instant, to: Instant) -> Work {
        Work { from, to, amount: self.pace().unwrap_or(0.0) * (to - from).as_secs_f64() }
    }
}
