//! Getting pipelines to the right server, with no command but the reads themselves.

mod address;
mod command;
mod connection;
mod pool;
mod sentinel;
mod session;

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use redis::cluster_routing::Slot;

pub use self::address::Address;
pub use self::command::{Command, Reply};
pub use self::connection::ConnectOptions;
use self::pool::Pool;
pub use self::sentinel::Sentinels;
pub use self::session::Session;

pub struct Client {
    discovery: Discovery,
    pool: Pool,
    pub timeout: Duration,
    /// Learnt from `MOVED` replies, as `CLUSTER SLOTS` is not a read command.
    slot_owners: Mutex<HashMap<Slot, Address>>,
}

/// Where a command goes when the owner of its key is not known.
pub enum Discovery {
    /// One server, or some nodes of a Cluster. Those that have failed come last.
    SeedNodes(Mutex<Vec<Address>>),
    Sentinels(Box<Sentinels>),
}

impl Client {
    pub fn new(discovery: Discovery, options: ConnectOptions, timeout: Duration) -> Self {
        Self { discovery, pool: Pool::new(options), timeout, slot_owners: Mutex::default() }
    }

    fn mark_failed(&self, address: &Address) {
        self.slot_owners.lock().retain(|_, owner| owner != address);
        if let Discovery::SeedNodes(servers) = &self.discovery {
            servers.lock().sort_by_key(|server| server == address);
        }
    }
}

/// Runs on an early return, and when a timeout drops the future.
struct OnFailure<F: FnOnce()>(Option<F>);

impl<F: FnOnce()> OnFailure<F> {
    fn new(action: F) -> Self {
        Self(Some(action))
    }

    fn succeeded(mut self) {
        self.0 = None;
    }
}

impl<F: FnOnce()> Drop for OnFailure<F> {
    fn drop(&mut self) {
        if let Some(action) = self.0.take() {
            action();
        }
    }
}
