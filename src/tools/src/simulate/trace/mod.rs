//! Recorded values over time, from a CSV file or from Prometheus.

mod column;
mod number;
mod prometheus;
mod table;
#[cfg(test)]
mod tests;
mod time;

use std::time::Duration;

use anyhow::{anyhow, bail};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use tidegauge_source::Labels;

pub use column::{Cell, Column};
pub use number::DecimalMark;
pub use prometheus::Range;
use table::{Misread, Table};
pub use time::parse_moment;

const MAX_CELLS: usize = 10_000_000;

pub struct Trace {
    /// When the first row was recorded, if the trace says.
    pub start: Option<Timestamp>,
    /// Of each row, since the first. They rise, and there is at least one.
    pub times: Vec<Duration>,
    pub columns: Vec<Column>,
    /// The headers of the columns that nothing asked for.
    pub unused: Vec<String>,
    /// What the reader had to assume.
    pub notes: Vec<String>,
}

/// What a file may leave open.
#[derive(Default)]
pub struct Dialect {
    pub decimal_mark: Option<DecimalMark>,
    pub time_zone: Option<TimeZone>,
}

impl Trace {
    /// Only the columns that `wanted` names are read, so the others may hold anything.
    pub fn from_csv(file: &str, bytes: &[u8], wanted: &[String], dialect: &Dialect) -> anyhow::Result<Self> {
        let Some(table) = Table::find(bytes) else {
            bail!("{file} has no header (`time`, then names of metrics) with a row of values right below it");
        };
        table
            .and_then(|table| Self::from_table(&table, wanted, dialect))
            .map_err(|Misread { line, message }| anyhow!("{file}:{line}: {message}"))
    }

    fn from_table(table: &Table, wanted: &[String], dialect: &Dialect) -> Result<Self, Misread> {
        let mut used = Vec::new();
        let mut unused = Vec::new();
        for (index, header) in table.value_headers() {
            let (name, labels) = split_header(header);
            let labels = match labels {
                Some(labels) if wanted.contains(&name) => labels,
                _ => {
                    unused.push(header.to_owned());
                    continue;
                }
            };
            // A sum next to its parts, or a column pasted twice, would double the load.
            let overlaps = |other: &Labels| *other == labels || other.is_empty() || labels.is_empty();
            if used.iter().any(|(_, other_name, other_labels)| *other_name == name && overlaps(other_labels)) {
                let message = format!("two columns give `{name}`; keep one, or label each: {name}{{queue=\"mail\"}}");
                return Err(Misread { line: table.header_line, message });
            }
            used.push((index, name, labels));
        }

        if used.len() * table.row_count() > MAX_CELLS {
            let message = format!("the trace has more than {MAX_CELLS} values; export the sum of its columns instead");
            return Err(Misread { line: table.header_line, message });
        }
        let numeric: Vec<usize> = used.iter().map(|(index, ..)| *index).chain([table.time_column]).collect();
        let mark = dialect.decimal_mark.map_or_else(|| number::find_decimal_mark(table, &numeric), Ok)?;
        let mut notes = Vec::new();
        let axis = time::read_column(table, mark, dialect.time_zone.as_ref(), &mut notes)?;
        let mut columns = Vec::new();
        for (index, name, labels) in used {
            let cells = number::read_column(table, index, mark, &mut notes)?;
            let rows = axis.rows.iter();
            columns.push(Column { name, labels, cells: rows.filter_map(|row| cells.get(*row).copied()).collect() });
        }
        Ok(Self { start: axis.start, times: axis.times, columns, unused, notes })
    }

    pub fn duration(&self) -> Duration {
        self.times.last().copied().unwrap_or_default()
    }

    /// The row that holds at `time`: each does until the next.
    pub fn row_at(&self, time: Duration) -> usize {
        self.times.partition_point(|row_time| *row_time <= time).saturating_sub(1)
    }

    pub fn columns_named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Column> {
        self.columns.iter().filter(move |column| column.name.eq_ignore_ascii_case(name))
    }

    pub fn gauge_at(&self, column: &Column, time: Duration) -> Cell {
        column.cells.get(self.row_at(time)).copied().unwrap_or(Cell::NoData)
    }

    /// A counter rises evenly between rows; in steps, its rate would swing between nothing and far too much.
    /// It has counted at its first rate for `seconds_before` when the trace starts.
    pub fn counter_at(&self, column: &Column, time: Duration, seconds_before: f64) -> Cell {
        let rate_after = |row: usize| match (column.cells.get(row..=row + 1)?, self.times.get(row..=row + 1)?) {
            (&[before, after], &[from, to]) => Some((after.amount()? - before.amount()?) / (to - from).as_secs_f64()),
            _ => None,
        };
        let row = self.row_at(time);
        let cell = self.gauge_at(column, time);
        let Some((count, row_time)) = cell.amount().zip(self.times.get(row)) else { return cell };
        let since_row = rate_after(row).unwrap_or(0.0) * (time - *row_time).as_secs_f64();
        Cell::Value(count + since_row + rate_after(0).unwrap_or(0.0) * seconds_before)
    }

    pub fn has_column(&self, name: &str) -> bool {
        self.columns_named(name).next().is_some()
    }
}

/// Splits `depth{queue="mail"}`. No labels at all means that the braces are malformed.
fn split_header(header: &str) -> (String, Option<Labels>) {
    let Some((name, braced)) = header.split_once('{') else { return (header.to_lowercase(), Some(Labels::default())) };
    let read_labels = || {
        let mut rest = braced.strip_suffix('}')?.trim();
        let mut pairs = Vec::new();
        while !rest.is_empty() {
            let (label, after) = rest.split_once('=')?;
            let (value, after) = match after.trim_start().strip_prefix('"') {
                Some(quoted) => quoted.split_once('"')?,
                None => after.split_once(',').unwrap_or((after, "")),
            };
            pairs.push((label.trim(), value.trim()));
            rest = after.trim_start_matches([',', ' ']);
        }
        Some(pairs.into_iter().collect())
    };
    (name.trim().to_lowercase(), read_labels())
}
