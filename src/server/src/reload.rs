//! Reloads the config and the key pair. It compares contents, because the kubelet updates a volume by swapping a
//! symlink, which file watchers and modification times both miss.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{anyhow, ensure};
use arc_swap::ArcSwap;
use jiff::Timestamp;
use tokio::signal::unix::Signal;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tracing::{error, info};

use crate::admin::{Reloaded, Reloads};
use crate::api::forward::Forward;
use crate::tls;
use crate::tls::files::{PairContents, PairFiles};
use tidegauge_catalog::{Files, Loader};
use tidegauge_engine::{Clock, Engine};

const POLL: Duration = Duration::from_secs(1);

pub async fn run(config: ConfigReload, pair: Option<PairReload>, reloads: Arc<Reloads>, mut hangups: Signal) {
    let mut state = (config, pair, reloads);
    loop {
        let is_hangup = timeout(POLL, hangups.recv()).await.is_ok();
        let poll = spawn_blocking(move || {
            let (config, pair, reloads) = &mut state;
            config.poll(is_hangup, reloads);
            if let Some(pair) = pair {
                pair.poll(is_hangup, reloads);
            }
            state
        });
        match poll.await {
            Ok(returned) => state = returned,
            Err(cause) if cause.is_panic() => return error!(%cause, "reloading has stopped until the next restart"),
            Err(_) => return,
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

pub struct ConfigReload {
    origin: ConfigOrigin,
    changes: Changes<Result<Files, String>>,
    in_force: Files,
    loader: Loader,
    pub engine: Arc<Engine>,
    pub forward: Arc<ArcSwap<Forward>>,
}

impl ConfigReload {
    pub fn start(origin: ConfigOrigin, mut loader: Loader) -> anyhow::Result<Self> {
        let files = origin.read().map_err(anyhow::Error::msg)?;
        let config = loader.load(&files).map_err(|problems| anyhow!("the config is not valid:\n{problems}"))?;
        info!(metrics = config.catalog.metrics().len(), "loaded the config");
        Ok(Self {
            origin,
            changes: Changes::after(Ok(files.clone())),
            in_force: files,
            loader,
            engine: Engine::new(config.catalog, Clock::system()),
            forward: Arc::new(ArcSwap::from_pointee(config.forward)),
        })
    }

    fn poll(&mut self, is_hangup: bool, reloads: &Reloads) {
        let Some(read) = self.changes.settle(self.origin.read(), is_hangup).cloned() else { return };
        let outcome = read.and_then(|files| self.apply(files));
        reloads.record(Reloaded::Config, outcome.is_ok());
        match outcome {
            Ok(()) => info!(metrics = self.engine.catalog().metrics().len(), "reloaded the config"),
            Err(cause) => error!(cause, "the new config is not valid; keeping the old one"),
        }
    }

    fn apply(&mut self, files: Files) -> Result<(), String> {
        if let Some(name) = files.emptied_since(&self.in_force) {
            return Err(format!("{name} is now empty; to drop its metrics, delete it or write `metrics: {{}}`"));
        }
        let config = self.loader.load(&files).map_err(|problems| problems.to_string())?;
        self.engine.replace(config.catalog);
        self.forward.store(Arc::new(config.forward));
        self.in_force = files;
        Ok(())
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
