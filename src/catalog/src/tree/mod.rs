//! The one tree that configs, manifests and JSON objects are read into.

mod checked;
mod node;
mod path;
pub(crate) mod yaml;

pub use self::checked::{Invalid, parse_documents};
pub(crate) use self::node::{Content, TeamSecret};
pub use self::node::{Node, Position};
pub use self::path::{FieldPath, Step};
