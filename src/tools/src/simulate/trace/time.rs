//! The time column: seconds, epoch times, and dates as people and programs write them.

use std::ops::Range;
use std::sync::LazyLock;
use std::time::Duration;

use jiff::civil::{Date, DateTime, Time, date};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use regex::Regex;
use tidegauge_source::Period;

use super::number::DecimalMark;
use super::table::{Misread, Table};

/// Three numbers of a date, a time of day, or both.
static WRITTEN: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let date = r"(?<a>[0-9]{1,4})(?<mark>[-/.])(?<b>[0-9]{1,2})[-/.](?<c>[0-9]{1,4})(?:T|,?\s+|$)";
    let time = r"(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2}(?:[.,][0-9]+)?))?";
    Regex::new(&format!(r"^(?:{date})?(?:{time}\s*(?<half>[AaPp][Mm])?\s*(?<utc>UTC|GMT|Z)?)?$")).ok()
});

/// Spreadsheets count days from here.
const DAY_ZERO: DateTime = date(1899, 12, 30).at(0, 0, 0, 0);
/// The years 2000 to 2099.
const DAY_NUMBERS: Range<f64> = 36_526.0..73_051.0;

pub(super) struct Axis {
    pub start: Option<Timestamp>,
    pub times: Vec<Duration>,
    /// The table's row for each time.
    pub rows: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Elapsed,
    Exact,
    /// A date and time with no zone.
    Local,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// What a plain number counts, unless it is large enough to be an epoch time.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Unit {
    Seconds,
    Milliseconds,
    /// A spreadsheet's date that has lost its format.
    Days,
}

struct Reader<'a> {
    mark: DecimalMark,
    zone: &'a TimeZone,
    order: DateOrder,
    unit: Unit,
}

/// A moment on the command line: RFC 3339, epoch seconds, or a date and time in `zone`.
pub fn parse_moment(text: &str, zone: &TimeZone) -> Option<Timestamp> {
    let exact = text.parse().ok().or_else(|| Timestamp::from_second(text.parse().ok()?).ok());
    exact.or_else(|| zone.to_timestamp(text.parse().ok()?).ok())
}

pub(super) fn read_column(
    table: &Table,
    mark: DecimalMark,
    zone: Option<&TimeZone>,
    notes: &mut Vec<String>,
) -> Result<Axis, Misread> {
    let unit = unit_of_numbers(table, mark)?;
    let utc = TimeZone::UTC;
    let read = |order| Reader { mark, zone: zone.unwrap_or(&utc), order, unit }.read_axis(table);
    let (first_line, first_cell) = table.column(table.time_column).next().unwrap_or_default();
    let day_first = read(DateOrder::DayFirst);
    let month_first = if year_last(first_cell) { Some(read(DateOrder::MonthFirst)) } else { None };
    let (axis, form) = match (day_first, month_first) {
        (Ok((one, _)), Some(Ok((other, _)))) if one.start != other.start || one.times != other.times => {
            if one.times != other.times {
                let problem = "could be day first or month first; write dates as 2027-11-30 08:00:00";
                return Err(table.misread(first_line, table.time_column, first_cell, problem));
            }
            // The rows are as far apart either way; only the date is unknown.
            (Axis { start: None, ..one }, Form::Elapsed)
        }
        (Ok(reading), _) | (_, Some(Ok(reading))) => reading,
        (Err(one), Some(Err(other))) if other.line > one.line => return Err(other),
        (Err(misread), _) => return Err(misread),
    };
    if unit == Unit::Days {
        notes.push(
            "the trace's times are read as a spreadsheet's day numbers; if they are seconds, name the column `seconds`"
                .into(),
        );
    }
    if form == Form::Local && zone.is_none() {
        notes.push("the trace's times name no zone and are read as UTC; --time-zone changes that".into());
    }
    Ok(axis)
}

fn unit_of_numbers(table: &Table, mark: DecimalMark) -> Result<Unit, Misread> {
    let header = table.header(table.time_column).to_lowercase();
    let header_has =
        |words: &[&str]| header.split(|character: char| !character.is_alphabetic()).any(|word| words.contains(&word));
    if header_has(&["ms"]) {
        return Ok(Unit::Milliseconds);
    }
    if header_has(&["s", "sec", "seconds", "elapsed"]) {
        return Ok(Unit::Seconds);
    }
    let mut numbers = Vec::new();
    for (_, cell) in table.column(table.time_column) {
        match mark.split(cell) {
            Some((number, "")) if DAY_NUMBERS.contains(&number) => numbers.push(number),
            _ => return Ok(Unit::Seconds),
        }
    }
    let steps = numbers.windows(2).map(|pair| (pair[1] - pair[0]).abs());
    let shortest_step = steps.filter(|step| *step > 0.0).fold(f64::INFINITY, f64::min);
    if header_has(&["date", "datetime"]) || shortest_step < 1.0 {
        return Ok(Unit::Days);
    }
    if shortest_step > 1.0 {
        return Ok(Unit::Seconds);
    }
    let (line, cell) = table.column(table.time_column).next().unwrap_or_default();
    let problem = "could be seconds or a spreadsheet's day number; name the column `seconds` or `date`";
    Err(table.misread(line, table.time_column, cell, problem))
}

