//! What the libraries have in common: sorted sets of due times, and jobs in JSON.

use serde::de::DeserializeOwned;
use serde_json::Value;
use tidegauge_source::{ErrorKind, SourceError};

use crate::redis::client::{Command, Reply, Session};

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

pub fn no_time(list: &str) -> SourceError {
    SourceError::new(ErrorKind::BadReply, format!("the next job in {list} records no time, so its age is unknown"))
}

/// A number in a job's JSON. Some producers write it in quotes.
pub fn number(value: &Value) -> Option<f64> {
    let number = match value {
        Value::String(text) => text.parse().ok()?,
        _ => value.as_f64()?,
    };
    f64::is_finite(number).then_some(number)
}

/// An ISO 8601 time in Unix seconds. With no offset it is UTC.
pub fn iso_seconds(text: &str) -> Option<f64> {
    let time: jiff::Timestamp = text.parse().or_else(|_| format!("{text}Z").parse()).ok()?;
    Some(time.as_millisecond() as f64 / 1e3)
}
