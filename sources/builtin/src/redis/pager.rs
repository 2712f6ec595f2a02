//! Walking a collection in small steps, up to a limit, so that neither Redis nor we are held up by a big one.

use tidegauge_source::SourceError;

use super::client::{Command, Session};

const MAX_ENTRIES: u64 = 100_000;
const MAX_BYTES: u64 = 16 << 20;
const FIRST_PAGE_ENTRIES: u64 = 8;
const MAX_PAGE_ENTRIES: u64 = 1000;
const PAGE_BYTES: u64 = 1 << 20;

pub struct Pager {
    key: String,
    entries: u64,
    bytes_at_start: u64,
    /// Where a scan goes on; `None` once it has come round.
    cursor: Option<u64>,
}

impl Pager {
    pub fn new(session: &Session<'_>, key: &str) -> Self {
        Self { key: key.into(), entries: 0, bytes_at_start: session.bytes_received(), cursor: Some(0) }
    }

    pub fn bytes(&self, session: &Session<'_>) -> u64 {
        session.bytes_received() - self.bytes_at_start
    }

    /// How many entries to ask for next, going by their size so far. At a limit it marks the reading as a lower bound.
    pub fn next_size(&mut self, session: &mut Session<'_>) -> Option<u64> {
        let bytes = self.bytes(session);
        let size = if self.entries == 0 {
            FIRST_PAGE_ENTRIES
        } else if self.entries >= MAX_ENTRIES || bytes >= MAX_BYTES || session.scan_time_left().is_zero() {
            session.lower_bound_reason = Some(format!("{} holds more than one reading can count", self.key));
            return None;
        } else {
            let fitting = PAGE_BYTES * self.entries / bytes.max(1);
            fitting.clamp(1, MAX_PAGE_ENTRIES.min(self.entries * 16).min(MAX_ENTRIES - self.entries))
        };
        self.entries += size;
        Some(size)
    }

    /// The next page of `HSCAN` or `SSCAN`, which may repeat entries of earlier ones.
    pub async fn scan(
        &mut self,
        session: &mut Session<'_>,
        command: &'static str,
    ) -> Result<Option<Vec<Vec<u8>>>, SourceError> {
        let Some(cursor) = self.cursor else { return Ok(None) };
        let Some(size) = self.next_size(session) else { return Ok(None) };
        let (cursor, page): (u64, _) =
            session.one(Command::new(command, &self.key).arg(cursor).arg("COUNT").arg(size)).await?.read()?;
        self.cursor = (cursor != 0).then_some(cursor);
        Ok(Some(page))
    }
}
