//! The oldest job in a list of job ids.

use async_trait::async_trait;
use tidegauge_source::{ErrorKind, SourceError};

use super::jobs::no_time;
use crate::redis::client::{Command, Session};
use crate::redis::pager::Pager;

/// How many ids are looked up at each end of a list.
const WINDOW: i64 = 32;
const TRIES: usize = 3;

/// Finds out when jobs began to wait, in Unix seconds.
#[async_trait]
pub trait JobTimes: Send {
    /// The earliest time among these jobs. Those that have gone meanwhile have none.
    async fn earliest(&mut self, session: &mut Session<'_>, ids: &[String]) -> Result<Option<f64>, SourceError>;
}

/// A time in one field of each job's hash.
pub struct TimeField {
    /// The key of a job's hash, without the id.
    pub key_start: String,
    pub field: &'static str,
    pub parse: fn(&str) -> Option<f64>,
}

#[async_trait]
impl JobTimes for TimeField {
    async fn earliest(&mut self, session: &mut Session<'_>, ids: &[String]) -> Result<Option<f64>, SourceError> {
        let command = |id| Command::new("HGET", format!("{}{id}", self.key_start)).arg(self.field);
        let mut times = Vec::new();
        for reply in session.all(ids.iter().map(command).collect()).await? {
            times.extend(reply.read::<Option<String>>()?.as_deref().and_then(self.parse));
        }
        Ok(times.into_iter().filter(|time| time.is_finite()).reduce(f64::min))
    }
}

/// One end of a list.
#[derive(Clone, Copy)]
pub enum End {
    Head,
    Tail,
}

pub struct JobList {
    pub key: String,
    /// The end from which workers take.
    pub front: End,
    pub is_job: fn(&str) -> bool,
}

pub enum Oldest {
    NoJob,
    Since(f64),
    /// There are jobs, but none records a time.
    Unknown,
}

impl JobList {
    /// For a library that gives every job a time, so that a list with none is an error.
    pub async fn oldest_time(
        &self,
        session: &mut Session<'_>,
        times: &mut dyn JobTimes,
    ) -> Result<Option<f64>, SourceError> {
        match self.oldest(session, times).await? {
            Oldest::NoJob => Ok(None),
            Oldest::Since(time) => Ok(Some(time)),
            Oldest::Unknown => Err(no_time(&self.key)),
        }
    }

    /// Looks at several jobs at both ends, since jobs can jump the queue, and workers take them while we look.
    pub async fn oldest(&self, session: &mut Session<'_>, times: &mut dyn JobTimes) -> Result<Oldest, SourceError> {
        let back = match self.front {
            End::Head => End::Tail,
            End::Tail => End::Head,
        };
        let mut earlier = Vec::new();
        let mut is_moving = true;
        for _ in 0..TRIES {
            let [next, last] =
                session.pipeline([self.range(self.front, 0, WINDOW), self.range(back, 0, WINDOW)]).await?;
            let next = self.jobs_among(next.read()?);
            if next.is_empty() {
                return Ok(Oldest::NoJob);
            }
            if let Some(oldest) = times.earliest(session, &next).await? {
                let mut last = self.jobs_among(last.read()?);
                last.retain(|id| !next.contains(id));
                let at_back = times.earliest(session, &last).await?;
                return Ok(Oldest::Since(at_back.map_or(oldest, |other| other.min(oldest))));
            }
            if next == earlier {
                is_moving = false;
                break;
            }
            earlier = next;
        }
        if let Some(oldest) = self.first_time_behind_window(session, times).await? {
            return Ok(Oldest::Since(oldest));
        }
        if !is_moving {
            return Ok(Oldest::Unknown);
        }
        // A short list that empties again and again holds no job for long.
        if earlier.len() < WINDOW as usize {
            return Ok(Oldest::NoJob);
        }
        Err(SourceError::new(ErrorKind::Partial, format!("jobs leave {} faster than their age can be read", self.key)))
    }

    async fn first_time_behind_window(
        &self,
        session: &mut Session<'_>,
        times: &mut dyn JobTimes,
    ) -> Result<Option<f64>, SourceError> {
        let mut pager = Pager::new(session, &self.key);
        let mut skipped = WINDOW;
        while let Some(size) = pager.next_size(session) {
            let ids: Vec<String> = session.one(self.range(self.front, skipped, size as i64)).await?.read()?;
            if ids.is_empty() {
                break;
            }
            if let Some(oldest) = times.earliest(session, &self.jobs_among(ids)).await? {
                return Ok(Some(oldest));
            }
            skipped += size as i64;
        }
        Ok(None)
    }

    fn range(&self, from: End, skipped: i64, count: i64) -> Command {
        let indexes = match from {
            End::Head => (skipped, skipped + count - 1),
            End::Tail => (-skipped - count, -skipped - 1),
        };
        Command::new("LRANGE", &self.key).arg(indexes)
    }

    fn jobs_among(&self, mut ids: Vec<String>) -> Vec<String> {
        ids.retain(|id| (self.is_job)(id));
        ids
    }
}
