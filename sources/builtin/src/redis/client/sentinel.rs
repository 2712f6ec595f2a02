//! Asking Sentinels for the master. A demoted master goes on answering reads, so no error tells of a failover: the
//! question is put again before each fetch.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tidegauge_source::{ErrorKind, Host, SourceError};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout_at};

use super::connection::ConnectOptions;
use super::pool::Pool;
use super::{Address, Command};

/// Lets the fetches of one moment share a lookup.
const REUSE: Duration = Duration::from_millis(250);
/// How long the other Sentinels get once one has answered.
const WAIT_FOR_MAJORITY: Duration = Duration::from_secs(1);
/// How long they get once a majority agrees. One that misses it loses its connection.
const WAIT_FOR_REST: Duration = Duration::from_millis(50);

pub struct Sentinels {
    addresses: Vec<Address>,
    master_name: String,
    pool: Pool,
    latest: Mutex<Option<(Address, Instant)>>,
}

impl Sentinels {
    pub fn new(addresses: Vec<Address>, master_name: String, options: ConnectOptions) -> Self {
        Self { addresses, master_name, pool: Pool::new(options), latest: Mutex::default() }
    }

    pub fn attach(&mut self, host: &Host) {
        self.pool.options.host = host.clone();
    }

    pub fn identity(&self) -> Vec<String> {
        self.addresses.iter().map(|sentinel| format!("{sentinel}/{}", self.master_name)).collect()
    }

    pub async fn master(&self, timeout: Duration) -> Result<Address, SourceError> {
        let mut latest = self.latest.lock().await;
        if let Some((master, found_at)) = &*latest
            && found_at.elapsed() < REUSE
        {
            return Ok(master.clone());
        }
        let master = self.vote(WAIT_FOR_MAJORITY.min(timeout / 3)).await?;
        match &*latest {
            None => tracing::info!(%master, "the Sentinels name a master"),
            Some((previous, _)) if *previous != master => {
                tracing::warn!(%master, %previous, "the Sentinels name a new master");
            }
            Some(_) => {}
        }
        *latest = Some((master.clone(), Instant::now()));
        Ok(master)
    }

    /// All are asked, since one that is cut off from the rest still names the old master.
    async fn vote(&self, majority_wait: Duration) -> Result<Address, SourceError> {
        let mut answers: FuturesUnordered<_> =
            self.addresses.iter().map(|sentinel| async move { (sentinel, self.ask(sentinel).await) }).collect();
        let mut votes = BTreeMap::<Address, usize>::new();
        let mut failures = BTreeMap::new();
        let mut deadline: Option<Instant> = None;
        loop {
            let answer = match deadline {
                Some(deadline) => timeout_at(deadline, answers.next()).await.unwrap_or_default(),
                None => answers.next().await,
            };
            match answer {
                Some((_, Ok(master))) => {
                    let count = votes.entry(master).or_default();
                    *count += 1;
                    let wait = if *count * 2 > self.addresses.len() { WAIT_FOR_REST } else { majority_wait };
                    let limit = Instant::now() + wait;
                    if deadline.is_none_or(|deadline| limit < deadline) {
                        deadline = Some(limit);
                    }
                }
                // A Sentinel's own words say more than another's refused connection.
                Some((sentinel, Err(error))) => {
                    failures.insert((error.kind() == ErrorKind::Unreachable, sentinel), error);
                }
                None => break,
            }
        }
        let Some(most) = votes.values().copied().max() else {
            let error = failures.into_values().next().unwrap_or_else(|| SourceError::timeout(majority_wait));
            return Err(SourceError::new(error.kind(), format!("no Sentinel names the master: {error}")));
        };
        votes.retain(|_, count| *count == most);
        match votes.pop_first() {
            Some((master, _)) if votes.is_empty() => Ok(master),
            _ => {
                let message = format!("the Sentinels disagree on the address of {}", self.master_name);
                Err(SourceError::new(ErrorKind::Partial, message))
            }
        }
    }

    async fn ask(&self, sentinel: &Address) -> Result<Address, SourceError> {
        let command = Command::new("SENTINEL GET-MASTER-ADDR-BY-NAME", &self.master_name);
        let mut received = self.pool.exchange(sentinel, &self.pool.options.credentials()?, &[&command.cmd]).await?;
        let reply = command.with_reply(received.values.pop().unwrap_or_default());
        let refuse = |kind, problem: &str| SourceError::new(kind, format!("{sentinel} {problem}"));
        if reply.is_error("NOAUTH") {
            return Err(refuse(ErrorKind::Denied, "requires a password (NOAUTH); set sentinel.password"));
        }
        if reply.is_error("ERR unknown command") {
            return Err(refuse(ErrorKind::Rejected, "is not a Sentinel; url must name the Sentinels"));
        }
        let (host, port) = reply
            .read::<Option<(String, u16)>>()?
            .ok_or_else(|| refuse(ErrorKind::Rejected, &format!("watches no master named {}", self.master_name)))?;
        Ok(Address { host, port })
    }
}
