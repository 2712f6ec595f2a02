//! Definitions in, catalog out, with every problem found in one go.
//!
//! A [`Definition`] is one source or metric. The [`Loader`] decodes and validates each alone, and links those of one
//! [`Owner`] into a catalog. [`Files`] are a front end: they give definitions, and put a line to each [`Problem`].
//! The objects of [`teams`] are another, and there a definition that is not valid leaves the others in use.

mod decode;
mod definition;
mod files;
mod floor;
mod keep_wait_under;
mod kinds;
mod link;
mod loader;
mod metric;
mod problem;
mod query;
mod references;
mod schema;
mod source;
mod spec;
pub mod teams;
#[cfg(test)]
mod tests;
pub mod tree;

pub use self::decode::decode_object;
pub use self::definition::{Definition, DefinitionId, Owner, Section};
pub use self::files::{Config, FileProblem, Files, ForwardSection, Place, Problems, notes, place, repair};
pub use self::kinds::{DuplicateKind, Kinds};
pub use self::loader::Loader;
pub use self::problem::{Problem, Spot};
pub use self::schema::schema;
