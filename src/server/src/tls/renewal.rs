//! `--service`: keeps the Secret valid, the `caBundle`s equal to it, and this replica's pair trusted by them.
//!
//! Every replica runs the same steps, and none leads: each write names the version it read, so one of several wins
//! and the others start over from what it wrote.

use std::time::Duration;

use anyhow::Context;
use jiff::Timestamp;
use rustls::pki_types::CertificateDer;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use tracing::{info, warn};

use super::bundles::{Bundles, Published};
use super::current::Current;
use super::stored::{self, Stored};
use tidegauge_cluster::certificates::{SecretData, Store};

/// The time that every kube-apiserver gets to learn a new CA before a running replica serves under it.
const PROPAGATION: Duration = Duration::from_secs(5);
const SYNC_TIMEOUT: Duration = Duration::from_secs(10);
/// Covers the passing of time and watches that RBAC forbids.
const RESYNC: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(2);
/// Lets a burst of changes end before the next step.
const PAUSE: Duration = Duration::from_millis(250);
/// Roles that were applied together with the Deployment may take a moment to work.
const START_PATIENCE: Duration = Duration::from_secs(10);
const MAX_LOST_RACES: usize = 10;

pub struct Renewal {
    store: Store,
    bundles: Bundles,
    current: Current,
    /// The Secret's newer chain, and since when the APIServices have trusted it.
    next: Option<(Vec<CertificateDer<'static>>, Instant)>,
    complaint: Option<String>,
}

/// The outcome of one pass over the cluster.
struct Synced {
    stored: Stored,
    /// False while an APIService lacks the Secret's bundle.
    is_published: bool,
    complaint: Option<String>,
}

impl Renewal {
    /// Returns once there is a pair to serve.
    pub async fn start(store: Store) -> anyhow::Result<Self> {
        let started = Instant::now();
        let mut bundles = Bundles::default();
        let synced = loop {
            match sync(&store, &mut bundles, false).await {
                Ok(synced) => break synced,
                Err(_) if started.elapsed() < START_PATIENCE => sleep(PAUSE).await,
                Err(error) => return Err(error.context(format!("--service {}", store.service))),
            }
        };
        Ok(Self { store, bundles, current: Current::new(synced.stored.pair), next: None, complaint: None })
    }

    pub fn current(&self) -> Current {
        self.current.clone()
    }

    /// Never returns.
    pub async fn run(mut self) {
        let (store, changed) = (self.store.clone(), Notify::new());
        let reconcile = async {
            loop {
                let wait = self.step().await;
                sleep(PAUSE).await;
                let _ = timeout(wait, changed.notified()).await;
            }
        };
        tokio::join!(store.watch(&changed), reconcile);
    }

    /// Returns how soon the next step is needed even if nothing changes.
    async fn step(&mut self) -> Duration {
        let Synced { stored, is_published, complaint } = match sync(&self.store, &mut self.bundles, true).await {
            Ok(synced) => synced,
            Err(error) => {
                self.complain(Some(format!("{error:#}")));
                return RETRY;
            }
        };
        self.complain(complaint);
        let waiting = self.next.take();
        if !is_published {
            return RETRY;
        }
        let serving = self.current.pair();
        if stored.pair.chain == serving.chain {
            return RESYNC;
        }
        let is_trusted = stored::verify(&serving, &stored.authorities, &self.store.service, Timestamp::now());
        let since = waiting.filter(|(chain, _)| *chain == stored.pair.chain).map_or(Instant::now(), |(_, since)| since);
        let remaining = PROPAGATION.saturating_sub(since.elapsed());
        if is_trusted.is_ok() && !remaining.is_zero() {
            self.next = Some((stored.pair.chain, since));
            return remaining;
        }
        self.current.replace(stored.pair);
        RESYNC
    }

    fn complain(&mut self, complaint: Option<String>) {
        if complaint != self.complaint {
            let service = &self.store.service;
            match &complaint {
                Some(cause) => warn!(%service, cause, "certificate upkeep is failing"),
                None => info!(%service, "certificate upkeep works again"),
            }
        }
        self.complaint = complaint;
    }
}

async fn sync(store: &Store, bundles: &mut Bundles, is_running: bool) -> anyhow::Result<Synced> {
    let attempts = async {
        for _ in 0..MAX_LOST_RACES {
            if let Some(synced) = try_sync(store, bundles, is_running).await? {
                return Ok(synced);
            }
        }
        anyhow::bail!("something else keeps rewriting the Secret or an APIService")
    };
    timeout(SYNC_TIMEOUT, attempts).await.ok().context("kube-apiserver does not answer")?
}

/// Returns nothing if the cluster changed meanwhile, by our hand or another's.
async fn try_sync(store: &Store, bundles: &mut Bundles, is_running: bool) -> anyhow::Result<Option<Synced>> {
    // Read in this order, the Secret is never older than a caBundle that it overwrites.
    let registrations = store.registrations().await?;
    let secret = match store.secret().await? {
        Some(secret) => secret,
        // A running replica whose Service is gone too is being uninstalled, and must leave nothing behind.
        None => store.create_secret(is_running).await?,
    };

    let (service, now) = (&store.service, Timestamp::now());
    let renew = async |reason: String| {
        let published = registrations.ours.iter().map(|registration| registration.bundle.as_slice());
        let data = stored::renewed(service, [secret.data.authorities.as_slice()].into_iter().chain(published), now)?;
        if store.replace_secret(&secret, data).await? {
            info!(secret = service.secret(), reason, "issued a new CA and certificate");
        }
        anyhow::Ok(())
    };
    let stored = match Stored::read(&secret.data, service, now) {
        Ok(stored) => stored,
        Err(cause) => return renew(format!("{cause:#}")).await.map(|()| None),
    };
    let upkeep = if stored.is_due(now) {
        Some(renew(format!("its certificate expires at {}", stored.pair.validity.until)).await)
    } else if let Some(authorities) = stored.pruned(service, now) {
        Some(store.replace_secret(&secret, SecretData { authorities, ..secret.data.clone() }).await.map(drop))
    } else {
        None
    };
    // A Secret that cannot be written is still good to serve from.
    let failure = match upkeep {
        Some(Ok(())) => return Ok(None),
        Some(Err(error)) => Some(format!("{error:#}")),
        None => None,
    };

    let bundle = &secret.data.authorities;
    let is_published = match bundles.publish(store, &registrations.ours, bundle).await {
        Ok(Published::All) => true,
        Ok(Published::NotYet) => false,
        Ok(Published::LostRace) => return Ok(None),
        Err(error) => return Ok(Some(Synced { stored, is_published: false, complaint: Some(format!("{error:#}")) })),
    };
    let complaint = failure.or_else(|| bundles.complaint(&registrations, bundle));
    Ok(Some(Synced { stored, is_published, complaint }))
}
