//! What the `postgres` and `mysql` sources share: settings, a pool of connections, and the way from a query with
//! placeholders to samples. This crate is internal, and its items may change in any release.

#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::panic))]

mod address;
mod connection_string;
mod database;
mod dialect;
mod login;
mod settings;
mod socket;
mod statement;
mod table;

pub use database::{DEFAULT_INTERVAL, Database, Session};
pub use dialect::Dialect;
pub use login::Login;
pub use settings::Settings;
pub use socket::{Socket, io_failure};
pub use statement::{Statement, with_checked_sums};
pub use table::{MAX_ROWS_TO_FETCH, Table};
pub use tidegauge_kit::tls::Encryption;
