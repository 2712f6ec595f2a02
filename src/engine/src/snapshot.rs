//! One reading, shared by all who ask, with an index so that picking one series of many is cheap.

use std::sync::Arc;

use parking_lot::Mutex;
use tidegauge_source::{Reading, Sample};

use crate::clock::Moment;
use crate::fingerprint::fingerprint;

/// Below this, looking at every sample is as quick as an index.
const INDEX_FROM: usize = 64;
const MAX_INDEXES: usize = 8;

/// The positions of the samples that carry a label, sorted by the hash of its value.
type Index = Arc<[(u64, u32)]>;

pub struct Snapshot {
    pub reading: Reading,
    pub at: Moment,
    indexes: Mutex<Vec<(String, Index)>>,
}

impl Snapshot {
    pub fn new(reading: Reading, at: Moment) -> Self {
        Self { reading, at, indexes: Mutex::default() }
    }

    /// In order, at least all samples that have every one of these labels with its value.
    pub fn candidates<'a>(&self, wanted: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<&Sample> {
        let samples = &self.reading.samples;
        let runs = wanted.filter_map(|(label, value)| {
            let (index, hash) = (self.index(label)?, fingerprint(value));
            let run = index.partition_point(|entry| entry.0 < hash)..index.partition_point(|entry| entry.0 <= hash);
            Some((index, run))
        });
        match runs.min_by_key(|(_, run)| run.len()) {
            Some((index, run)) => index[run].iter().map(|(_, position)| &samples[*position as usize]).collect(),
            None => samples.iter().collect(),
        }
    }

    pub fn has_label(&self, label: &str) -> bool {
        self.reading.samples.iter().any(|sample| sample.labels.get(label).is_some())
    }

    fn index(&self, label: &str) -> Option<Index> {
        if self.reading.samples.len() < INDEX_FROM {
            return None;
        }
        let mut indexes = self.indexes.lock();
        if let Some((_, index)) = indexes.iter().find(|(indexed, _)| indexed == label) {
            return Some(index.clone());
        }
        if indexes.len() == MAX_INDEXES {
            return None;
        }
        let entry = |(sample, position): (&Sample, u32)| Some((fingerprint(sample.labels.get(label)?), position));
        let mut entries: Vec<_> = self.reading.samples.iter().zip(0..).filter_map(entry).collect();
        entries.sort_unstable();
        let index = Index::from(entries);
        indexes.push((label.into(), index.clone()));
        Some(index)
    }
}
