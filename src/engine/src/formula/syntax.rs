//! A parsed formula.

use std::ops::Range;
use std::time::Duration;

#[derive(Debug)]
pub struct Formula {
    pub text: String,
    /// The metrics that it names, once for each way in which they are used.
    pub inputs: Vec<Input>,
    pub(crate) root: Term,
    pub(crate) window_count: usize,
}

#[derive(Debug)]
pub struct Input {
    pub name: String,
    /// Where the text first names it, in bytes.
    pub offset: usize,
    pub(crate) usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    Plain,
    /// Inside `clamp` or `max`, where it may be negative.
    Clamped,
    /// The argument of `rate`.
    Counter,
    /// The histogram of `quantile`.
    Buckets,
}

#[derive(Debug)]
pub struct Term {
    pub span: Range<usize>,
    pub shape: Shape,
}

#[derive(Debug)]
pub enum Shape {
    Number(f64),
    /// A position in [`Formula::inputs`].
    Input(usize),
    Apply(Operation, Vec<Term>),
    Rate {
        input: usize,
        window: Window,
    },
    Quantile {
        input: usize,
        /// The share of the observations that lie at or below it.
        share: f64,
        window: Window,
    },
    Over {
        summary: Summary,
        term: Box<Term>,
        window: Window,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    Negate,
    Min,
    Max,
    Clamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Summary {
    Average,
    Peak,
    Predict { ahead: Duration },
}

#[derive(Clone, Copy, Debug)]
pub struct Window {
    /// Its place in the formula's history.
    pub index: usize,
    pub length: Duration,
}

impl Input {
    pub fn is_counter(&self) -> bool {
        matches!(self.usage, Usage::Counter | Usage::Buckets)
    }
}

impl Formula {
    pub fn has_quantile(&self) -> bool {
        self.inputs.iter().any(|input| input.usage == Usage::Buckets)
    }

    /// How long its own windows take to fill, those inside others added up.
    pub fn fill_time(&self) -> Duration {
        self.root.fill_time()
    }
}

impl Term {
    fn fill_time(&self) -> Duration {
        match &self.shape {
            Shape::Number(_) | Shape::Input(_) => Duration::ZERO,
            Shape::Apply(_, terms) => terms.iter().map(Self::fill_time).max().unwrap_or_default(),
            Shape::Rate { window, .. } | Shape::Quantile { window, .. } => window.length,
            Shape::Over { term, window, .. } => window.length + term.fill_time(),
        }
    }
}