/// Dates with points always start with the day.
fn year_last(cell: &str) -> bool {
    let parts = WRITTEN.as_ref().and_then(|pattern| pattern.captures(cell));
    parts.is_some_and(|parts| parts.name("a").is_some_and(|first| first.len() <= 2 && &parts["mark"] != "."))
}

impl Reader<'_> {
    fn read_axis(&self, table: &Table) -> Result<(Axis, Form), Misread> {
        let misread = |line, cell, problem| table.misread(line, table.time_column, cell, problem);
        let mut first_form = None;
        let mut moments = Vec::new();
        for (row, (line, cell)) in table.column(table.time_column).enumerate() {
            let Some((moment, form)) = self.read_cell(cell) else {
                return Err(misread(
                    line,
                    cell,
                    "is not a time; write seconds, or a date such as 2027-11-11T00:00:00Z",
                ));
            };
            if *first_form.get_or_insert(form) != form {
                return Err(misread(line, cell, "is another kind of time than the first row's"));
            }
            moments.push((moment, row, line, cell));
        }
        if moments.is_sorted_by(|above, below| above.0 >= below.0) {
            moments.reverse();
        }
        let first = moments.first().map_or(SignedDuration::ZERO, |(moment, ..)| *moment);
        let form = first_form.unwrap_or(Form::Elapsed);
        let start = if form == Form::Elapsed { None } else { Timestamp::from_duration(first).ok() };
        let mut axis = Axis { start, times: Vec::new(), rows: Vec::new() };
        for (moment, row, line, cell) in moments {
            let time = Duration::try_from(moment.saturating_sub(first)).ok();
            let previous = axis.times.last().copied();
            match time {
                Some(time) if Some(time) > previous => {
                    axis.times.push(time);
                    axis.rows.push(row);
                }
                Some(time) if Some(time) == previous => {
                    if !axis.rows.last().is_some_and(|last| table.are_rows_equal(*last, row)) {
                        return Err(misread(
                            line,
                            cell,
                            "is in two rows; if the seconds were cut off, export them too",
                        ));
                    }
                }
                _ => return Err(misread(line, cell, "is earlier than the row above; sort the rows by time")),
            }
        }
        Ok((axis, form))
    }

    /// The time since the epoch, or since any moment for [`Form::Elapsed`].
    fn read_cell(&self, cell: &str) -> Option<(SignedDuration, Form)> {
        if let Some((number, "")) = self.mark.split(cell) {
            if self.unit == Unit::Days {
                let since_day_zero = SignedDuration::from_secs((number * 86_400.0).round() as i64);
                let timestamp = self.zone.to_timestamp(DAY_ZERO.checked_add(since_day_zero).ok()?).ok()?;
                return Some((timestamp.as_duration(), Form::Local));
            }
            // No trace lasts three years, and none is from before 1973.
            let per_second = [(1e17, 1e9), (1e14, 1e6), (1e11, 1e3)].into_iter().find(|(least, _)| number >= *least);
            let seconds =
                number / per_second.map_or(if self.unit == Unit::Milliseconds { 1e3 } else { 1.0 }, |(_, unit)| unit);
            let form = if seconds >= 1e8 { Form::Exact } else { Form::Elapsed };
            if seconds.abs() >= 1e11 {
                return None;
            }
            return Some((SignedDuration::from_millis((seconds * 1e3).round() as i64), form));
        }
        if let Ok(timestamp) = cell.parse::<Timestamp>() {
            return Some((timestamp.as_duration(), Form::Exact));
        }
        if let Some(written) = self.read_written(cell) {
            return Some(written);
        }
        Some((cell.parse::<Period>().ok()?.0.try_into().ok()?, Form::Elapsed))
    }

    fn read_written(&self, cell: &str) -> Option<(SignedDuration, Form)> {
        let parts = WRITTEN.as_ref()?.captures(cell)?;
        let text = |name| parts.name(name).map(|part| part.as_str());
        let number = |name| text(name)?.parse::<i16>().ok();
        let hour = match text("half") {
            Some(half) => number("hour")? % 12 + if half.eq_ignore_ascii_case("pm") { 12 } else { 0 },
            None => number("hour").unwrap_or(0),
        };
        let seconds = text("second").map_or(Some(0.0), |second| second.replace(',', ".").parse().ok())?;
        let minutes = i64::from(hour) * 60 + i64::from(number("minute").unwrap_or(0));
        let time_of_day = SignedDuration::from_mins(minutes) + SignedDuration::try_from_secs_f64(seconds).ok()?;
        let Some(first) = text("a") else {
            // `01:30` may be ninety seconds or ninety minutes.
            return text("second").map(|_| (time_of_day, Form::Elapsed));
        };
        let (year, month, day) = match (first.len(), self.order) {
            (4, _) => (number("a")?, number("b")?, number("c")?),
            (_, DateOrder::DayFirst) => (number("c")?, number("b")?, number("a")?),
            (_, DateOrder::MonthFirst) => (number("c")?, number("a")?, number("b")?),
        };
        let year = if year < 100 { year + 2000 } else { year };
        let date = Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()?;
        let local = DateTime::from_parts(date, Time::MIN.checked_add(time_of_day).ok()?);
        let (timestamp, form) = match text("utc") {
            Some(_) => (Offset::UTC.to_timestamp(local), Form::Exact),
            None => (self.zone.to_timestamp(local), Form::Local),
        };
        Some((timestamp.ok()?.as_duration(), form))
    }
}
