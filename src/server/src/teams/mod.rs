//! Serving the teams' objects: from the watch to a catalog for each namespace, and back to each object's status.
//!
//! Each namespace has tasks of its own, so one team's objects never hold up another's.

mod health;
mod opinion;
mod reporter;
mod team;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tidegauge_catalog::teams::Teams;
use tidegauge_cluster::Fence;
use tidegauge_cluster::teams::{StatusWriter, TeamWatch};
use tidegauge_engine::{Engine, Unlisted};
use tokio::sync::{Semaphore, mpsc, oneshot, watch};
use tracing::info;

pub use self::team::HeldSecrets;
use self::team::{Common, Input, Rules, Team};

/// One `kubectl apply` brings several objects, which are best loaded together.
const GATHERING: Duration = Duration::from_millis(25);
const LOADS_AT_ONCE: usize = 4;

/// Takes the `teams` section of each new config.
pub struct TeamsHandle(mpsc::UnboundedSender<NewSettings>);

struct NewSettings {
    teams: Option<Teams>,
    in_force: oneshot::Sender<()>,
}

impl TeamsHandle {
    /// With `teams`, the engine serves no namespace until its objects are loaded.
    pub fn start(client: &kube::Client, engine: &Arc<Engine>, teams: Option<Teams>) -> Self {
        let unlisted = if teams.is_some() { Unlisted::All } else { Unlisted::None };
        engine.set_unlisted(unlisted.clone());
        let common = Common {
            engine: engine.clone(),
            statuses: Arc::new(StatusWriter::new(client.clone())),
            loads: Semaphore::new(LOADS_AT_ONCE),
            is_settled: watch::Sender::new(false),
        };
        let mut supervisor = Supervisor {
            client: client.clone(),
            common: Arc::new(common),
            watching: None,
            teams: HashMap::new(),
            unlisted,
            in_force: None,
        };
        let (sender, new_settings) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            supervisor.configure(teams).await;
            supervisor.run(new_settings).await;
        });
        Self(sender)
    }

    /// The receiver hears when the objects are listed and loaded. Until then, what was served before still is.
    pub fn configure(&self, teams: Option<Teams>) -> oneshot::Receiver<()> {
        let (in_force, receiver) = oneshot::channel();
        // If the supervisor has gone, so has `in_force`, and the receiver says so.
        let _ = self.0.send(NewSettings { teams, in_force });
        receiver
    }
}

struct Supervisor {
    client: kube::Client,
    common: Arc<Common>,
    watching: Option<Watching>,
    teams: HashMap<String, Team>,
    /// As the engine has it.
    unlisted: Unlisted,
    in_force: Option<oneshot::Sender<()>>,
}

struct Watching {
    watch: TeamWatch,
    rules: Arc<Rules>,
}

impl Supervisor {
    async fn run(mut self, mut new_settings: mpsc::UnboundedReceiver<NewSettings>) {
        loop {
            let changed = async {
                match &self.watching {
                    Some(watching) => watching.watch.changed().await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                () = changed => tokio::time::sleep(GATHERING).await,
                new = new_settings.recv() => {
                    let Some(NewSettings { teams, in_force }) = new else { return };
                    self.in_force = Some(in_force);
                    self.configure(teams).await;
                }
            }
            self.pass_on_changes().await;
        }
    }

    async fn configure(&mut self, teams: Option<Teams>) {
        let old = self.watching.take();
        let Some(teams) = teams else {
            for (_, team) in self.teams.drain() {
                team.end().await;
            }
            return;
        };
        let (watch, fence) = match old {
            Some(old) if old.rules.teams.fingerprint() == teams.fingerprint() => {
                self.watching = Some(old);
                return;
            }
            Some(old) if old.rules.teams.namespaces == teams.namespaces => (old.watch, old.rules.fence.clone()),
            _ => {
                self.common.is_settled.send_replace(false);
                let fence = Fence::new(Some(self.client.clone()), &teams.namespaces);
                (TeamWatch::start(&self.client, &teams.namespaces), fence)
            }
        };
        fence.set_allowed(teams.allow.clone());
        watch.repeat(self.teams.keys().cloned());
        self.watching = Some(Watching { watch, rules: Arc::new(Rules { teams, fence }) });
    }

    async fn pass_on_changes(&mut self) {
        let Some(Watching { watch, rules }) = &self.watching else { return self.settle(Unlisted::None).await };
        let changes = watch.take_changes();
        for (namespace, holdings) in changes.namespaces {
            if !holdings.has_objects() {
                if let Some(team) = self.teams.remove(&namespace) {
                    team.end().await;
                }
                continue;
            }
            let input = Input { holdings: Arc::new(holdings), rules: rules.clone() };
            match self.teams.get(&namespace) {
                Some(team) => team.update(input),
                None => drop(self.teams.insert(namespace.clone(), Team::start(namespace, input, self.common.clone()))),
            }
        }
        if changes.unlisted != Unlisted::All {
            self.settle(changes.unlisted).await;
        }
    }

    /// Lets the engine serve the namespaces that are newly listed, once they are loaded.
    async fn settle(&mut self, unlisted: Unlisted) {
        if unlisted == self.unlisted && self.in_force.is_none() {
            return;
        }
        for team in self.teams.values() {
            team.first_load().await;
        }
        if self.unlisted == Unlisted::All {
            info!(namespaces = self.teams.len(), "loaded the teams' objects");
        }
        self.common.engine.set_unlisted(unlisted.clone());
        self.common.is_settled.send_replace(true);
        self.unlisted = unlisted;
        if let Some(in_force) = self.in_force.take() {
            let _ = in_force.send(());
        }
    }
}
