//! When a query will next be read, judged by when it was.

use std::ops::RangeInclusive;
use std::time::Duration;

use tokio::time::Instant;

/// Reads that arrive this close to the first one count as one.
pub const TOGETHER: Duration = Duration::from_millis(100);
/// A query that is read more seldom than this has no pace.
pub const LONGEST_GAP: Duration = Duration::from_secs(60);
/// Kubernetes' default, which stands in until a gap has been seen.
const SYNC_PERIOD: Duration = Duration::from_secs(15);
const MAX_GAPS: usize = 8;
/// Gaps that differ by no more than this are the same gap.
const JITTER: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Pace {
    last_read: Option<Instant>,
    /// Between reads, oldest first.
    gaps: Vec<Duration>,
}

impl Pace {
    pub fn record(&mut self, read: Instant) {
        match self.last_read.map(|last| read - last) {
            Some(gap) if gap < TOGETHER => return,
            Some(gap) if gap <= LONGEST_GAP => self.gaps.push(gap),
            _ => self.gaps.clear(),
        }
        if self.gaps.len() > MAX_GAPS {
            self.gaps.remove(0);
        }
        self.last_read = Some(read);
    }

    pub fn last_read(&self) -> Option<Instant> {
        self.last_read
    }

    /// From the earliest to the latest moment at which the next read is likely.
    pub fn next_read(&self) -> Option<RangeInclusive<Instant>> {
        let last_read = self.last_read?;
        // Two HPAs that ask one query make gaps such as 3 s, 12 s, 3 s, 12 s.
        let cycle = (1..=self.gaps.len() / 2).find(|cycle| self.repeats_after(*cycle)).unwrap_or(1);
        let alike = || self.gaps.iter().rev().skip(cycle - 1).step_by(cycle).copied();
        Some(last_read + alike().min().unwrap_or(SYNC_PERIOD)..=last_read + alike().max().unwrap_or(SYNC_PERIOD))
    }

    fn repeats_after(&self, cycle: usize) -> bool {
        self.gaps.iter().zip(&self.gaps[cycle..]).all(|(earlier, later)| earlier.abs_diff(*later) <= JITTER)
    }
}
