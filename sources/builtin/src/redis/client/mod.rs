//! Getting pipelines to the right server, with no command but the reads themselves.

mod address;
mod command;
mod connection;
mod counted;
mod integers;
mod pool;
mod sentinel;
mod session;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use parking_lot::Mutex;
use redis::cluster_routing::Slot;
use tidegauge_source::{Host, Secret};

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
    /// The nodes beyond the seeds that have answered, so that each is logged once.
    found_nodes: Mutex<HashSet<Address>>,
}

/// Where a command goes when the owner of its key is not known.
pub enum Discovery {
    /// One server, or some nodes of a Cluster. Those that have failed come last.
    SeedNodes(Mutex<Vec<Address>>),
    Sentinels(Box<Sentinels>),
}

impl Client {
    pub fn new(discovery: Discovery, options: ConnectOptions, timeout: Duration) -> Self {
        Self {
            discovery,
            pool: Pool::new(options),
            timeout,
            slot_owners: Mutex::default(),
            found_nodes: Mutex::default(),
        }
    }

    pub fn attach(&mut self, host: &Host) {
        self.pool.options.host = host.clone();
        if let Discovery::Sentinels(sentinels) = &mut self.discovery {
            sentinels.attach(host);
        }
    }

    /// Whether a fetch goes straight to a server, with no file to read and no Sentinels to ask.
    pub fn is_light(&self) -> bool {
        let ConnectOptions { username, password, .. } = &self.pool.options;
        let reads_file = [username, password].iter().any(|secret| matches!(secret, Some(Secret::File(_))));
        !reads_file && matches!(self.discovery, Discovery::SeedNodes(_))
    }

    /// One name for each configured server.
    pub fn identity(&self) -> Vec<String> {
        let database = self.pool.options.database;
        let mut servers = match &self.discovery {
            Discovery::SeedNodes(nodes) => nodes.lock().iter().map(Address::to_string).collect(),
            Discovery::Sentinels(sentinels) => sentinels.identity(),
        };
        servers.sort();
        servers.iter().map(|server| format!("{server}/{database}")).collect()
    }

    fn mark_answered(&self, node: &Address) {
        let Discovery::SeedNodes(seeds) = &self.discovery else { return };
        if !seeds.lock().contains(node) && self.found_nodes.lock().insert(node.clone()) {
            tracing::info!(%node, seeds = self.identity().join(", "), "reading from a new node of the Redis Cluster");
        }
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
