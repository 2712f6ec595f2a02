//! The commands of one fetch: their routing, and the time and bytes that they may use.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::future::join_all;
use redis::cluster_routing::Slot;
use redis::{Cmd, Value};
use tidegauge_source::budget::Lease;
use tidegauge_source::{ErrorKind, SourceError};
use tokio::time::Instant;

use super::connection::{Credentials, Received};
use super::{Address, Client, Command, Discovery, OnFailure, Reply};

const MAX_REDIRECTS: usize = 5;

pub struct Session<'a> {
    client: &'a Client,
    credentials: Credentials,
    seed_nodes: Vec<Address>,
    unreachable: BTreeMap<Address, SourceError>,
    started: Instant,
    bytes_received: u64,
    /// For the latest replies. Whoever asks for more has done with those before.
    leases: Vec<Lease>,
    /// Why the answer may be less than the truth.
    pub lower_bound_reason: Option<String>,
}

/// A command that has no final reply yet.
struct Pending {
    position: usize,
    command: Command,
    /// Set by an `ASK` redirect, which holds for one try.
    importing_node: Option<Address>,
}

impl<'a> Session<'a> {
    pub async fn begin(client: &'a Client) -> Result<Self, SourceError> {
        let started = Instant::now();
        let credentials = client.pool.options.credentials()?;
        let seed_nodes = match &client.discovery {
            Discovery::SeedNodes(servers) => servers.lock().clone(),
            Discovery::Sentinels(sentinels) => vec![sentinels.master(client.timeout).await?],
        };
        Ok(Self {
            client,
            credentials,
            seed_nodes,
            unreachable: BTreeMap::new(),
            started,
            bytes_received: 0,
            leases: Vec::new(),
            lower_bound_reason: None,
        })
    }

    pub fn bytes_received(&self) -> u64 {
        self.bytes_received
    }

    /// What is left of the first half of the timeout. Work that can be cut short stops there.
    pub fn scan_time_left(&self) -> Duration {
        (self.client.timeout / 2).saturating_sub(self.started.elapsed())
    }

    pub async fn one(&mut self, command: Command) -> Result<Reply, SourceError> {
        let [reply] = self.pipeline([command]).await?;
        Ok(reply)
    }

    pub async fn pipeline<const N: usize>(&mut self, commands: [Command; N]) -> Result<[Reply; N], SourceError> {
        let replies = self.all(commands.into()).await?;
        replies.try_into().map_err(|_| SourceError::new(ErrorKind::BadReply, "a reply is missing"))
    }

    /// The replies are in the order of the commands.
    pub async fn all(&mut self, commands: Vec<Command>) -> Result<Vec<Reply>, SourceError> {
        self.leases.clear();
        // Most sources have one server, which redirects nothing.
        if let [server] = &self.seed_nodes[..]
            && !commands.is_empty()
            && self.client.slot_owners.lock().is_empty()
        {
            let received =
                self.exchange(server, &commands.iter().map(|command| &command.cmd).collect::<Vec<_>>()).await?;
            self.bytes_received += received.bytes;
            self.leases.extend(received.lease);
            if !received.values.iter().any(is_redirect) {
                return Ok(commands
                    .into_iter()
                    .zip(received.values)
                    .map(|(command, value)| command.with_reply(value))
                    .collect());
            }
        }
        // Boxed, to keep the future of a fetch small.
        Box::pin(self.all_routed(commands)).await
    }

