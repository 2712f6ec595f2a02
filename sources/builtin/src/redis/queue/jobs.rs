//! What the libraries have in common: sorted sets of due times, lists of job ids, and jobs in JSON.

use serde::de::DeserializeOwned;
use tidegauge_source::{ErrorKind, SourceError};

use crate::redis::client::{Command, Reply, Session};

/// How many ids are looked up at each end of a list.
const WINDOW: i64 = 32;
const TRIES: usize = 3;

pub fn count_due(key: impl Into<String>, now: f64) -> Command {
    Command::new("ZCOUNT", key).arg(("-inf", now))
}

pub fn count_later(key: impl Into<String>, now: f64) -> Command {
    Command::new("ZCOUNT", key).arg((format!("({now}"), "+inf"))
}

pub fn sum(counts: impl IntoIterator<Item = Reply>) -> Result<f64, SourceError> {
    counts.into_iter().try_fold(0.0, |total, count| Ok(total + count.read::<f64>()?))
}

/// The lowest score in each sorted set, where it is at most `limit`.
pub async fn earliest_due(session: &mut Session<'_>, keys: &[String], limit: f64) -> Result<Vec<f64>, SourceError> {
    let command = |key| Command::new("ZRANGEBYSCORE", key).arg(("-inf", limit, "WITHSCORES", "LIMIT", 0, 1));
    let mut scores = Vec::new();
    for reply in session.all(keys.iter().map(command).collect()).await? {
        scores.extend(scored(reply)?.into_iter().map(|(_, score)| score));
    }
    Ok(scores)
}

pub fn scored(reply: Reply) -> Result<Vec<(Vec<u8>, f64)>, SourceError> {
    reply.read()
}

/// An entry of a key that all queues share. One that cannot be read must not stop the count for every queue.
pub fn shared_entry<T: DeserializeOwned>(session: &mut Session<'_>, key: &str, json: &[u8]) -> Option<T> {
    let entry = serde_json::from_slice(json).ok();
    if entry.is_none() {
        session.lower_bound_reason = Some(format!("an entry of {key} is not in the library's format"));
    }
    entry
}

/// Where a library keeps the moment at which a job began to wait.
pub struct JobTimes {
    /// The key of a job's hash, without the id.
    pub key_start: String,
    pub fields: &'static [&'static str],
    /// From those fields to Unix seconds.
    pub parse: fn(&[Option<String>]) -> Option<f64>,
}

/// The end of a list from which workers take.
#[derive(Clone, Copy)]
pub enum Front {
    Head,
    Tail,
}

impl JobTimes {
    /// The earliest time among these jobs. Those that have gone meanwhile have none.
    pub async fn earliest(&self, session: &mut Session<'_>, ids: &[String]) -> Result<Option<f64>, SourceError> {
        let command = |id| Command::new("HMGET", format!("{}{id}", self.key_start)).arg(self.fields);
        let mut times = Vec::new();
        for reply in session.all(ids.iter().map(command).collect()).await? {
            times.extend((self.parse)(&reply.read::<Vec<Option<String>>>()?).filter(|time| time.is_finite()));
        }
        Ok(times.into_iter().reduce(f64::min))
    }

    /// Looks at several jobs at both ends, since jobs can jump the queue, and workers take them while we look.
    pub async fn oldest_listed(
        &self,
        session: &mut Session<'_>,
        list: &str,
        front: Front,
        is_job: fn(&str) -> bool,
    ) -> Result<Option<f64>, SourceError> {
        let mut earlier = Vec::new();
        for _ in 0..TRIES {
            let ends =
                [Command::new("LRANGE", list).arg((0, WINDOW - 1)), Command::new("LRANGE", list).arg((-WINDOW, -1))];
            let [head, tail] = session.pipeline(ends).await?;
            let (mut next, mut last): (Vec<String>, Vec<String>) = match front {
                Front::Head => (head.read()?, tail.read()?),
                Front::Tail => (tail.read()?, head.read()?),
            };
            next.retain(|id| is_job(id));
            last.retain(|id| is_job(id) && !next.contains(id));
            if next.is_empty() {
                return Ok(None);
            }
            if let Some(oldest) = self.earliest(session, &next).await? {
                return Ok(Some(self.earliest(session, &last).await?.map_or(oldest, |other| other.min(oldest))));
            }
            if next == earlier {
                return Err(no_time(list));
            }
            earlier = next;
        }
        // A short list that empties again and again holds no job for long.
        if earlier.len() < WINDOW as usize {
            return Ok(None);
        }
        Err(SourceError::new(ErrorKind::Partial, format!("jobs leave {list} faster than their age can be read")))
    }
}

pub fn no_time(list: &str) -> SourceError {
    SourceError::new(ErrorKind::BadReply, format!("the next job in {list} records no time, so its age is unknown"))
}

/// An ISO 8601 time in Unix seconds. With no offset it is UTC.
pub fn iso_seconds(text: &str) -> Option<f64> {
    let time: jiff::Timestamp = text.parse().or_else(|_| format!("{text}Z").parse()).ok()?;
    Some(time.as_millisecond() as f64 / 1e3)
}
