//! Emptying the lines that nobody asked for while a large page arrives, so that it is never held whole.

use tidegauge_source::budget::is_abandoned;

use super::line::Line;
use super::{NameIndex, SeriesSelector};

/// What it leaves reads as the page would, down to the line numbers and the hints in errors.
#[derive(Default)]
pub struct Sieve {
    /// The page up to here has been gone through.
    sieved: usize,
    last_name: Vec<u8>,
}

impl Sieve {
    /// Goes through the whole lines that have arrived since the last time.
    pub fn apply(&mut self, page: &mut Vec<u8>, selectors: &[&SeriesSelector]) {
        let index = NameIndex::new(selectors);
        let mut interested = Vec::new();
        index.find(&self.last_name, &mut interested);
        let mut start = self.sieved;
        while let Some(length) = memchr::memchr(b'\n', &page[start..]) {
            let line_feed = start + length;
            let is_needed = match Line::start(page[start..line_feed].trim_ascii()) {
                Ok(line) if line.name() == self.last_name => !interested.is_empty(),
                Ok(_) if is_abandoned() => break,
                // The first line of each name stays, for the hint on a misspelt one.
                Ok(line) => {
                    line.name().clone_into(&mut self.last_name);
                    index.find(line.name(), &mut interested);
                    true
                }
                Err(_) => true,
            };
            let kept = if is_needed { start..line_feed + 1 } else { line_feed..line_feed + 1 };
            page.copy_within(kept.clone(), self.sieved);
            self.sieved += kept.len();
            start = line_feed + 1;
        }
        page.drain(self.sieved..start);
    }
}