    /// One pipeline for each node concerned, all at once.
    async fn all_routed(&mut self, commands: Vec<Command>) -> Result<Vec<Reply>, SourceError> {
        let mut replies = BTreeMap::new();
        let mut pending: Vec<_> = (0..)
            .zip(commands)
            .map(|(position, command)| Pending { position, command, importing_node: None })
            .collect();
        for _ in 0..=MAX_REDIRECTS + self.seed_nodes.len() {
            let mut batches = BTreeMap::<Address, Vec<Pending>>::new();
            for waiting in pending.drain(..) {
                batches.entry(self.route(&waiting)?).or_default().push(waiting);
            }
            let outcomes = join_all(batches.iter().map(|(node, batch)| self.send(node, batch))).await;
            for ((node, batch), outcome) in batches.into_iter().zip(outcomes) {
                let received = match outcome {
                    Ok(received) => received,
                    Err(error) if error.kind() == ErrorKind::Unreachable => {
                        self.unreachable.insert(node, error);
                        pending.extend(batch);
                        continue;
                    }
                    Err(error) => return Err(error),
                };
                self.bytes_received += received.bytes;
                self.leases.extend(received.lease);
                let mut values = received.values.into_iter();
                for mut waiting in batch {
                    if waiting.importing_node.take().is_some() {
                        // The reply to ASKING.
                        values.next();
                    }
                    let value = values.next().unwrap_or_default();
                    if self.follow_redirect(&node, &value, &mut waiting)? {
                        pending.push(waiting);
                    } else {
                        replies.insert(waiting.position, waiting.command.with_reply(value));
                    }
                }
            }
            if pending.is_empty() {
                return Ok(replies.into_values().collect());
            }
        }
        let message = "the Cluster keeps redirecting; while a slot migrates, the user needs +asking";
        Err(SourceError::new(ErrorKind::Rejected, message))
    }

    /// The servers that hold keys, as far as they are known.
    pub fn known_nodes(&self) -> BTreeSet<Address> {
        let owners = self.client.slot_owners.lock();
        self.seed_nodes
            .iter()
            .chain(owners.values())
            .filter(|node| !self.unreachable.contains_key(node))
            .cloned()
            .collect()
    }

    /// For a command that has no key to be routed by.
    pub async fn on_node(&self, node: &Address, command: Command) -> Result<Reply, SourceError> {
        let mut received = self.exchange(node, &[&command.cmd]).await?;
        Ok(command.with_reply(received.values.pop().unwrap_or_default()))
    }

    fn route(&self, waiting: &Pending) -> Result<Address, SourceError> {
        let owner = || self.client.slot_owners.lock().get(&Slot::for_key(&waiting.command.key)).cloned();
        let known = waiting.importing_node.clone().or_else(owner);
        let usable = known.iter().chain(&self.seed_nodes).find(|node| !self.unreachable.contains_key(node));
        // The same error whichever node was tried first.
        let first_error = || self.unreachable.values().next().cloned();
        usable.cloned().ok_or_else(|| first_error().unwrap_or(SourceError::new(ErrorKind::Unreachable, "no server")))
    }

    async fn send(&self, node: &Address, batch: &[Pending]) -> Result<Received, SourceError> {
        let asking = redis::cmd("ASKING");
        let mut commands = Vec::with_capacity(batch.len());
        for waiting in batch {
            if waiting.importing_node.is_some() {
                commands.push(&asking);
            }
            commands.push(&waiting.command.cmd);
        }
        self.exchange(node, &commands).await
    }

    async fn exchange(&self, node: &Address, commands: &[&Cmd]) -> Result<Received, SourceError> {
        let mark_failed = OnFailure::new(|| self.client.mark_failed(node));
        let received = self.client.pool.exchange(node, &self.credentials, commands).await?;
        mark_failed.succeeded();
        self.client.mark_answered(node);
        Ok(received)
    }

    /// Whether the command must be sent again.
    fn follow_redirect(&self, node: &Address, value: &Value, waiting: &mut Pending) -> Result<bool, SourceError> {
        let Value::ServerError(error) = value else { return Ok(false) };
        if error.code() == "CLUSTERDOWN" {
            // Perhaps only this node is cut off.
            self.client.mark_failed(node);
        }
        if !is_redirect(value) {
            return Ok(false);
        }
        let target = error.details().and_then(|details| Address::of_redirect(details, node));
        let Some(target) = target else { return Ok(false) };
        if let Some(error) = self.unreachable.get(&target) {
            return Err(error.clone());
        }
        if error.code() == "ASK" {
            waiting.importing_node = Some(target);
        } else {
            self.client.slot_owners.lock().insert(Slot::for_key(&waiting.command.key), target);
        }
        Ok(true)
    }
}

fn is_redirect(value: &Value) -> bool {
    matches!(value, Value::ServerError(error) if matches!(error.code(), "MOVED" | "ASK"))
}
