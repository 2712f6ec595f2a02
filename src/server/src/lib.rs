//! A whole server, from its ports to its graceful end.

mod admin;
pub mod api;
mod auth;
mod connection;
mod connection_limiter;
mod listener;
pub mod logging;
mod memory;
mod process;
mod reload;
mod shutdown;
mod story;
mod teams;
pub mod tls;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tidegauge_catalog::{Kinds, Loader};
use tidegauge_source::{PodDirectory, Secret};
use tokio::runtime::Handle;
use tracing::{info, warn};

use self::listener::{Listener, Site};
pub use self::memory::{MemoryLimit, limit_memory};
pub use self::process::block_on;
use self::process::{Stop, Stops};
pub use self::reload::{ConfigOrigin, OnInvalid};
use self::reload::{ConfigReload, PairReload};
use self::shutdown::Shutdown;
pub use self::story::Stories;
pub use self::teams::HeldSecrets;
use crate::admin::Admin;
use crate::api::{Api, Server};
use crate::auth::Gate;
use crate::tls::KeyPair;
use crate::tls::files::PairFiles;
use crate::tls::renewal::Renewal;
use tidegauge_cluster::certificates::{ServiceName, Store};
use tidegauge_cluster::events::HpaEvents;
use tidegauge_cluster::reviews::Reviews;
use tidegauge_cluster::watch::{ClusterPods, ObjectLister};
use tidegauge_cluster::{self as cluster, trust};

pub type Config = tidegauge_catalog::Config<api::forward::Forward>;

pub struct Options {
    pub config: ConfigOrigin,
    pub on_invalid: OnInvalid,
    pub mode: Mode,
    pub certificate: Certificate,
    pub address: SocketAddr,
    pub admin_address: Option<SocketAddr>,
    /// How long to keep serving after SIGTERM.
    pub shutdown_delay: Duration,
}

pub enum Mode {
    /// No cluster and no authentication. The caller sees to it that the addresses are loopback.
    Standalone,
    Cluster {
        kubeconfig: Option<PathBuf>,
    },
}

pub enum Certificate {
    Files(PairFiles),
    Service(ServiceName),
    Throwaway,
}

/// The addresses in use, with any port 0 resolved.
pub struct Bound {
    pub address: SocketAddr,
    pub admin_address: Option<SocketAddr>,
    /// With no cluster, the caller may report HPAs of its own here.
    pub stories: Arc<Stories>,
}

/// Serves until SIGTERM or Ctrl-C, and calls `on_ready` once both ports answer.
pub async fn run(
    kinds: Kinds,
    options: Options,
    on_ready: impl FnOnce(Bound) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let mut stops = Stops::listen()?;
    let (shutdown, delay) = (Shutdown::default(), options.shutdown_delay);
    let bound = tokio::select! {
        bound = start(kinds, options, &shutdown) => bound?,
        _ = stops.next() => return Ok(()),
    };
    let admin_address = bound.admin_address.map(tracing::field::display);
    info!(address = %bound.address, admin_address, version = env!("CARGO_PKG_VERSION"), "serving");
    on_ready(bound)?;

    let delay = match stops.next().await {
        Stop::Terminate => delay,
        Stop::Interrupt => Duration::ZERO,
    };
    tokio::select! {
        () = shutdown.run(delay) => info!("stopped"),
        _ = stops.next() => warn!("stopped at once by a second signal"),
    }
    Ok(())
}

async fn start(kinds: Kinds, options: Options, shutdown: &Shutdown) -> anyhow::Result<Bound> {
    let hangups = process::hangups()?;
    let cluster = match options.mode {
        Mode::Standalone => None,
        Mode::Cluster { kubeconfig } => Some(Cluster::new(cluster::server_config(kubeconfig.as_deref()).await?)?),
    };
    let client = cluster.as_ref().map(|cluster| &cluster.client);
    let pods = client.map(|client| Arc::new(ClusterPods::new(client.clone())) as Arc<dyn PodDirectory>);
    let loader = Loader::new(kinds, tidegauge_source::Context { pods });
    let config = ConfigReload::start(options.config, options.on_invalid, loader, client)?;

    let stories = Arc::new(Stories::new(Arc::clone(&config.engine)));
    if let Some(client) = client {
        let observer = Arc::clone(&stories);
        cluster::watch::watch_hpas(client, &config.engine, move |namespace, name, hpa| {
            observer.observe(namespace, name, hpa);
        });
        tokio::spawn(story::write_events(Arc::clone(&stories), HpaEvents::new(client.clone())));
    }

    let listener = Listener::bind(options.address).context("--secure-port")?;
    let admin_listener = options.admin_address.map(Listener::bind).transpose().context("--admin-address")?;
    let bound = Bound {
        address: listener.address,
        admin_address: admin_listener.as_ref().map(|admin| admin.address),
        stories: Arc::clone(&stories),
    };

    let ((tls, pair), gate) = tokio::try_join!(start_tls(options.certificate, client), start_gate(client))?;
    let admin = Admin {
        engine: Arc::clone(&config.engine),
        stories,
        certificate: tls.clone(),
        reloads: config.reloads.clone(),
    };
    if let Some(listener) = admin_listener {
        let router = admin.clone().into_router(listener.address);
        listener.serve(Site::Admin(router), &Handle::current(), shutdown);
    }
    let api = Api {
        engine: Arc::clone(&config.engine),
        gate,
        stopping: shutdown.stopping.clone(),
        objects: client.map(|client| Arc::new(ObjectLister::new(client.clone()))),
        forward: config.forward.subscribe(),
        own_token: cluster.and_then(|cluster| cluster.token),
        admin,
    };
    listener.serve(Site::Api(Server::start(api), tls), &process::api_thread()?, shutdown);
    tokio::spawn(reload::run(config, pair, hangups));
    Ok(bound)
}

struct Cluster {
    client: kube::Client,
    /// Our own, which `forward` sends unless told otherwise.
    token: Option<Secret>,
}

impl Cluster {
    fn new(config: kube::Config) -> anyhow::Result<Self> {
        Ok(Self { token: cluster::own_token(&config), client: cluster::client(config)? })
    }
}

async fn start_gate(client: Option<&kube::Client>) -> anyhow::Result<Option<Arc<Gate>>> {
    let Some(client) = client else { return Ok(None) };
    Ok(Some(Arc::new(Gate::new(trust::watch(client.clone()).await?, Reviews::new(client.clone())))))
}

async fn start_tls(
    certificate: Certificate,
    client: Option<&kube::Client>,
) -> anyhow::Result<(tls::Current, Option<PairReload>)> {
    match certificate {
        Certificate::Throwaway => Ok((tls::Current::new(KeyPair::throwaway()?), None)),
        Certificate::Files(files) => PairReload::start(files).map(|reload| (reload.current(), Some(reload))),
        Certificate::Service(service) => {
            let store = Store::new(client.context("--service needs a cluster")?.clone(), service);
            let renewal = Renewal::start(store).await?;
            let current = renewal.current();
            tokio::spawn(renewal.run());
            Ok((current, None))
        }
    }
}
