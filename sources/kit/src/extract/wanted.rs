//! Keeping only the series of a page that are known to be wanted.

use std::sync::Arc;

use tidegauge_source::Arguments;

use super::extraction::{Extraction, selectors_of};
use crate::client::EarlyParser;
use crate::exposition::{SeriesSelector, Sieve};

/// Internal. For a page that no other extraction will read.
pub struct WantedSeries {
    extractions: Vec<Arc<Extraction>>,
    arguments: Arguments,
    /// Made only for a large page, since a pattern may have to be compiled.
    selectors: Option<Vec<Arc<SeriesSelector>>>,
    sieve: Sieve,
}

impl WantedSeries {
    /// Absent for JSON, since a JSONPath may lead anywhere in its document.
    pub fn of(extractions: &[Arc<Extraction>], arguments: &Arguments) -> Option<Self> {
        if extractions.iter().any(|extraction| extraction.reads_json()) {
            return None;
        }
        let (extractions, arguments) = (extractions.to_vec(), arguments.clone());
        Some(Self { extractions, arguments, selectors: None, sieve: Sieve::default() })
    }
}

impl EarlyParser for WantedSeries {
    fn take_from(&mut self, body: &mut Vec<u8>) -> usize {
        let fill = || selectors_of(self.extractions.iter().map(Arc::as_ref), &self.arguments).flatten().collect();
        let selectors: Vec<&SeriesSelector> = self.selectors.get_or_insert_with(fill).iter().map(Arc::as_ref).collect();
        self.sieve.apply(body, &selectors);
        0
    }
}
