//! The language of formulas. `evaluate.rs` works them out.

mod parse;
mod syntax;

pub use self::parse::SyntaxError;
pub use self::syntax::Formula;
pub(crate) use self::syntax::{Operation, Shape, Summary, Term, Usage, Window};
