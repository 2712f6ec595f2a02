//! Offsets as counters, one series for each partition.
//!
//! `rate` takes a counter that falls for one that began again at 0, so a group that is rewound by one record would seem
//! to have done its whole partition in one step. A series that jumps therefore gets a new label, which makes it a new
//! series.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use tidegauge_source::{Labels, Reading, Sample, SourceError};
use tokio::time::Instant;

use crate::lag::{OffsetReset, Rules};
use crate::snapshot::{Snapshot, Standing};

const FORGOTTEN_AFTER: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct Counters(Mutex<HashMap<Key, Series>>);

#[derive(PartialEq, Eq, Hash)]
struct Key {
    /// Absent for the end offset, which is no group's.
    group: Option<String>,
    topic: String,
    index: i32,
}

struct Series {
    offset: i64,
    /// The next move skips records that retention has deleted, which is not work.
    is_before_start: bool,
    jumps: u64,
    seen: Instant,
}

impl Counters {
    pub fn arrived(&self, snapshot: &Snapshot) -> Result<Reading, SourceError> {
        self.read(snapshot, None, |standing| Some(standing.end))
    }

    pub fn completed(&self, snapshot: &Snapshot, rules: Rules) -> Result<Reading, SourceError> {
        self.read(snapshot, Some(&snapshot.group), |standing| match standing.committed {
            Some(committed) => Some(committed),
            None if rules.offset_reset == Some(OffsetReset::Earliest) || standing.end == 0 => Some(0),
            // The first commit may be anywhere, so the series begins with it.
            None => None,
        })
    }

    fn read(
        &self,
        snapshot: &Snapshot,
        group: Option<&str>,
        offset_of: impl Fn(&Standing) -> Option<i64>,
    ) -> Result<Reading, SourceError> {
        let mut known = self.0.lock();
        known.retain(|_, series| series.seen.elapsed() < FORGOTTEN_AFTER);
        let mut reading = Reading::default();
        for standing in &snapshot.partitions {
            let Some(offset) = offset_of(standing) else { continue };
            let (topic, index) = (standing.partition.topic.to_string(), standing.partition.index);
            let mut labels = vec![("topic", topic.clone()), ("partition", index.to_string())];

            let key = Key { group: group.map(str::to_owned), topic, index };
            let jumps = known.get(&key).map_or(0, |last| last.jumps + u64::from(last.is_jump_to(offset)));
            known.insert(key, Series { offset, is_before_start: offset < standing.start, jumps, seen: snapshot.taken });
            if jumps > 0 {
                labels.push(("jumps", jumps.to_string()));
            }
            reading.push(Sample::new(Labels::from_iter(labels), offset as f64))?;
        }
        Ok(reading)
    }
}

impl Series {
    fn is_jump_to(&self, offset: i64) -> bool {
        offset < self.offset || (self.is_before_start && offset != self.offset)
    }
}
