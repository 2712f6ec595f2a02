//! The history behind `rate`.
//!
//! Increases are taken series by series and booked in one ledger. So the work of a pod that has gone stays in the
//! window, and a new pod's counter is a baseline, not a jump.

use std::collections::HashMap;
use std::time::Duration;

use tidegauge_source::{Labels, Observed, Timing};
use tokio::time::Instant;

use super::coverage::{Coverage, Gap, UNSEEN_SHARE, longest_step};
use super::ledger::{Ledger, Work};
use super::series::{Series, Start};
use super::tracked::Tracked;
use crate::fingerprint::Fingerprint;
use crate::outcome::Value;

pub struct Rate {
    length: Duration,
    ledger: Ledger,
    series: HashMap<Labels, Tracked>,
    measured_by: Fingerprint,
    last_reading: Option<Instant>,
    has_failed_since: bool,
    last_evaluation: Option<Instant>,
    /// A moment at which the process was last frozen.
    frozen_at: Option<Instant>,
    gaps: Vec<Gap>,
    /// What series that went may have done after their last scrape. It is in no count.
    lost: Vec<Work>,
    /// Whether no counter has been read since the last gap.
    awaits_counters: bool,
    /// When a reading was last known to be incomplete.
    last_incomplete: Option<Instant>,
    /// Readings in a row that had series, but none from the reading before.
    breaks: u32,
    result: Option<(f64, Coverage)>,
}

/// What one reading changed.
#[derive(Default)]
struct Turnover {
    lasting: usize,
    new: usize,
    /// Series that stand in for a counter which has never been read.
    unread: usize,
}

impl Rate {
    pub fn new(length: Duration) -> Self {
        Self {
            length,
            ledger: Ledger::new(length),
            series: HashMap::new(),
            measured_by: 0,
            last_reading: None,
            has_failed_since: false,
            last_evaluation: None,
            frozen_at: None,
            gaps: Vec::new(),
            lost: Vec::new(),
            awaits_counters: false,
            last_incomplete: None,
            breaks: 0,
            result: None,
        }
    }

    /// One evaluation. `counter` is absent if it failed, `timing` is that of its metric, and `step` is the usual time
    /// between evaluations.
    pub fn record(&mut self, counter: Option<&Value>, timing: Timing, now: Instant, step: Duration) {
        self.notice_freeze(now, step);
        match counter {
            Some(counter) if counter.provenance.staleness().is_none() => self.record_reading(counter, timing),
            _ => self.has_failed_since = true,
        }
    }

    /// Formulas are evaluated every `step` however slow their sources are, so a longer pause is a freeze.
    fn notice_freeze(&mut self, now: Instant, step: Duration) {
        let due = self.last_evaluation.replace(now).unwrap_or(now) + longest_step(step);
        if now > due {
            self.frozen_at = Some(due);
        }
    }

    fn record_reading(&mut self, counter: &Value, timing: Timing) {
        let now = counter.at.instant;
        if self.last_reading.is_some_and(|last| now <= last) {
            return;
        }
        let before = self.last_reading.replace(now).unwrap_or(now);
        let was_frozen = self.frozen_at.is_some_and(|at| before < at && at <= now);
        let follows_gap = std::mem::take(&mut self.has_failed_since) || was_frozen;
        if before < now {
            self.ledger.extend(before, now);
        }
        if follows_gap && before < now {
            self.gaps.push(Gap { from: before, to: now });
        }
        self.gaps.retain(|gap| now - gap.to < self.length);
        if counter.provenance.doubt().is_some() {
            self.last_incomplete = Some(now);
        }

        let mut gone_pace = 0.0;
        if std::mem::replace(&mut self.measured_by, counter.measured_by) != counter.measured_by {
            gone_pace = self.series.drain().filter_map(|(_, tracked)| tracked.series.pace()).sum();
        }
        // A backend that is back may answer with nothing first, and only then with its old data.
        let follows_gap = follows_gap || self.awaits_counters;
        self.awaits_counters = follows_gap && counter.items.iter().all(|sample| sample.observed == Observed::Never);
        let turnover = self.observe_all(counter, before, follows_gap, timing);
        gone_pace += self.forget_gone(before, now);
        self.note_losses(before, now);
        if turnover.new > 0 || gone_pace > 0.0 {
            self.make_up_for_turnover(before, now, turnover.new, gone_pace);
            if follows_gap {
                self.last_incomplete = Some(now);
            }
        }
        if turnover.lasting == 0 && turnover.new > 0 && before < now {
            self.breaks += 1;
        } else {
            self.breaks = 0;
        }
        self.result = self.work_out(before, turnover.unread, timing);
    }

    fn observe_all(&mut self, counter: &Value, before: Instant, follows_gap: bool, timing: Timing) -> Turnover {
        let now = counter.at.instant;
        let is_substituted = counter.provenance.has_when_no_data();
        let start = if follows_gap {
            Start::AfterGap
        } else if self.ledger.span().is_none() {
            Start::Unknown
        } else {
            Start::Exact
        };
        let mut turnover = Turnover::default();
        for sample in counter.items.iter() {
            if is_substituted && sample.observed == Observed::Never {
                continue;
            }
            match self.series.get_mut(&sample.labels) {
                Some(tracked) => {
                    turnover.lasting += 1;
                    tracked.observe(sample, now, follows_gap, &mut self.ledger, self.length);
                }
                None if sample.observed == Observed::Never => turnover.unread += 1,
                None => {
                    turnover.new += 1;
                    self.series.insert(sample.labels.clone(), Tracked::new(sample, now, start));
                }
            }
        }
        // `whenNoData` says nothing of a counter. One that was there a moment ago is taken to be silent, not gone.
        if is_substituted {
            for tracked in self.series.values_mut() {
                if tracked.listed_at == before && now - tracked.series.booked_until() <= timing.max_age {
                    tracked.listed_at = now;
                }
            }
        }
        turnover
    }

