//! What the `postgres` and `mysql` sources share: settings, a pool of connections, and the way from a query with
//! placeholders to samples. This crate is internal, and its items may change in any release.

#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::panic))]

mod address;
mod database;
mod dialect;
mod settings;
mod socket;
mod statement;
mod table;

pub use database::{DEFAULT_INTERVAL, Database, Session};
pub use dialect::Dialect;
pub use settings::{Encryption, Login, Settings};
pub use socket::{Socket, io_failure};
pub use statement::Statement;
pub use table::{MAX_ROWS_TO_FETCH, Table};
