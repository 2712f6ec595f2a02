//! Finds the table in a CSV file: its encoding, its delimiter, and its header below any title.

use std::borrow::Cow;

use csv::{ReaderBuilder, StringRecord};
use encoding_rs::WINDOWS_1252;
use tidegauge_source::text::{self, one_line};

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
const TIME_HEADERS: [&str; 8] = ["time", "timestamp", "datetime", "date", "seconds", "elapsed", "t", "ts"];
const MAX_TITLE_ROWS: usize = 50;
const MAX_COLUMNS: usize = 2000;
const MAX_ROWS: usize = 1_000_000;

/// A problem with one line of the file.
#[derive(Debug)]
pub struct Misread {
    pub line: u64,
    pub message: String,
}

pub struct Table {
    pub delimiter: u8,
    pub header_line: u64,
    pub time_column: usize,
    header: StringRecord,
    /// Each with its line. There is at least one.
    rows: Vec<(u64, StringRecord)>,
}

impl Table {
    /// `None` if there is no header with a row below it.
    pub fn find(bytes: &[u8]) -> Option<Result<Self, Misread>> {
        let text = decode(bytes).replace("\r\n", "\n").replace('\r', "\n");
        DELIMITERS.into_iter().find_map(|delimiter| {
            let mut rows = records(&text, delimiter).peekable();
            for _ in 0..MAX_TITLE_ROWS {
                let (header_line, header) = rows.next()?;
                let (_, below) = rows.peek()?;
                let has_digits = |column: &usize| cell(below, *column).contains(|c: char| c.is_ascii_digit());
                let time_column = TIME_HEADERS.iter().find_map(|name| {
                    (0..header.len().min(MAX_COLUMNS))
                        .filter(|column| first_word(cell(&header, *column)) == *name)
                        .find(has_digits)
                });
                if let Some(time_column) = time_column
                    && filled(&header) > 1
                {
                    let table = Self { delimiter, header_line, time_column, header, rows: Vec::new() };
                    return Some(table.with_rows(rows));
                }
            }
            None
        })
    }

    fn with_rows(mut self, rows: impl Iterator<Item = (u64, StringRecord)>) -> Result<Self, Misread> {
        if self.header.len() > MAX_COLUMNS {
            let message = format!("the trace has more than {MAX_COLUMNS} columns; export their sum instead");
            return Err(Misread { line: self.header_line, message });
        }
        let width = (0..self.header.len()).rfind(|column| !self.header(*column).is_empty()).map_or(0, |last| last + 1);
        // Exports that were joined end to end repeat their header.
        for (line, row) in rows.filter(|(_, row)| *row != self.header) {
            if (width..row.len()).any(|column| !cell(&row, column).is_empty()) {
                let message = "this row has more cells than the header; put a number that holds a comma in quotes";
                return Err(Misread { line, message: message.into() });
            }
            if self.rows.len() == MAX_ROWS {
                return Err(Misread { line, message: format!("the trace has more than {MAX_ROWS} rows; cut it") });
            }
            self.rows.push((line, row));
        }
        Ok(self)
    }

    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    pub fn header(&self, column: usize) -> &str {
        cell(&self.header, column)
    }

    pub fn value_headers(&self) -> impl Iterator<Item = (usize, &str)> {
        let columns = (0..self.header.len()).filter(|column| *column != self.time_column);
        columns.map(|column| (column, self.header(column))).filter(|(_, header)| !header.is_empty())
    }

    /// The cells of one column, each with its line.
    pub fn column(&self, column: usize) -> impl Iterator<Item = (u64, &str)> {
        self.rows.iter().map(move |(line, row)| (*line, cell(row, column)))
    }

    pub fn are_rows_equal(&self, one: usize, other: usize) -> bool {
        self.rows.get(one).map(|(_, row)| row) == self.rows.get(other).map(|(_, row)| row)
    }

    pub fn misread(&self, line: u64, column: usize, cell: &str, problem: &str) -> Misread {
        let header = one_line(self.header(column), 80);
        Misread { line, message: format!("`{}` in column `{header}` {problem}", one_line(cell, 60)) }
    }
}

/// Excel's plain "CSV" is not Unicode. Names and digits are ASCII in every Windows code page, so one stands for all.
fn decode(bytes: &[u8]) -> Cow<'_, str> {
    text::decode(bytes).unwrap_or_else(|_| WINDOWS_1252.decode(bytes).0)
}

/// The records that are neither blank nor a comment, each with its line.
fn records(text: &str, delimiter: u8) -> impl Iterator<Item = (u64, StringRecord)> {
    let reader =
        ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
    // With text as input and rows of any length, reading cannot fail.
    let records = reader.into_records().flatten().filter(|row| filled(row) > 0 && !cell(row, 0).starts_with("# "));
    records.map(move |row| {
        // The reader places a record before the blank lines that precede it.
        let (line, byte) = row.position().map_or((0, 0), |position| (position.line(), position.byte() as usize));
        let blank_lines = text.bytes().skip(byte).take_while(|byte| *byte == b'\n').count();
        (line + blank_lines as u64, row)
    })
}

/// Without padding, and without the quotes that survive after a space or that mark a spreadsheet's text.
fn cell(row: &StringRecord, column: usize) -> &str {
    let is_padding = |character: char| character.is_whitespace() || matches!(character, '\u{200b}' | '\u{feff}');
    row.get(column)
        .unwrap_or_default()
        .trim_matches(is_padding)
        .trim_start_matches(['=', '\''])
        .trim_matches(['"', '\''])
}

fn filled(row: &StringRecord) -> usize {
    (0..row.len()).filter(|column| !cell(row, *column).is_empty()).count()
}

/// `Time (s)` and `time_ms` are time columns, but `time_in_queue` is a metric.
fn first_word(header: &str) -> String {
    let header = header.to_lowercase();
    let word = header.split([' ', '(', '[']).next().unwrap_or_default();
    ["_s", "_ms", "_seconds"].iter().find_map(|unit| word.strip_suffix(unit)).unwrap_or(word).into()
}