    /// Returns the pace of the series that went since the reading `before`. Each is kept for a window, in case it is back.
    fn forget_gone(&mut self, before: Instant, now: Instant) -> f64 {
        self.series.retain(|_, tracked| now - tracked.listed_at <= self.length || tracked.listed_at == before);
        self.gone(before, now).filter_map(|gone| gone.series.pace()).sum()
    }

    fn gone(&self, before: Instant, now: Instant) -> impl Iterator<Item = &Tracked> {
        self.series.values().filter(move |tracked| tracked.listed_at == before && before < now)
    }

    /// What a series did while it was silent, or since its last scrape, goes with it.
    fn note_losses(&mut self, before: Instant, now: Instant) {
        let (mut was_silent, mut amount) = (false, 0.0);
        for gone in self.gone(before, now) {
            was_silent |= before - gone.series.booked_until() > self.length.mul_f64(UNSEEN_SHARE);
            if !gone.is_direct() {
                amount += gone.series.unscraped();
            }
        }
        if was_silent {
            self.last_incomplete = Some(now);
        }
        self.lost.retain(|lost| now - lost.to < self.length);
        if amount > 0.0 {
            self.lost.push(Work { from: before, to: now, amount });
        }
    }

    /// Nobody counted the last moments of a series that went, or the first of one that came. They are taken to have kept
    /// the rate up, as far as they could have; so this never raises it.
    fn make_up_for_turnover(&mut self, before: Instant, now: Instant, new: usize, gone_pace: f64) {
        let Some((rate_before, _)) = self.result else { return };
        let seconds = (now - before).as_secs_f64();
        let counted = self.ledger.total(before, now) + self.unbooked(before, now);
        let could_have_done = (gone_pace + new as f64 * self.mean_pace()) * seconds;
        let amount = (rate_before * seconds - counted).clamp(0.0, could_have_done);
        self.ledger.book(Work { from: before, to: now, amount });
        if amount > 0.0 {
            for gone in self.series.values_mut().filter(|tracked| tracked.listed_at == before) {
                let share = gone.series.pace().unwrap_or(0.0) * seconds / could_have_done;
                gone.made_up = Some(Work { from: before, to: now, amount: amount * share });
            }
        }
    }

    /// The series of the latest reading.
    fn listed(&self) -> impl Iterator<Item = &Tracked> {
        self.series.values().filter(|tracked| Some(tracked.listed_at) == self.last_reading)
    }

    fn mean_pace(&self) -> f64 {
        let paces: Vec<f64> = self.listed().filter_map(|listed| listed.series.pace()).collect();
        paces.iter().sum::<f64>() / paces.len().max(1) as f64
    }

    /// What silent series have done between `from` and `to`, at their own pace: one that does not answer has not
    /// stopped working.
    fn unbooked(&self, from: Instant, to: Instant) -> f64 {
        self.listed().map(|listed| listed.series.unbooked_in(from, to)).sum()
    }

    /// The work between `from` and `to` that no counter has shown.
    fn guessed(&self, from: Instant, to: Instant) -> f64 {
        let lost: f64 = self.lost.iter().map(|lost| lost.within(from, to)).sum();
        lost + self.listed().map(|listed| listed.guessed_in(from, to)).sum::<f64>()
    }

    fn work_out(&self, before: Instant, unread: usize, timing: Timing) -> Option<(f64, Coverage)> {
        let (from, to) = self.ledger.span()?;
        let seen = to - from;
        let work = self.ledger.total(from, to) + self.unbooked(from, to);
        let rate = work / seen.as_secs_f64() + unread as f64 * self.mean_pace();

        let is_long_silent = |series: &Series| {
            to - series.booked_until() > timing.max_age && series.pace().is_some_and(|pace| pace > 0.0)
        };
        let listed = || self.listed().map(|listed| &listed.series);
        let coverage = if seen < self.length || listed().any(|series| series.has_only_just_moved((before, to))) {
            Coverage::Filling
        } else if listed().any(|series| is_long_silent(series) || series.is_incomplete_in(from, to))
            || self.guessed(from, to) > work * UNSEEN_SHARE
            || self.gaps.iter().any(|gap| gap.hides_the_start_of(from, to) || gap.fills_most_of(from, to))
            || self.last_incomplete.is_some_and(|at| at > from)
        {
            Coverage::Guessed
        } else {
            Coverage::Full
        };
        Some((rate, coverage))
    }

    pub fn time_to_fill(&self) -> Duration {
        self.ledger.span().map_or(self.length, |(from, to)| self.length.saturating_sub(to - from))
    }

    pub fn has_lost_track(&self) -> bool {
        self.breaks > 1
    }

    /// Absent until there are two readings.
    pub fn per_second(&self) -> Option<(f64, Coverage)> {
        self.result
    }
}
