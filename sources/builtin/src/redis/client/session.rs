//! The calls of one fetch: their routing, and the time and bytes that they may use.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::future::join_all;
use redis::cluster_routing::Slot;
use redis::{Cmd, Value};
use tidegauge_source::{ErrorKind, SourceError};
use tokio::time::Instant;

use super::connection::{Login, Received};
use super::{Address, Call, Client, Entrance, OnFailure, Reply};

const MAX_REDIRECTS: usize = 5;

pub struct Session<'a> {
    client: &'a Client,
    login: Login,
    entrances: Vec<Address>,
    unreachable: BTreeMap<Address, SourceError>,
    started: Instant,
    bytes_received: u64,
    /// Why the answer may be less than the truth.
    pub shortfall: Option<String>,
}

/// A call that has no final reply yet.
struct Pending {
    position: usize,
    call: Call,
    /// Set by an `ASK` redirect, which holds for one try.
    importing_node: Option<Address>,
}

impl<'a> Session<'a> {
    pub async fn begin(client: &'a Client) -> Result<Self, SourceError> {
        let started = Instant::now();
        let login = client.pool.access.login()?;
        let entrances = match &client.entrance {
            Entrance::Servers(servers) => servers.lock().clone(),
            Entrance::Sentinels(sentinels) => vec![sentinels.master(client.timeout).await?],
        };
        Ok(Self { client, login, entrances, unreachable: BTreeMap::new(), started, bytes_received: 0, shortfall: None })
    }

    pub fn bytes_received(&self) -> u64 {
        self.bytes_received
    }

    /// What is left of the first half of the timeout. Work that can be cut short stops there.
    pub fn spare_time(&self) -> Duration {
        (self.client.timeout / 2).saturating_sub(self.started.elapsed())
    }

    pub async fn one(&mut self, call: Call) -> Result<Reply, SourceError> {
        let [reply] = self.pipeline([call]).await?;
        Ok(reply)
    }

    pub async fn pipeline<const N: usize>(&mut self, calls: [Call; N]) -> Result<[Reply; N], SourceError> {
        let replies = self.all(calls.into()).await?;
        replies.try_into().map_err(|_| SourceError::new(ErrorKind::BadReply, "a reply is missing"))
    }

    /// One pipeline for each node concerned, all at once. The replies are in the order of the calls.
    pub async fn all(&mut self, calls: Vec<Call>) -> Result<Vec<Reply>, SourceError> {
        let mut replies = BTreeMap::new();
        let mut pending: Vec<_> =
            (0..).zip(calls).map(|(position, call)| Pending { position, call, importing_node: None }).collect();
        for _ in 0..=MAX_REDIRECTS + self.entrances.len() {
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
                let mut values = received.values.into_iter();
                for mut waiting in batch {
                    // The reply to ASKING comes first.
                    let value = values.nth(usize::from(waiting.importing_node.take().is_some())).unwrap_or_default();
                    if self.follow_redirect(&node, &value, &mut waiting)? {
                        pending.push(waiting);
                    } else {
                        replies.insert(waiting.position, waiting.call.answered(value));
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
        self.entrances
            .iter()
            .chain(owners.values())
            .filter(|node| !self.unreachable.contains_key(node))
            .cloned()
            .collect()
    }

    /// For a command that has no key to be routed by.
    pub async fn on_node(&self, node: &Address, call: Call) -> Result<Reply, SourceError> {
        let mut received = self.exchange(node, &[&call.command]).await?;
        Ok(call.answered(received.values.pop().unwrap_or_default()))
    }

    fn route(&self, waiting: &Pending) -> Result<Address, SourceError> {
        let owner = || self.client.slot_owners.lock().get(&Slot::for_key(&waiting.call.key)).cloned();
        let known = waiting.importing_node.clone().or_else(owner);
        let usable = known.iter().chain(&self.entrances).find(|node| !self.unreachable.contains_key(node));
        // The same error whichever node was tried first.
        let first_error = || self.unreachable.values().next().cloned();
        usable.cloned().ok_or_else(|| first_error().unwrap_or(SourceError::new(ErrorKind::Unreachable, "no server")))
    }

    async fn send(&self, node: &Address, batch: &[Pending]) -> Result<Received, SourceError> {
        let asking = redis::cmd("ASKING");
        let mut commands = Vec::with_capacity(batch.len());
        for waiting in batch {
            commands.extend(waiting.importing_node.is_some().then_some(&asking));
            commands.push(&waiting.call.command);
        }
        self.exchange(node, &commands).await
    }

    async fn exchange(&self, node: &Address, commands: &[&Cmd]) -> Result<Received, SourceError> {
        let distrust = OnFailure::new(|| self.client.distrust(node));
        let received = self.client.pool.exchange(node, &self.login, commands).await?;
        distrust.succeeded();
        Ok(received)
    }

    /// Whether the call must be sent again.
    fn follow_redirect(&self, node: &Address, value: &Value, waiting: &mut Pending) -> Result<bool, SourceError> {
        let Value::ServerError(error) = value else { return Ok(false) };
        if error.code() == "CLUSTERDOWN" {
            // Perhaps only this node is cut off.
            self.client.distrust(node);
        }
        let target = error.details().and_then(|details| Address::of_redirect(details, node));
        let Some(target) = target.filter(|_| matches!(error.code(), "MOVED" | "ASK")) else { return Ok(false) };
        if let Some(error) = self.unreachable.get(&target) {
            return Err(error.clone());
        }
        if error.code() == "ASK" {
            waiting.importing_node = Some(target);
        } else {
            self.client.slot_owners.lock().insert(Slot::for_key(&waiting.call.key), target);
        }
        Ok(true)
    }
}
