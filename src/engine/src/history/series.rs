//! One counter, followed from reading to reading. It books only work that the counter is known to have counted, or
//! that it would have at its latest pace.

use std::time::Duration;

use tokio::time::Instant;

use super::ledger::{Ledger, Work};

/// A backend that is back serves its old value until its next scrape, which by default is at most a minute away.
const LONGEST_CATCH_UP: Duration = Duration::from_secs(90);
/// For this long, a jump may be the end of a dip.
const LONGEST_DIP: Duration = Duration::from_secs(600);
const MAX_DIPS: usize = 8;

/// A value of the counter, and when it had it.
#[derive(Clone, Copy)]
pub struct Count {
    pub value: f64,
    pub at: Instant,
}

pub struct Series {
    /// Up to here its work is booked.
    booked: Count,
    /// When its value last changed.
    moved_at: Instant,
    phase: Phase,
    pace: Pace,
    /// How far it fell, and when.
    dips: Vec<Count>,
}

#[derive(Clone, Copy)]
enum Phase {
    /// Each increase is the work since the reading before.
    Steady,
    /// We have just started. A counter that comes through a scraper moves in steps, and its first step holds work from
    /// before our start.
    BeforeFirstMove,
    /// The second move will tell its pace.
    AfterFirstMove(Count),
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
        let time = work.to - work.from;
        let kept = 1.0 - time.div_duration_f64(window).min(1.0);
        self.work = self.work * kept + work.amount;
        self.seconds = self.seconds * kept + time.as_secs_f64();
    }
}

impl Series {
    /// Its first value is the baseline.
    pub fn new(count: Count, may_move_in_steps: bool) -> Self {
        let phase = if may_move_in_steps { Phase::BeforeFirstMove } else { Phase::Steady };
        Self { booked: count, moved_at: count.at, phase, pace: Pace::default(), dips: Vec::new() }
    }

    pub fn booked_until(&self) -> Instant {
        self.booked.at
    }

    /// Its recent work a second. Absent until it has been followed over two readings.
    pub fn pace(&self) -> Option<f64> {
        (self.pace.seconds > 0.0).then(|| self.pace.work / self.pace.seconds)
    }

    /// Whether it has counted work that cannot be placed in time yet.
    pub fn awaits_second_move(&self) -> bool {
        matches!(self.phase, Phase::AfterFirstMove(_))
    }

    pub fn observe(&mut self, count: Count, follows_gap: bool, ledger: &mut Ledger, window: Duration) {
        match self.phase {
            Phase::Steady if follows_gap => self.phase = Phase::AfterGap(count),
            Phase::Steady => self.book(count, ledger, window),
            Phase::AfterGap(first) if count.value != first.value => {
                // After yet another gap, this value too may be an old one.
                self.book(if follows_gap { first } else { count }, ledger, window);
                self.phase = if follows_gap { Phase::AfterGap(count) } else { Phase::Steady };
            }
            Phase::AfterGap(first) if count.at - first.at > LONGEST_CATCH_UP => {
                self.book(first, ledger, window);
                self.book(count, ledger, window);
                self.phase = Phase::Steady;
            }
            Phase::AfterGap(_) => {}
            Phase::BeforeFirstMove | Phase::AfterFirstMove(_) if follows_gap => *self = Self::new(count, true),
            Phase::BeforeFirstMove if count.value != self.booked.value => self.phase = Phase::AfterFirstMove(count),
            Phase::BeforeFirstMove if count.at - self.booked.at >= window => {
                self.phase = Phase::Steady;
                self.book(count, ledger, window);
            }
            Phase::BeforeFirstMove => {}
            Phase::AfterFirstMove(first) if count.value != first.value || count.at - first.at >= window => {
                let started = self.booked.at;
                *self = Self::new(first, false);
                self.book(count, ledger, window);
                ledger.book(self.at_its_pace(started, first.at));
            }
            Phase::AfterFirstMove(_) => {}
        }
    }

    fn book(&mut self, count: Count, ledger: &mut Ledger, window: Duration) {
        let before = std::mem::replace(&mut self.booked, count);
        let increase = count.value - before.value;
        let expected = self.at_its_pace(self.moved_at, count.at);
        if increase != 0.0 {
            self.moved_at = count.at;
        }
        self.dips.retain(|dip| count.at - dip.at <= LONGEST_DIP);

        // A reset, a replica that lags, or a sum that lost a part: none says how much was done.
        if increase < 0.0 {
            let guess = self.at_its_pace(before.at, count.at);
            if self.dips.len() == MAX_DIPS {
                self.dips.remove(0);
            }
            self.dips.push(Count { value: guess.amount - increase, at: count.at });
            return ledger.book(guess);
        }

        let mut work = Work { from: before.at, to: count.at, amount: increase };
        // A jump that undoes a dip is the other replica, or the lost part, coming back.
        while let Some(index) = self.dips.iter().position(|dip| work.amount - expected.amount >= dip.value / 2.0) {
            let dip = self.dips.remove(index);
            let rest = (work.amount - expected.amount - dip.value).max(0.0);
            work.amount = expected.amount + rest;
            // What the lost part counted while it was away belongs to all that time.
            let has_more_dips = self.dips.iter().any(|other| rest >= other.value / 2.0);
            if !has_more_dips {
                let while_away = Work { from: dip.at.min(before.at), to: count.at, amount: rest };
                ledger.book(while_away);
                self.pace.work += while_away.within(count.at - window.min(count.at - while_away.from), count.at);
                work.amount = expected.amount;
            }
        }
        ledger.book(work);
        self.pace.add(work, window);
    }

    fn at_its_pace(&self, from: Instant, to: Instant) -> Work {
        Work { from, to, amount: self.pace().unwrap_or(0.0) * (to - from).as_secs_f64() }
    }
}
