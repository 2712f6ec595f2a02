//! Reloads the config and the key pair. It compares contents, because the kubelet updates a volume by swapping a
//! symlink, which file watchers and modification times both miss.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{anyhow, ensure};
use jiff::Timestamp;
use tokio::runtime::Handle;
use tokio::signal::unix::Signal;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tracing::{error, info};

use crate::admin::{Reloaded, Reloads};
use crate::api::forward::Forward;
use crate::teams::TeamsHandle;
use crate::tls;
use crate::tls::files::{PairContents, PairFiles};
use tidegauge_catalog::teams::Teams;
use tidegauge_catalog::{Config, Files, Loader, Problems};
use tidegauge_engine::{Clock, Engine};

const POLL: Duration = Duration::from_secs(2);
/// The next poll comes after this once one has seen a change.
const SETTLING: Duration = Duration::from_secs(1);
/// How long one try at a reload waits for the teams' objects.
const TEAMS_WAIT: Duration = Duration::from_secs(10);

/// The polls keep one thread to themselves, so that each wakes no other.
pub async fn run(config: ConfigReload, pair: Option<PairReload>, mut signals: Signal) {
    let (sender, hangups) = mpsc::sync_channel(1);
    let mut polling = spawn_blocking(move || keep_polling(config, pair, &hangups));
    loop {
        tokio::select! {
            // If the channel is full, a poll is still to come.
            Some(()) = signals.recv() => {
                let _ = sender.try_send(());
            }
            ended = &mut polling => {
                if let Err(cause) = ended && cause.is_panic() {
                    error!(%cause, "reloading has stopped until the next restart");
                }
                return;
            }
        }
    }
}

fn keep_polling(mut config: ConfigReload, mut pair: Option<PairReload>, hangups: &Receiver<()>) {
    loop {
        let is_settling = config.changes.is_settling() || pair.as_ref().is_some_and(|pair| pair.changes.is_settling());
        let is_hangup = match hangups.recv_timeout(if is_settling { SETTLING } else { POLL }) {
            Ok(()) => true,
            Err(RecvTimeoutError::Timeout) => false,
            Err(RecvTimeoutError::Disconnected) => return,
        };
        config.poll(is_hangup);
        if let Some(pair) = &mut pair {
            pair.poll(is_hangup, &config.reloads);
        }
    }
}

/// Passes on each change once, and only when two polls in a row agree, so that a file is not read half-written.
struct Changes<T> {
    handled: T,
    unsettled: Option<T>,
}

impl<T: PartialEq> Changes<T> {
    fn after(handled: T) -> Self {
        Self { handled, unsettled: None }
    }

    fn is_settling(&self) -> bool {
        self.unsettled.is_some()
    }

    /// Whoever sends SIGHUP has finished writing.
    fn settle(&mut self, seen: T, is_hangup: bool) -> Option<&T> {
        let before = self.unsettled.take();
        if seen == self.handled {
            return None;
        }
        if is_hangup || before.as_ref() == Some(&seen) {
            self.handled = seen;
            return Some(&self.handled);
        }
        self.unsettled = Some(seen);
        None
    }
}

pub enum ConfigOrigin {
    Path(PathBuf),
    Embedded(Files),
}

impl ConfigOrigin {
    fn read(&self) -> Result<Files, String> {
        match self {
            Self::Path(path) => Files::read(path).map_err(|problems| problems.to_string()),
            Self::Embedded(files) => Ok(files.clone()),
        }
    }
}

/// What to do about a file of the config that is not valid.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum OnInvalid {
    #[default]
    Refuse,
    SkipFile,
}

impl OnInvalid {
    /// Also returns whether every file was taken.
    fn load(self, loader: &mut Loader, files: &Files, reloads: &Reloads) -> Result<(Config<Forward>, bool), Problems> {
        let loaded = match self {
            Self::Refuse => loader.load_central(files).map(|config| (config, Vec::new())),
            Self::SkipFile => loader.load_valid_files(files),
        };
        let (config, skipped) = loaded.inspect_err(|problems| reloads.set_refused_files(files_of(problems)))?;
        reloads.set_refused_files(skipped.iter().flat_map(files_of));
        for problems in &skipped {
            error!(cause = %problems, "skipping the files of the config that are not valid");
        }
        Ok((config, skipped.is_empty()))
    }
}

fn files_of(problems: &Problems) -> impl Iterator<Item = &str> {
    problems.iter().filter_map(|problem| Some(problem.place.as_ref()?.file.as_str()))
}

pub struct ConfigReload {
    origin: ConfigOrigin,
    on_invalid: OnInvalid,
    changes: Changes<Result<Files, String>>,
    in_force: Files,
    teams_in_force: Option<Teams>,
    /// A valid config whose teams' objects could not be listed yet.
    waiting: Option<Files>,
    loader: Loader,
    /// Absent when there is no cluster.
    teams: Option<TeamsHandle>,
    pub engine: Arc<Engine>,
    pub forward: watch::Sender<Forward>,
    pub reloads: Arc<Reloads>,
}

enum Refusal {
    Invalid(String),
    TeamsUnlisted(Files),
}

