//! What all time windows have in common.

/// A window of any length is kept in about this many pieces.
pub const RESOLUTION: u32 = 120;

/// A gap of up to this share of a window hardly changes its value.
pub const UNSEEN_SHARE: f64 = 0.1;

/// How much of a window was measured. Only a full one gives a measurement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    Full,
    /// There is less history than the window is long.
    Filling,
    /// Guesses stand in for a part of it.
    Guessed,
}
