//! What the engine says: a number with its [`Provenance`], or the [`Cause`] of there being none.

mod cause;
mod code;
mod provenance;
mod value;
mod warning;
mod wording;

pub use self::cause::{
    BadValue, Cause, FormulaFault, Hint, Hold, Mismatch, NoWorkload, ObjectsFault, Problem, Unfilled, UnknownMetric,
    WaitFault,
};
pub use self::code::Code;
pub use self::provenance::{Provenance, State};
pub use self::value::{MAX_VALUE, Value};
pub use self::warning::{Remark, Warning};
