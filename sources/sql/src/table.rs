//! A query's rows as text, and how they become samples.

use std::collections::HashSet;

use tidegauge_source::budget::Meter;
use tidegauge_source::text::{list_some, one_line};
use tidegauge_source::{ErrorKind, Labels, MAX_SAMPLES, Reading, Sample, SourceError};

const MAX_COLUMNS: usize = 32;
/// One more than a table may hold, which tells a full table from a cut one.
pub const MAX_ROWS_TO_FETCH: usize = MAX_SAMPLES + 1;
/// Each label repeats its column's name, so a short reply can take much memory.
const MAX_MEMORY_BYTES: usize = 128 << 20;
const OVERHEAD_BYTES_PER_CELL: usize = 96;

pub struct Table {
    columns: Vec<String>,
    /// `None` is NULL.
    rows: Vec<Vec<Option<String>>>,
    memory_bytes: usize,
}

impl Table {
    pub fn new(columns: Vec<String>) -> Result<Self, SourceError> {
        Self::check_width(columns.len() as u64)?;
        Ok(Self { columns, rows: Vec::new(), memory_bytes: 0 })
    }

    /// For a protocol that announces how many columns will follow.
    pub fn check_width(columns: u64) -> Result<(), SourceError> {
        if columns > MAX_COLUMNS as u64 {
            return Err(too_large(&format!("more than {MAX_COLUMNS} columns")));
        }
        Ok(())
    }

    pub fn push(&mut self, row: Vec<Option<String>>) -> Result<(), SourceError> {
        if row.len() != self.columns.len() {
            return Err(bad_reply("a row does not match the columns"));
        }
        if self.rows.len() == MAX_SAMPLES {
            return Err(too_large(&format!("more than {MAX_SAMPLES} rows")));
        }
        for (name, cell) in self.columns.iter().zip(&row) {
            self.memory_bytes += OVERHEAD_BYTES_PER_CELL + name.len() + cell.as_ref().map_or(0, String::len);
        }
        if self.memory_bytes > MAX_MEMORY_BYTES {
            return Err(too_large("too many labels"));
        }
        // The text of its cells was counted when it arrived.
        Meter::charge(row.len() * OVERHEAD_BYTES_PER_CELL)?;
        self.rows.push(row);
        Ok(())
    }

    pub fn rows(&self) -> &[Vec<Option<String>>] {
        &self.rows
    }

    /// The only column, or the one named `value`, is the number. The others are labels.
    pub fn into_reading(self) -> Result<Reading, SourceError> {
        let value_column = self.value_column()?;
        if self.rows.is_empty() {
            return Ok(Reading::no_data("the query gave no rows; if that means 0, set whenNoData: 0"));
        }
        if self.rows.iter().all(|row| row[value_column].is_none()) {
            return Ok(Reading::no_data("the value is NULL, which is no data; if it means 0, use coalesce(..., 0)"));
        }
        let mut label_names = self.columns;
        let value_name = label_names.remove(value_column);

        let mut reading = Reading::default();
        let mut seen = HashSet::new();
        for mut row in self.rows {
            let value = row.remove(value_column);
            let labels: Labels =
                label_names.iter().zip(row).filter_map(|(name, cell)| Some((name.as_str(), cell?))).collect();
            if !seen.insert(labels.clone()) {
                return Err(bad_reply(
                    "several rows have the same labels; add them up, or select what sets them apart",
                ));
            }
            let value = match value {
                Some(text) => number(&value_name, &text)?,
                // Left out, the row would count as 0 in a sum.
                None => f64::NAN,
            };
            reading.push(Sample::new(labels, value))?;
        }
        Ok(reading)
    }

    fn value_column(&self) -> Result<usize, SourceError> {
        let mut names = HashSet::new();
        if let Some(name) = self.columns.iter().find(|name| !names.insert(name.to_lowercase())) {
            return Err(bad_reply(format!("two columns are named {name}; rename one with AS")));
        }
        if self.columns.len() == 1 {
            return Ok(0);
        }
        self.columns.iter().position(|name| name.eq_ignore_ascii_case("value")).ok_or_else(|| {
            let names = list_some(self.columns.iter().map(String::as_str));
            bad_reply(format!("none of the columns ({names}) is named value; write AS value after the number"))
        })
    }
}

/// The error does not quote the text: it changes from one reading to the next, and is somebody's data.
fn number(column: &str, text: &str) -> Result<f64, SourceError> {
    text.trim().parse().map_err(|_| {
        let column = one_line(column, 80);
        bad_reply(format!("the column {column} is not a number; cast it, and turn a time or an interval into seconds"))
    })
}

fn bad_reply(message: impl AsRef<str>) -> SourceError {
    SourceError::new(ErrorKind::BadReply, message)
}

fn too_large(what: &str) -> SourceError {
    SourceError::new(ErrorKind::TooLarge, format!("the reply has {what}; narrow or aggregate the query"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(columns: &[&str], rows: &[&[Option<&str>]]) -> Result<Reading, SourceError> {
        let mut table = Table::new(columns.iter().map(ToString::to_string).collect())?;
        for row in rows {
            table.push(row.iter().map(|cell| cell.map(str::to_owned)).collect())?;
        }
        table.into_reading()
    }

    #[test]
    fn null_is_no_label_and_no_value() {
        let rows: [&[_]; 3] = [&[Some("1.5"), Some("eu")], &[Some("2"), None], &[None, Some("us")]];
        let reading = read(&["Value", "region"], &rows).unwrap();
        let in_europe = Labels::from_iter([("region", "eu")]);
        assert_eq!(reading.samples[..2], [Sample::new(in_europe, 1.5), Sample::new(Labels::default(), 2.0)]);
        assert!(reading.samples[2].value.is_nan() && reading.samples[2].labels.get("region") == Some("us"));

        let reading = read(&["value", "region"], &rows[2..]).unwrap();
        assert!(reading.samples.is_empty() && reading.warnings[0].contains("coalesce"));
    }

    #[test]
    fn text_is_a_number_only_as_a_whole() {
        for text in ["", "abc", "12abc", "1,000", "5m", "$3.00", "t", "00:01:00", "2026-01-01"] {
            assert_eq!(read(&["n"], &[&[Some(text)]]).unwrap_err().kind(), ErrorKind::BadReply, "{text}");
        }
    }

    #[test]
    fn refuses_to_guess_which_number_is_meant() {
        let says = |result: Result<Reading, SourceError>, text| assert!(result.unwrap_err().to_string().contains(text));
        says(read(&["region", "count"], &[]), "(count, region) is named value");
        says(read(&["value", "VALUE"], &[]), "two columns");
        says(read(&["count"], &[&[Some("1")], &[Some("2")]]), "same labels");
    }

    #[test]
    fn long_column_names_cannot_fill_the_memory() {
        let mut table = Table::new(vec!["n".repeat(1 << 20)]).unwrap();
        let error = (0..200).try_for_each(|_| table.push(vec![None])).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::TooLarge);
    }
}
