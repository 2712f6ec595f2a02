//! The values of one series in a trace.

use tidegauge_engine::MAX_VALUE;
use tidegauge_source::Labels;

pub struct Column {
    /// In lower case, as metric names are looked up.
    pub name: String,
    pub labels: Labels,
    pub cells: Vec<Cell>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell {
    Value(f64),
    NoData,
    /// The source does not answer.
    Outage,
}

impl Column {
    /// Makes a counter go on where it was reset, so that there is a line from each row to the next.
    pub fn undo_resets(&mut self) {
        let mut previous = 0.0;
        let mut lost = 0.0;
        for cell in &mut self.cells {
            let Some(count) = cell.amount() else { continue };
            if count < previous {
                lost += previous;
            }
            previous = count;
            *cell = Cell::Value(count + lost);
        }
    }
}

impl Cell {
    /// The value, if it is one that a load can have.
    pub fn amount(self) -> Option<f64> {
        match self {
            Self::Value(value) if (0.0..=MAX_VALUE).contains(&value) => Some(value),
            _ => None,
        }
    }
}
