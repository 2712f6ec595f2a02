//! The rule about sources whose settings are not trusted.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use tidegauge_source::{AddressPolicy, ErrorKind, Host, HostGuard, SourceError};

use crate::load::{HostRefused, Loaded};
use crate::relay::Relay;
use crate::subject::{LONG_TIMEOUT, Subject, expect_error, settle};

const REFUSAL: &str = "the conformance suite's policy refuses this address";

struct AllowedPorts(Vec<u16>);

#[async_trait]
impl AddressPolicy for AllowedPorts {
    async fn check(&self, _: &str, address: SocketAddr) -> Result<(), SourceError> {
        if address.ip().is_loopback() && self.0.contains(&address.port()) {
            return Ok(());
        }
        Err(SourceError::new(ErrorKind::Denied, REFUSAL))
    }
}

pub(super) async fn stays_confined(subject: &Subject<'_>) -> Result<()> {
    // The settings name this relay, so only an address that the backend advertises leads to the subject's own.
    let named = Relay::start(0, subject.fixture.backend_port).await?;
    let advertised = &subject.relay;

    let (source, _guard) = match load(subject, named.port, Vec::new()).await {
        Err(error) if error.is::<HostRefused>() => return Ok(()),
        loaded => loaded?,
    };
    let error = expect_error(&source, 0).await.context("where the policy refuses every address")?;
    settle().await;
    ensure!(named.traffic().connections == 0, "it connected where the policy refuses");
    ensure!(error.to_string().contains(REFUSAL), "the error does not give the policy's reason: {error}");

    let (source, _guard) = load(subject, named.port, vec![named.port]).await?;
    let _any_result = source.fetch(0).await?;
    settle().await;
    ensure!(advertised.traffic().connections == 0, "it followed the backend to an address that the policy refuses");

    let (source, _guard) = load(subject, named.port, vec![named.port, advertised.port]).await?;
    subject.expect_recovery(&source).await.context("where the policy allows the backend")
}

async fn load(subject: &Subject<'_>, port: u16, allowed: Vec<u16>) -> Result<(Loaded, HostGuard)> {
    let (host, guard) = Host::new(Some(Arc::new(AllowedPorts(allowed))));
    let mut config = subject.config_for(port, subject.password(), LONG_TIMEOUT);
    config.host = Some(host);
    Ok((subject.kind.load(config).await?, guard))
}
