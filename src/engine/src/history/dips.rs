//! A counter's falls. Each may be a reset, a replica that lags, or a sum that lost a part; the last two come back, and
//! their jump is no work.

use std::time::Duration;

use tokio::time::Instant;

/// For this long, a jump may be the end of a dip.
const LONGEST_DIP: Duration = Duration::from_secs(600);
const MAX_DIPS: usize = 8;
/// A jump of less than this share of a dip is work.
const LEAST_RECOVERY: f64 = 1.0 / 3.0;

#[derive(Default)]
pub struct Dips(Vec<Dip>);

struct Dip {
    depth: f64,
    since: Instant,
}

/// A jump that undid dips.
pub struct Recovery {
    /// When the first of them began.
    pub since: Instant,
    /// By how much the jump was more than their depth. It is negative if it was less.
    pub surplus: f64,
}

impl Dips {
    pub fn add(&mut self, depth: f64, since: Instant) {
        if self.0.len() == MAX_DIPS {
            self.0.remove(0);
        }
        self.0.push(Dip { depth, since });
    }

    /// Takes `jump` off the dips that it may undo.
    pub fn recover(&mut self, jump: f64, now: Instant) -> Option<Recovery> {
        self.0.retain(|dip| now - dip.since <= LONGEST_DIP);
        let mut surplus = jump;
        let mut starts = Vec::new();
        while let Some(index) = self.best_match(surplus) {
            let dip = self.0.remove(index);
            surplus -= dip.depth;
            starts.push(dip.since);
            if -surplus >= LEAST_RECOVERY * dip.depth {
                self.add(-surplus, dip.since);
            }
        }
        starts.into_iter().min().map(|since| Recovery { since, surplus })
    }

    fn best_match(&self, jump: f64) -> Option<usize> {
        let candidates = self.0.iter().enumerate().filter(|(_, dip)| jump >= LEAST_RECOVERY * dip.depth);
        let distance = |dip: &Dip| (dip.depth - jump).abs();
        candidates.min_by(|(_, a), (_, b)| distance(a).total_cmp(&distance(b))).map(|(index, _)| index)
    }
}
