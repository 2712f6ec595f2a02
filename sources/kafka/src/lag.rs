//! How far a group is behind, and what is doubtful about that number.

use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_source::Reading;

use crate::offsets::Partition;
use crate::snapshot::{Snapshot, Standing};

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "KafkaOffsetReset")]
pub enum OffsetReset {
    /// All records of such a partition are lag.
    Earliest,
    /// Such a partition has no lag.
    Latest,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "KafkaIsolationLevel")]
pub enum IsolationLevel {
    /// Records count as soon as they are written.
    #[default]
    ReadUncommitted,
    /// Records behind an open transaction do not count yet.
    ReadCommitted,
}

/// What the config says about the consumers and producers, since the brokers do not.
#[derive(Clone, Copy)]
pub struct Rules {
    pub offset_reset: Option<OffsetReset>,
    pub isolation_level: IsolationLevel,
    pub is_transactional: bool,
}

impl Rules {
    pub fn needs_stable_offsets(self) -> bool {
        self.is_transactional || self.isolation_level == IsolationLevel::ReadCommitted
    }

    /// The offset that the group reads next, where it is known.
    fn position(self, standing: &Standing) -> Option<i64> {
        match standing.committed {
            Some(committed) => Some(committed.max(standing.start)),
            None if self.offset_reset == Some(OffsetReset::Earliest) => Some(standing.start),
            None if standing.start == standing.end => Some(standing.end),
            None => None,
        }
    }

    /// The offset after the last record that the group could read now.
    fn end_of_work(self, standing: &Standing) -> i64 {
        let Standing { committed, stable_end, end, .. } = *standing;
        if stable_end == end {
            return end - i64::from(self.is_transactional);
        }
        // A commit inside an open transaction shows that the consumers do not wait for it, whatever the config says.
        let has_read_ahead = committed.is_some_and(|committed| committed > stable_end);
        if self.isolation_level == IsolationLevel::ReadCommitted && !has_read_ahead { stable_end } else { end }
    }
}

pub struct Lag<'a> {
    snapshot: &'a Snapshot,
    pub rules: Rules,
    pub behind: Vec<Behind<'a>>,
    /// They hold records, and nothing says how many of those the group has read.
    uncommitted: Vec<&'a Partition>,
}

/// A partition with lag.
#[derive(Clone, Copy)]
pub struct Behind<'a> {
    pub partition: &'a Partition,
    pub position: i64,
    pub records: i64,
}

impl<'a> Lag<'a> {
    pub fn of(snapshot: &'a Snapshot, rules: Rules) -> Self {
        let mut lag = Self { snapshot, rules, behind: Vec::new(), uncommitted: Vec::new() };
        for standing in &snapshot.partitions {
            let partition = &standing.partition;
            let Some(position) = rules.position(standing) else {
                lag.uncommitted.push(partition);
                continue;
            };
            let records = rules.end_of_work(standing) - position;
            if records > 0 {
                lag.behind.push(Behind { partition, position, records });
            }
        }
        lag
    }

    pub fn total(&self) -> f64 {
        self.behind.iter().fold(0.0, |total, behind| total + behind.records as f64)
    }

    /// A misspelt group looks the same as a new one, so neither may read as 0.
    pub fn is_unknown(&self) -> bool {
        !self.snapshot.has_commits() && self.rules.offset_reset != Some(OffsetReset::Earliest)
    }

    pub fn why_unknown(&self) -> String {
        if self.rules.offset_reset == Some(OffsetReset::Earliest) {
            return self.no_commits();
        }
        format!("{}; if it is new and starts at the oldest record, set offsetReset: earliest", self.no_commits())
    }

    /// Adds the doubts about the lag to a reading that rests on it.
    pub fn qualify(&self, mut reading: Reading) -> Reading {
        let group = &self.snapshot.group;
        if !self.snapshot.has_commits() {
            reading = reading.with_warning(format!("{}, so every record counts", self.no_commits()));
        }
        if let Some(standing) = self.snapshot.partitions.iter().find(|standing| standing.has_lost_records()) {
            let partition = &standing.partition;
            reading = reading.with_warning(format!("records of {partition} expired before group {group} read them"));
        }
        let Some(partition) = self.uncommitted.first() else { return reading };
        let doubt = format!("group {group} has no offset in {partition}, whose records are not counted");
        match self.rules.offset_reset {
            Some(_) => reading.with_warning(doubt),
            None => reading.at_least(format!("{doubt}; set offsetReset as the consumers do")),
        }
    }

    fn no_commits(&self) -> String {
        let topics = self.snapshot.by_topic().map(|standings| standings[0].partition.topic.as_str());
        let topics = tidegauge_source::text::list_some(topics);
        format!("group {} has no offsets in {topics}: it is misspelt, new or expired", self.snapshot.group)
    }
}
