//! Numbers as spreadsheets and Grafana format them.

use super::column::Cell;
use super::table::{Misread, Table};

const NO_DATA: [&str; 8] = ["", "nan", "null", "undefined", "no data", "n/a", "#n/a", "-"];
const OUTAGE: &str = "error";
const SPACES: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '\u{2019}'];

/// Longer prefixes first.
const SCALES: [(&str, f64); 14] = [
    ("Mil", 1e6),
    ("Bil", 1e9),
    ("Tri", 1e12),
    ("Ki", 1024.0),
    ("Mi", 1_048_576.0),
    ("Gi", 1_073_741_824.0),
    ("Ti", 1_099_511_627_776.0),
    ("k", 1e3),
    ("K", 1e3),
    ("M", 1e6),
    ("G", 1e9),
    ("T", 1e12),
    ("", 1.0),
    ("m", 1e-3),
];
/// Units that name what is counted, and leave the number as the source gave it.
const COUNTED: [&str; 12] = ["", "B", "B/s", "/s", "c/s", "io/s", "ops/s", "req/s", "msg/s", "rd/s", "wr/s", "rps"];
/// Units that Grafana converts to, from a base that the file does not name.
const CONVERTED: [&str; 10] = ["%", "ns", "µs", "us", "ms", "s", "min", "mins", "hour", "hours"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum DecimalMark {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

impl DecimalMark {
    /// The number that `text` starts with, and what follows it.
    pub(super) fn split(self, text: &str) -> Option<(f64, &str)> {
        let (decimal, grouping) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let unsigned = text.strip_prefix(['-', '+', '\u{2212}']).unwrap_or(text);
        let sign = if text.starts_with(['-', '\u{2212}']) { "-" } else { "" };
        let is_numeral = |character: char| matches!(character, '0'..='9' | '.' | ',') || SPACES.contains(&character);
        let (digits, rest) =
            unsigned.split_at(unsigned.find(|character| !is_numeral(character)).unwrap_or(unsigned.len()));
        let digits = digits.trim_end_matches(SPACES);
        let (whole, fraction) = digits.split_once(decimal).unwrap_or((digits, ""));
        let groups: Vec<&str> = whole.split(|character| character == grouping || SPACES.contains(&character)).collect();
        if let [first, later @ ..] = &groups[..]
            && !later.is_empty()
            && (!(1..=3).contains(&first.len()) || first.starts_with('0') || later.iter().any(|group| group.len() != 3))
        {
            return None;
        }
        let is_exponent = rest.strip_prefix(['e', 'E']).is_some_and(|power| power.parse::<i32>().is_ok());
        let (exponent, rest) = if is_exponent { (rest, "") } else { ("", rest) };
        Some((format!("{sign}{}.{fraction}{exponent}", groups.concat()).parse().ok()?, rest))
    }
}

/// Settles whether `1,200` is more than a thousand or less than two, from the other cells of `columns`.
pub(super) fn find_decimal_mark(table: &Table, columns: &[usize]) -> Result<DecimalMark, Misread> {
    let mut doubtful = None;
    let mut by_padding = None;
    for &column in columns {
        let mut has_bare_cell = false;
        let mut padded = None;
        for (line, cell) in table.column(column) {
            let read = |mark: DecimalMark| mark.split(cell).filter(|(_, rest)| unit_of(rest).is_some());
            match (read(DecimalMark::Point), read(DecimalMark::Comma)) {
                (Some(_), None) => return Ok(DecimalMark::Point),
                (None, Some(_)) => return Ok(DecimalMark::Comma),
                (Some((as_point, _)), Some((as_comma, _))) if as_point != as_comma => {
                    let as_thousands = if cell.contains(',') { DecimalMark::Point } else { DecimalMark::Comma };
                    if table.delimiter == b',' && as_thousands == DecimalMark::Comma {
                        // Plain CSV: where commas part the cells, a point is a decimal point.
                        return Ok(DecimalMark::Point);
                    }
                    doubtful.get_or_insert((line, column, cell));
                    if cell.ends_with('0') {
                        padded.get_or_insert(as_thousands);
                    }
                }
                (Some((number, _)), Some(_)) => has_bare_cell |= number != 0.0,
                (None, None) => {}
            }
        }
        // No format writes `450` without decimals and pads `1,200` to three of them.
        if has_bare_cell {
            by_padding = by_padding.or(padded);
        }
    }
    match (by_padding, doubtful) {
        (Some(mark), _) => Ok(mark),
        (None, None) => Ok(DecimalMark::Point),
        (None, Some((line, column, cell))) => {
            let problem = "could have decimals or thousands; add --decimal-mark point or --decimal-mark comma";
            Err(table.misread(line, column, cell, problem))
        }
    }
}

pub(super) fn read_column(
    table: &Table,
    column: usize,
    mark: DecimalMark,
    notes: &mut Vec<String>,
) -> Result<Vec<Cell>, Misread> {
    let mut column_unit = None;
    let cells = table.column(column).map(|(line, cell)| {
        match cell.to_lowercase().as_str() {
            OUTAGE => return Ok(Cell::Outage),
            "inf" | "+inf" | "infinity" | "∞" => return Ok(Cell::Value(f64::INFINITY)),
            "-inf" | "-infinity" | "-∞" => return Ok(Cell::Value(f64::NEG_INFINITY)),
            word if NO_DATA.contains(&word) => return Ok(Cell::NoData),
            _ => {}
        }
        let Some((number, (scale, unit))) = mark.split(cell).and_then(|(number, rest)| Some((number, unit_of(rest)?)))
        else {
            let example = if mark == DecimalMark::Point { "1234.5" } else { "1234,5" };
            let problem = format!("is not a number like {example}; correct it, or empty the cell for no data");
            return Err(table.misread(line, column, cell, &problem));
        };
        // Zero is the same in every unit.
        if number != 0.0 && *column_unit.get_or_insert(unit) != unit {
            let problem = "has another unit than the rows above; export again with \"Formatted data\" switched off";
            return Err(table.misread(line, column, cell, problem));
        }
        Ok(Cell::Value(number * scale))
    });
    let cells = cells.collect::<Result<_, _>>()?;
    if let Some(Some(unit)) = column_unit {
        notes.push(format!("column `{}` is read as written: `5 {unit}` is 5", table.header(column)));
    }
    Ok(cells)
}

/// The factor that a suffix stands for, and its unit if that is one of [`CONVERTED`].
fn unit_of(suffix: &str) -> Option<(f64, Option<&'static str>)> {
    if let Some(unit) = CONVERTED.into_iter().find(|unit| *unit == suffix) {
        return Some((1.0, Some(unit)));
    }
    let is_counted = |prefix: &str| suffix.strip_prefix(prefix).is_some_and(|unit| COUNTED.contains(&unit.trim()));
    SCALES.into_iter().find(|(prefix, _)| is_counted(prefix)).map(|(_, scale)| (scale, None))
}
