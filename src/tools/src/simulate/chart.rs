//! An area chart for the terminal.

use std::time::Duration;

use tidegauge_source::Period;

const COLUMNS: usize = 68;
const ROWS: usize = 6;
const LABEL_WIDTH: usize = 8;
/// From empty to full, in eighths.
const BLOCKS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const NO_VALUE: char = '×';

/// A quantity over time, to be drawn.
pub struct Series<'a> {
    pub title: &'a str,
    pub points: Vec<(f64, Option<f64>)>,
}

impl Series<'_> {
    /// Above zero, so that it can scale an axis.
    pub fn top(&self) -> f64 {
        self.points.iter().filter_map(|(_, value)| *value).reduce(f64::max).filter(|top| *top > 0.0).unwrap_or(1.0)
    }

    pub fn end(&self) -> f64 {
        self.points.last().map_or(0.0, |(time, _)| *time)
    }
}

pub fn draw(series: &Series) -> String {
    let top = series.top();
    let count = series.points.len();
    // A column shows the highest of its syncs, so that no spike is lost.
    let columns: Vec<Option<f64>> = (0..COLUMNS)
        .map(|column| {
            let first = column * count / COLUMNS;
            let syncs = series.points.iter().take(((column + 1) * count / COLUMNS).max(first + 1)).skip(first);
            syncs.filter_map(|(_, value)| *value).reduce(f64::max)
        })
        .collect();

    let legend = if columns.contains(&None) { format!("  ({NO_VALUE} failing)") } else { String::new() };
    let mut lines = vec![format!("{}{legend}", series.title)];
    for row in (0..ROWS).rev() {
        let cells = columns.iter().map(|value| match value {
            Some(value) => {
                let eighths = (value / top * (ROWS * 8) as f64).ceil() as usize;
                BLOCKS[eighths.saturating_sub(row * 8).min(8)]
            }
            None if row == 0 => NO_VALUE,
            None => ' ',
        });
        let (label, axis) = if row == ROWS - 1 { (short_number(top), '┤') } else { (String::new(), '│') };
        lines.push(format!("{label:>LABEL_WIDTH$} {axis}{}", cells.collect::<String>().trim_end()));
    }
    lines.push(format!("{:>LABEL_WIDTH$} └{}", 0, "─".repeat(COLUMNS)));
    let [middle, end] = [(series.end() / 2.0).round(), series.end()].map(span);
    lines.push(format!("{:LABEL_WIDTH$}  {:<14}{middle:^width$}{end:>14}\n", "", "0s", width = COLUMNS - 28));
    lines.join("\n")
}

/// Fits an axis label.
pub fn short_number(number: f64) -> String {
    if number >= 1e7 || (number > 0.0 && number < 1e-3) {
        return format!("{number:.2e}");
    }
    let precision = if number >= 100.0 { 1.0 } else { 1e3 };
    ((number * precision).round() / precision).to_string()
}

/// Such as `1m30s`, to a tenth of a second.
pub fn span(seconds: f64) -> String {
    if seconds < 60.0 {
        return format!("{}s", (seconds * 10.0).round() / 10.0);
    }
    Period(Duration::from_secs(seconds.round() as u64)).to_string()
}
