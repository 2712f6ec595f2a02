//! One reading, shared by all who ask, with indexes so that picking one series of many is cheap.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tidegauge_source::budget::{Budget, Lease, Shortage};
use tidegauge_source::{Reading, Sample};

use crate::clock::Moment;
use crate::fingerprint::fingerprint;

/// Below this, looking at every sample is as quick as an index.
const INDEX_FROM: usize = 64;
const MAX_INDEXES: usize = 8;

/// The positions of the samples that carry a label, sorted by the hash of its value.
type Index = Arc<[(u32, u32)]>;
/// Labels in order, each with a few of its values.
pub type Summary = Arc<[(String, String)]>;
/// A label, and the namespace that it must equal.
pub type Tenant = (String, String);

pub struct Snapshot {
    pub samples: Arc<[Sample]>,
    /// The reading without its samples, for its warnings.
    pub notes: Reading,
    pub at: Moment,
    /// For `samples`.
    pub lease: Arc<Lease>,
    /// No lock is held while an index is built, since the API's thread looks here.
    indexes: Mutex<HashMap<String, Arc<OnceLock<Index>>>>,
    summaries: Mutex<HashMap<Option<Tenant>, Summary>>,
}

impl Snapshot {
    pub fn new(mut reading: Reading, at: Moment, budget: &Arc<Budget>) -> Result<Self, Shortage> {
        let mut lease = budget.lease();
        lease.try_grow(Sample::bytes_of(&reading.samples))?;
        Ok(Self {
            samples: std::mem::take(&mut reading.samples).into(),
            notes: reading,
            at,
            lease: Arc::new(lease),
            indexes: Mutex::default(),
            summaries: Mutex::default(),
        })
    }

    pub fn build_index(&self, label: &str) {
        if self.samples.len() < INDEX_FROM {
            return;
        }
        let index = {
            let mut indexes = self.indexes.lock();
            if indexes.len() == MAX_INDEXES && !indexes.contains_key(label) {
                return;
            }
            indexes.entry(label.into()).or_default().clone()
        };
        index.get_or_init(|| {
            let entry = |(sample, position): (&Sample, u32)| Some((hash(sample.labels.get(label)?), position));
            let mut entries: Vec<_> = self.samples.iter().zip(0..).filter_map(entry).collect();
            entries.sort_unstable();
            entries.into()
        });
    }

    pub fn has_index(&self, label: &str) -> bool {
        self.index(label).is_some()
    }

    /// In order, at least all samples that have every one of these labels with its value. It uses the indexes that
    /// have been built.
    pub fn candidates<'a>(
        &self,
        wanted: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> Box<dyn ExactSizeIterator<Item = &Sample> + '_> {
        let runs = wanted.filter_map(|(label, value)| self.run_of(label, value));
        match runs.min_by_key(|(_, run)| run.len()) {
            Some((index, run)) => Box::new(run.map(move |entry| &self.samples[index[entry].1 as usize])),
            None => Box::new(self.samples.iter()),
        }
    }

    pub fn has_label(&self, label: &str) -> bool {
        match self.index(label) {
            Some(index) => !index.is_empty(),
            None => self.samples.iter().any(|sample| sample.labels.get(label).is_some()),
        }
    }

    /// Of the samples that `tenant` may see. It is made once, however many questions miss them.
    pub fn summary(&self, tenant: Option<Tenant>, make: impl FnOnce() -> Summary) -> Summary {
        let known = self.summaries.lock().get(&tenant).cloned();
        known.unwrap_or_else(|| {
            let summary = make();
            self.summaries.lock().insert(tenant, summary.clone());
            summary
        })
    }

    fn index(&self, label: &str) -> Option<Index> {
        self.indexes.lock().get(label)?.get().cloned()
    }

    fn run_of(&self, label: &str, value: &str) -> Option<(Index, Range<usize>)> {
        let (index, hash) = (self.index(label)?, hash(value));
        let run = index.partition_point(|entry| entry.0 < hash)..index.partition_point(|entry| entry.0 <= hash);
        Some((index, run))
    }
}

fn hash(value: &str) -> u32 {
    fingerprint(value) as u32
}
