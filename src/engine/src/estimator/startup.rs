//! The seconds from asking for a pod until it is ready.

const ASSUMED: f64 = 30.0;
/// A longer start is a pod that could not be scheduled, which says little about the next.
const LONGEST: f64 = 300.0;

#[derive(Default)]
pub struct Startup {
    learned: Option<f64>,
    phase: Phase,
}

#[derive(Clone, Copy, Default)]
enum Phase {
    /// Pods may have been starting since before we looked, or the first of them is ready.
    #[default]
    Untimed,
    AllReady,
    Starting {
        since: f64,
        ready: f64,
    },
}

impl Startup {
    pub fn seconds(&self) -> f64 {
        self.learned.unwrap_or(ASSUMED)
    }

    pub fn observe(&mut self, at: f64, ready: f64, wanted: f64) {
        if let Phase::Starting { since, ready: before } = self.phase
            && ready > before
        {
            let took = (at - since).min(LONGEST);
            self.learned = Some(self.learned.map_or(took, |learned| learned.midpoint(took)));
            self.phase = Phase::Untimed;
        }
        if wanted <= ready {
            self.phase = Phase::AllReady;
        } else if matches!(self.phase, Phase::AllReady) {
            self.phase = Phase::Starting { since: at, ready };
        }
    }
}
