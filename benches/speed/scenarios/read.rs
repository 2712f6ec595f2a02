//! A cached, authorized read.

use std::fs::read_to_string;
use std::path::PathBuf;

use anyhow::ensure;
use hyper::Uri;
use hyper::header::AUTHORIZATION;
use tidegauge_lab::{ControlPlane, KeyPair, Tidegauge};

use crate::Args;
use crate::backend::{self, Backend};
use crate::bare::Bare;
use crate::contest::{self, Contestant};
use crate::load::{MULTIPLEXED, Shape, Target};
use crate::nginx::Nginx;

const SHAPES: [Shape; 3] = [Shape { connections: 8, streams: 1 }, Shape { connections: 8, streams: 4 }, MULTIPLEXED];

#[derive(clap::Args)]
#[command(next_help_heading = "A running peer, for `read`")]
pub struct Peer {
    /// The whole HTTPS URL of one of its metrics
    #[arg(long, value_name = "URL", requires_all = ["peer_pid", "peer_ca"])]
    peer_url: Option<Uri>,
    /// Its process; repeat it for a peer made of several
    #[arg(long, value_name = "PID", requires = "peer_url")]
    peer_pid: Vec<u32>,
    /// The CA of its serving certificate, in PEM
    #[arg(long, value_name = "FILE", requires = "peer_url")]
    peer_ca: Option<PathBuf>,
    /// A client certificate and its key, in one PEM file; that of its cluster's front proxy calls as the HPA
    #[arg(long, value_name = "FILE", requires = "peer_url")]
    peer_identity: Option<PathBuf>,
    /// A bearer token
    #[arg(long, value_name = "FILE", requires = "peer_url")]
    peer_token: Option<PathBuf>,
    /// Where on 127.0.0.1 the stand-in for Prometheus listens. A peer's backend calls count only if it queries that
    #[arg(long, value_name = "PORT")]
    backend_port: Option<u16>,
}

impl Peer {
    fn contestant<'a>(&self, backend: &'a Backend) -> anyhow::Result<Option<Contestant<'a>>> {
        let (Some(url), Some(ca)) = (&self.peer_url, &self.peer_ca) else { return Ok(None) };
        let identity = self.peer_identity.as_ref().map(read_to_string).transpose()?;
        let identity = identity.map(|pem| KeyPair { certificate: pem.clone(), key: pem });
        let mut target = Target::new(url.clone(), &read_to_string(ca)?, identity.as_ref(), self.peer_pid.clone())?;
        if let Some(file) = &self.peer_token {
            target.headers.insert(AUTHORIZATION, format!("Bearer {}", read_to_string(file)?.trim()).parse()?);
        }
        Ok(Some(Contestant { name: "peer".into(), target, uris: vec![url.clone()], backend }))
    }
}

pub async fn run(args: &Args, plane: &ControlPlane) -> anyhow::Result<()> {
    let backend = Backend::start_at(args.peer.backend_port.unwrap_or_default(), 1).await?;
    let contestant = |name, target: Target| {
        let uris = vec![target.uri(&backend::name(0), "queue=q0")];
        Contestant { name, target, uris, backend: &backend }
    };
    let (mut servers, mut contestants) = (Vec::new(), Vec::new());
    for binary in [&args.binary].into_iter().chain(&args.compare) {
        let server = Tidegauge::builder(binary, &backend::config(&backend.url, 100)).connected(plane).await;
        let name = binary.file_name().unwrap_or_default().display().to_string();
        contestants.push(contestant(name, Target::of(&server, plane)?));
        servers.push(server);
    }

    let first_answer = async |of: &Contestant<'_>| of.target.connect().await?.read(&of.uris[0]).await;
    let body = first_answer(&contestants[0]).await?;
    let (nginx, bare) = (Nginx::start(&body).await?, Bare::start(&body).await?);
    for (name, target) in [("bare hyper", &bare.target), ("nginx", &nginx.target)] {
        contestants.insert(0, contestant(name.into(), target.clone()));
        ensure!(first_answer(&contestants[0]).await? == body, "{name} returns other bytes than tidegauge");
    }
    contestants.extend(args.peer.contestant(&backend)?);

    for shape in SHAPES {
        contest::hold("A cached, authorized read", &contestants, shape, args.rounds).await?;
    }
    Ok(())
}
