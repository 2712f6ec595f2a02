//! A consumer group of a stream.

use std::collections::HashMap;
use std::fmt;

use redis::{FromRedisValue, ParsingError, Value};
use tidegauge_source::text::list_some;
use tidegauge_source::{ErrorKind, Measure, Reading, SourceError};

use super::Lookup;
use super::client::{Command, Session};
use super::hints::{MissingKey, Search};
use super::pager::Pager;
use super::stats::{QueueStats, counts_waiting};

/// Redis' own `lag` is absent on 6, null after some deletes, and too high after some trims. Up to these limits
/// we count for ourselves.
const ALWAYS_COUNTED: u64 = 10_000;
const ALWAYS_COUNTED_BYTES: u64 = 2 << 20;
/// A smaller id, which as a time would lie before 2001, was chosen by the producer.
const EARLIEST_MILLISECONDS: u64 = 1_000_000_000_000;
const STREAMS: &[Search] = &[Search { key_type: "stream", pattern: "*" }];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Id {
    milliseconds: u64,
    sequence: u64,
}

impl Id {
    /// Redis 6.0 has no exclusive ranges.
    fn next(self) -> Self {
        match self.sequence.checked_add(1) {
            Some(sequence) => Self { sequence, ..self },
            None => self.milliseconds.checked_add(1).map_or(self, |milliseconds| Self { milliseconds, sequence: 0 }),
        }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{}", self.milliseconds, self.sequence)
    }
}

/// Takes an id, or a row of `XRANGE` or `XPENDING`, which starts with one.
impl FromRedisValue for Id {
    fn from_redis_value(value: Value) -> Result<Self, ParsingError> {
        let text = String::from_redis_value(match value {
            Value::Array(row) => row.into_iter().next().unwrap_or_default(),
            id => id,
        })?;
        let parse = |(milliseconds, sequence): (&str, &str)| {
            Some(Self { milliseconds: milliseconds.parse().ok()?, sequence: sequence.parse().ok()? })
        };
        text.split_once('-').and_then(parse).ok_or_else(|| "not a stream id".into())
    }
}

struct Group {
    name: String,
    pending: u64,
    last_delivered: Id,
    lag: Option<i64>,
    entries_read: Option<u64>,
}

impl Group {
    fn acknowledged(&self) -> Option<u64> {
        if self.last_delivered == (Id { milliseconds: 0, sequence: 0 }) {
            return Some(0);
        }
        Some(self.entries_read?.saturating_sub(self.pending))
    }
}

impl FromRedisValue for Group {
    fn from_redis_value(value: Value) -> Result<Self, ParsingError> {
        let mut fields = HashMap::<String, Value>::from_redis_value(value)?;
        let mut take = |name: &str| fields.remove(name).unwrap_or_default();
        Ok(Self {
            name: String::from_utf8_lossy(&Vec::from_redis_value(take("name"))?).into(),
            pending: u64::from_redis_value(take("pending"))?,
            last_delivered: Id::from_redis_value(take("last-delivered-id"))?,
            lag: Option::from_redis_value(take("lag"))?,
            entries_read: Option::from_redis_value(take("entries-read"))?,
        })
    }
}

/// The entries that `age` looks at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AgeOf {
    Undelivered,
    /// Also those that are delivered and not acknowledged.
    Unfinished,
}

