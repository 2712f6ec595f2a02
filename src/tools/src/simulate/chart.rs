//! An area chart for the terminal.

use super::report::{Series, span};

const COLUMNS: usize = 68;
const ROWS: usize = 6;
const LABEL_WIDTH: usize = 8;
/// From empty to full, in eighths.
const BLOCKS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const NO_VALUE: char = '×';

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
