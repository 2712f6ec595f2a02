//! What one look at a queue shows, and the measures that follow from it.

use tidegauge_source::{Measure, Reading, SettingErrors, SourceError};
use tidegauge_sql::Table;

use super::library::Layout;
use crate::failure::unexpected_reply;

/// A flooded queue is when the database can least afford a full count.
const MAX_COUNT: u32 = 100_000;

/// The measures that a table of jobs gives truly.
#[derive(Clone, Copy)]
pub(crate) enum Figure {
    Backlog,
    Waiting,
    Running,
    Age,
}

impl Figure {
    pub fn measure(self) -> Measure {
        match self {
            Self::Backlog => Measure::Backlog,
            Self::Waiting => Measure::Waiting,
            Self::Running => Measure::Running,
            Self::Age => Measure::Age,
        }
    }
}

impl TryFrom<Measure> for Figure {
    type Error = SettingErrors;

    fn try_from(measure: Measure) -> Result<Self, SettingErrors> {
        match measure {
            Measure::Backlog => Ok(Self::Backlog),
            Measure::Waiting => Ok(Self::Waiting),
            Measure::Running => Ok(Self::Running),
            Measure::Age => Ok(Self::Age),
            counter => {
                let message = format!("the library deletes old jobs and keeps no count of those {}", counter.as_str());
                Err(SettingErrors::one("measure", message, "use backlog, waiting, running or age"))
            }
        }
    }
}

#[derive(Clone)]
pub(crate) enum State {
    Counted(Counts),
    /// The database has no trace of the queue that this describes.
    Unknown(String),
}

impl State {
    pub fn reading(&self, figure: Figure) -> Reading {
        match self {
            Self::Counted(counts) => counts.reading(figure),
            Self::Unknown(queue) => Reading::unconfirmed(format!(
                "no job of {queue} has been seen, so it is idle or misspelt; whenNoData: 0 takes it for idle"
            )),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Counts {
    /// Each count stops one past [`MAX_COUNT`].
    waiting: u32,
    running: u32,
    age_seconds: f64,
    is_paused: bool,
}

impl Counts {
    /// One statement sees one snapshot, so a job that moves is counted once.
    pub(super) fn sql(layout: &Layout) -> String {
        let Layout { waiting, running, .. } = layout;
        let paused = layout.paused.unwrap_or("select where false");
        let limit = MAX_COUNT + 1;
        format!(
            "select count(*),
                 (select count(*) from ({running} limit {limit}) running),
                 greatest(extract(epoch from now() - min(since)), 0),
                 exists ({paused})
             from ({waiting} limit {limit}) waiting"
        )
    }

    pub(super) fn from_table(table: &Table) -> Result<Self, SourceError> {
        let [row] = table.rows() else { return Err(unexpected_reply()) };
        let [Some(waiting), Some(running), Some(age), Some(paused)] = row.as_slice() else {
            return Err(unexpected_reply());
        };
        Ok(Self {
            waiting: waiting.parse().map_err(|_| unexpected_reply())?,
            running: running.parse().map_err(|_| unexpected_reply())?,
            age_seconds: age.parse().map_err(|_| unexpected_reply())?,
            is_paused: paused == "t",
        })
    }

    pub(super) fn is_idle(&self) -> bool {
        self.waiting == 0 && self.running == 0 && !self.is_paused
    }

    fn reading(&self, figure: Figure) -> Reading {
        if self.is_paused {
            let held_back = Self { waiting: 0, running: self.running, age_seconds: 0.0, is_paused: false };
            return held_back.reading(figure).with_warning("the queue is paused, so no job counts as waiting");
        }
        let (value, largest_count) = match figure {
            Figure::Backlog => (f64::from(self.waiting) + f64::from(self.running), self.waiting.max(self.running)),
            Figure::Waiting => (f64::from(self.waiting), self.waiting),
            Figure::Running => (f64::from(self.running), self.running),
            Figure::Age => (self.age_seconds, self.waiting),
        };
        if largest_count > MAX_COUNT {
            return Reading::scalar(value).at_least(format!("the count stopped after {MAX_COUNT} jobs"));
        }
        Reading::scalar(value)
    }
}