pub async fn read(
    session: &mut Session<'_>,
    key: &str,
    group: &str,
    measure: Measure,
    age_of: AgeOf,
) -> Result<Lookup, SourceError> {
    let [groups, length, first] = session
        .pipeline([Command::new("XINFO GROUPS", key), Command::new("XLEN", key), range(key, "-", "+", 1)])
        .await?;
    if groups.is_error("ERR no such key") {
        let warning = format!("Redis has no stream {key}, so it counts as empty");
        return Ok(Lookup::Missing(MissingKey { warning, names: vec![key.into()], searches: STREAMS }));
    }
    let groups: Vec<Group> = groups.read()?;
    let Some(group) = groups.iter().find(|candidate| candidate.name == group) else {
        let others = list_some(groups.iter().map(|other| other.name.as_str()));
        let others = if others.is_empty() { "it has none".into() } else { format!("it has: {others}") };
        return Ok(Lookup::Found(Reading::no_data(format!("the stream {key} has no group {group}; {others}"))));
    };
    let mut stats = QueueStats { running: group.pending as f64, ..QueueStats::default() };
    if let Some(first) = first.read::<Vec<Id>>()?.pop() {
        if counts_waiting(measure) {
            stats.waiting = undelivered(session, key, group, length.read()?, first).await? as f64;
        } else if measure == Measure::Age {
            stats.note_waiting_since(oldest_entry(session, key, group, first, age_of).await?);
        }
    }
    if measure == Measure::Arrived {
        let mut fields: HashMap<String, Value> = session.one(Command::new("XINFO STREAM", key)).await?.read()?;
        stats.arrived = fields.remove("entries-added").and_then(|count| f64::from_redis_value(count).ok());
    }
    stats.completed = group.acknowledged().map(|count| count as f64);
    let value = stats.get(measure).ok_or_else(|| {
        let cause = "that needs Redis 7, and for a group that was moved or lost entries, that it has caught up since";
        SourceError::new(
            ErrorKind::BadReply,
            format!("Redis has no count of {} entries for {key}: {cause}", measure.as_str()),
        )
    })?;
    Ok(Lookup::Found(Reading::scalar(value)))
}

fn range(key: &str, start: impl ToString, end: impl ToString, count: u64) -> Command {
    Command::new("XRANGE", key).arg((start.to_string(), end.to_string(), "COUNT", count))
}

async fn undelivered(
    session: &mut Session<'_>,
    key: &str,
    group: &Group,
    length: u64,
    first: Id,
) -> Result<u64, SourceError> {
    if group.last_delivered < first {
        return Ok(length);
    }
    // The first entry has been delivered, so a lag that takes in the whole stream is wrong.
    let lag = group.lag.and_then(|lag| u64::try_from(lag).ok()).filter(|lag| *lag < length);
    let mut pager = Pager::new(session, key);
    let mut counted = 0;
    let mut last = group.last_delivered;
    while let Some(size) = pager.next_size(session) {
        let page: Vec<Id> = session.one(range(key, last.next(), "+", size)).await?.read()?;
        counted += page.len() as u64;
        match page.last() {
            Some(id) if page.len() as u64 == size => last = *id,
            _ => return Ok(counted),
        }
        let is_costly = counted > ALWAYS_COUNTED
            || pager.bytes(session) > ALWAYS_COUNTED_BYTES
            || session.scan_time_left().is_zero();
        if is_costly
            && let Some(lag) = lag
            && lag >= counted
        {
            return Ok(lag);
        }
    }
    Ok(counted)
}

/// When the oldest entry was added.
async fn oldest_entry(
    session: &mut Session<'_>,
    key: &str,
    group: &Group,
    first: Id,
    age_of: AgeOf,
) -> Result<Option<f64>, SourceError> {
    let mut oldest = session.one(range(key, group.last_delivered.next(), "+", 1)).await?.read::<Vec<Id>>()?.pop();
    // An entry stays pending after it is deleted or trimmed, though nobody can work on it.
    let mut pager = Pager::new(session, key);
    let mut start = if age_of == AgeOf::Unfinished && group.pending > 0 { Some(first) } else { None };
    while let Some(from) = start
        && let Some(size) = pager.next_size(session)
    {
        let command = Command::new("XPENDING", key).arg((&group.name, from.to_string(), "+", size));
        let pending: Vec<Id> = session.one(command).await?.read()?;
        let is_full_page = pending.len() as u64 == size;
        start = if is_full_page { pending.last().map(|last| last.next()) } else { None };
        for entry in session.all(pending.iter().map(|id| range(key, id, id, 1)).collect()).await? {
            if let Some(id) = entry.read::<Vec<Id>>()?.pop() {
                oldest = Some(oldest.map_or(id, |other| other.min(id)));
                start = None;
            }
        }
    }
    match oldest {
        Some(id) if id.milliseconds < EARLIEST_MILLISECONDS => {
            let message = format!("the ids in {key} are not times, so its age is unknown; add entries with the id *");
            Err(SourceError::new(ErrorKind::BadReply, message))
        }
        oldest => Ok(oldest.map(|id| id.milliseconds as f64 / 1e3)),
    }
}
