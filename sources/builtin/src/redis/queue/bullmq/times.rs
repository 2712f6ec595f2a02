//! When a BullMQ job began to wait.
//!
//! A job's hash holds only the time at which it was added, and the delay that it was added with. That is wrong for
//! one that was promoted, retried or held back for its children, so those are looked up in the stream of events.

use std::collections::HashMap;

use async_trait::async_trait;
use serde::Deserialize;
use tidegauge_source::SourceError;

use crate::redis::client::{Command, Reply, Session};
use crate::redis::pager::Pager;
use crate::redis::queue::job_list::JobTimes;
use crate::redis::stats::unix_now;

/// Each version of the library sets one of these when a worker takes the job.
const ATTEMPT_FIELDS: [&str; 3] = ["processedOn", "ats", "attemptsMade"];
/// A job that waits longer than this before it is due was promoted. Less may be a difference between clocks.
const CLOCK_SKEW_SECONDS: f64 = 5.0;

pub struct ReadyTimes {
    /// What the queue's keys start with.
    key_start: String,
    events: Option<Events>,
}

/// Times are in Unix seconds.
struct Job {
    added: f64,
    delay: f64,
    /// It has been tried, or has waited for children.
    was_held_back: bool,
}

#[derive(Deserialize)]
struct Options {
    delay: Option<f64>,
}

#[async_trait]
impl JobTimes for ReadyTimes {
    async fn earliest(&mut self, session: &mut Session<'_>, ids: &[String]) -> Result<Option<f64>, SourceError> {
        let mut commands = Vec::new();
        for id in ids {
            let key = format!("{}{id}", self.key_start);
            commands.push(Command::new("HMGET", &key).arg(&["timestamp", "opts"]).arg(&ATTEMPT_FIELDS));
            commands.push(Command::new("EXISTS", format!("{key}:processed")));
        }
        let mut replies = session.all(commands).await?.into_iter();
        let mut times = Vec::new();
        for id in ids {
            let (Some(fields), Some(has_children)) = (replies.next(), replies.next()) else { break };
            if let Some(job) = Job::read(fields, has_children)? {
                times.push(self.of_job(session, id, &job).await?);
            }
        }
        Ok(times.into_iter().filter(|time| time.is_finite()).reduce(f64::min))
    }
}

impl ReadyTimes {
    pub fn new(key_start: String) -> Self {
        Self { key_start, events: None }
    }

    async fn of_job(&mut self, session: &mut Session<'_>, id: &str, job: &Job) -> Result<f64, SourceError> {
        if job.delay == 0.0 && !job.was_held_back {
            return Ok(job.added);
        }
        let due = job.added + job.delay;
        let events = self.events.get_or_insert_with(|| Events::new(session, format!("{}events", self.key_start)));
        if let Some(listed) = events.last_listed(session, id).await? {
            // A due job is listed only when a worker gets round to it.
            return Ok(if job.was_held_back { listed } else { listed.min(due) });
        }
        if due <= unix_now() + CLOCK_SKEW_SECONDS {
            return Ok(due);
        }
        let Some(oldest_event) = events.oldest else {
            // Bull keeps no events.
            return Ok(job.added);
        };
        session.lower_bound_reason = Some(format!("a job was promoted before the oldest entry of {}", events.key));
        Ok(oldest_event.max(job.added))
    }
}

impl Job {
    /// `None` if the job has gone.
    fn read(fields: Reply, has_children: Reply) -> Result<Option<Self>, SourceError> {
        let fields: Vec<Option<String>> = fields.read()?;
        let [Some(added), options, attempts @ ..] = fields.as_slice() else { return Ok(None) };
        let Ok(added) = added.parse::<f64>() else { return Ok(None) };
        // The job's own `delay` field is reset when it falls due; the one in its options stays.
        let delay = options.as_ref().and_then(|json| serde_json::from_str::<Options>(json).ok()?.delay);
        let has_been_tried = attempts.iter().flatten().any(|field| field != "0");
        let was_held_back = has_been_tried || has_children.read()?;
        Ok(Some(Self { added: added / 1e3, delay: delay.unwrap_or(0.0) / 1e3, was_held_back }))
    }
}

/// A queue's stream of events, read backwards and only as far as needed.
struct Events {
    key: String,
    pager: Pager,
    /// The id at which reading goes on; `None` at the start of the stream.
    cursor: Option<String>,
    /// The time of the oldest entry read.
    oldest: Option<f64>,
    /// The time of each job's latest `waiting` event.
    listed: HashMap<Vec<u8>, f64>,
}

impl Events {
    fn new(session: &Session<'_>, key: String) -> Self {
        Self { pager: Pager::new(session, &key), key, cursor: Some("+".into()), oldest: None, listed: HashMap::new() }
    }

    async fn last_listed(&mut self, session: &mut Session<'_>, job: &str) -> Result<Option<f64>, SourceError> {
        while !self.listed.contains_key(job.as_bytes())
            && let Some(cursor) = self.cursor.take()
            && let Some(size) = self.pager.next_size(session)
        {
            // Redis 6.0 has no exclusive ranges, so each page repeats the last entry of the one before.
            let command = Command::new("XREVRANGE", &self.key).arg((cursor, "-", "COUNT", size + 1));
            let page: Vec<(String, HashMap<String, Vec<u8>>)> = session.one(command).await?.read()?;
            if page.len() as u64 > size {
                self.cursor = page.last().map(|(id, _)| id.clone());
            }
            for (id, fields) in page {
                self.note(&id, fields);
            }
        }
        Ok(self.listed.get(job.as_bytes()).copied())
    }

    fn note(&mut self, id: &str, mut fields: HashMap<String, Vec<u8>>) {
        let Some(Ok(milliseconds)) = id.split('-').next().map(str::parse::<f64>) else { return };
        let time = milliseconds / 1e3;
        self.oldest = Some(time);
        if fields.get("event").is_some_and(|event| event == b"waiting")
            && let Some(job) = fields.remove("jobId")
        {
            self.listed.entry(job).or_insert(time);
        }
    }
}