impl ConfigReload {
    pub fn start(
        origin: ConfigOrigin,
        on_invalid: OnInvalid,
        mut loader: Loader,
        client: Option<&kube::Client>,
    ) -> anyhow::Result<Self> {
        let files = origin.read().map_err(anyhow::Error::msg)?;
        let reloads = Arc::<Reloads>::default();
        let (config, is_whole) = on_invalid
            .load(&mut loader, &files, &reloads)
            .map_err(|problems| anyhow!("the config is not valid:\n{problems}"))?;
        info!(metrics = config.catalog.metrics().len(), "loaded the config");
        if !is_whole {
            reloads.record(Reloaded::Config, false);
        }
        let engine = Engine::new(config.catalog, Clock::system());
        Ok(Self {
            origin,
            on_invalid,
            changes: Changes::after(Ok(files.clone())),
            in_force: files,
            teams_in_force: config.teams.clone(),
            waiting: None,
            loader,
            teams: client.map(|client| TeamsHandle::start(client, &engine, config.teams)),
            engine,
            forward: watch::Sender::new(config.forward),
            reloads,
        })
    }

    fn poll(&mut self, is_hangup: bool) {
        let changed = self.changes.settle(self.origin.read(), is_hangup).cloned();
        let was_waiting = self.waiting.is_some();
        let Some(read) = changed.or(self.waiting.take().map(Ok)) else { return };
        let outcome = read.map_err(Refusal::Invalid).and_then(|files| self.apply(files));
        self.reloads.record(Reloaded::Config, matches!(outcome, Ok(true)));
        match outcome {
            Ok(_) => info!(metrics = self.engine.catalog().metrics().len(), "reloaded the config"),
            Err(Refusal::Invalid(cause)) => {
                // Else the `teams` of the config that waited would come into force without the rest of it.
                if was_waiting && let Some(handle) = &self.teams {
                    drop(handle.configure(self.teams_in_force.clone()));
                }
                error!(cause, "the new config is not valid; keeping the old one");
            }
            Err(Refusal::TeamsUnlisted(files)) => {
                error!("the teams' objects cannot be listed; keeping the old config until they can");
                self.waiting = Some(files);
            }
        }
    }

    /// Returns whether every file was taken.
    fn apply(&mut self, files: Files) -> Result<bool, Refusal> {
        let emptied = match self.on_invalid {
            OnInvalid::Refuse => files.emptied_since(&self.in_force),
            OnInvalid::SkipFile => files.emptied_since(&self.in_force.indispensable()),
        };
        if let Some(name) = emptied {
            self.reloads.set_refused_files([name]);
            let cause = format!("{name} is now empty; to drop its metrics, delete it or write `metrics: {{}}`");
            return Err(Refusal::Invalid(cause));
        }
        let loaded = self.on_invalid.load(&mut self.loader, &files, &self.reloads);
        let (config, is_whole) = loaded.map_err(|problems| Refusal::Invalid(problems.to_string()))?;
        // A metric that moves from the config to a team's object must not be missing in between.
        if !self.configure_teams(config.teams.clone()) {
            return Err(Refusal::TeamsUnlisted(files));
        }
        self.engine.replace(config.catalog);
        self.forward.send_replace(config.forward);
        self.in_force = files;
        self.teams_in_force = config.teams;
        Ok(is_whole)
    }

    /// Returns whether the settings are in force.
    fn configure_teams(&self, teams: Option<Teams>) -> bool {
        let Some(handle) = &self.teams else { return true };
        let in_force = async { timeout(TEAMS_WAIT, handle.configure(teams)).await };
        matches!(Handle::current().block_on(in_force), Ok(Ok(())))
    }
}

pub struct PairReload {
    files: PairFiles,
    changes: Changes<PairContents>,
    current: tls::Current,
}

impl PairReload {
    pub fn start(files: PairFiles) -> anyhow::Result<Self> {
        let contents = files.read();
        let current = tls::Current::new(files.parse(&contents)?);
        Ok(Self { files, changes: Changes::after(contents), current })
    }

    pub fn current(&self) -> tls::Current {
        self.current.clone()
    }

    fn poll(&mut self, is_hangup: bool, reloads: &Reloads) {
        let Some(contents) = self.changes.settle(self.files.read(), is_hangup) else { return };
        let pair = self.files.parse(contents).and_then(|pair| {
            ensure!(pair.validity.until > Timestamp::now(), "the certificate expired at {}", pair.validity.until);
            Ok(pair)
        });
        reloads.record(Reloaded::Certificate, pair.is_ok());
        match pair {
            Ok(pair) => self.current.replace(pair),
            Err(cause) => error!(cause = format!("{cause:#}"), "the new key pair is not valid; keeping the old one"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_counts_once_it_holds_still_or_is_announced() {
        let mut changes = Changes::after("old");
        let polls = ["old", "", "ne", "old", "ne", "new", "new", "new"];
        let passed = polls.map(|seen| changes.settle(seen, false).copied());
        assert_eq!(passed, [None, None, None, None, None, None, Some("new"), None]);
        assert_eq!(changes.settle("newer", true), Some(&"newer"));
        assert_eq!(changes.settle("newer", true), None);
    }
}
