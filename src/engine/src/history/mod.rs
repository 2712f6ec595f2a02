//! What the time windows of one formula have seen, for one question.

mod coverage;
mod ledger;
mod rate;
mod series;
mod window;

use std::collections::HashMap;

pub use self::coverage::Coverage;
use self::rate::Rate;
use self::window::Samples;
pub use self::window::Sampling;
use crate::formula::Window;

#[derive(Default)]
pub struct History {
    rates: HashMap<usize, Rate>,
    samples: HashMap<usize, Samples>,
}

impl History {
    pub(crate) fn rate(&mut self, window: Window) -> &mut Rate {
        self.rates.entry(window.index).or_insert_with(|| Rate::new(window.length))
    }

    pub(crate) fn samples(&mut self, window: Window) -> &mut Samples {
        self.samples.entry(window.index).or_insert_with(|| Samples::new(window.length))
    }
}
