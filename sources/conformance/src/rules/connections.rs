//! Rules about backends that are silent, closed or locked.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use tidegauge_source::ErrorKind;
use tokio::net::TcpSocket;
use tokio::time::{sleep, timeout};

use crate::load::PATIENCE;
use crate::relay::Fault;
use crate::subject::{LONG_TIMEOUT, SHORT_TIMEOUT, Subject, expect_error};

const WRONG_PASSWORD: &str = "wrong-secret";

pub(super) async fn times_out(subject: &Subject<'_>) -> Result<()> {
    let source = subject.load(SHORT_TIMEOUT).await?;
    subject.expect_recovery(&source).await?;
    subject.relay.set(Fault::Silence);
    // Timers fire in order, so this holds however late they all are.
    let four_timeouts = async {
        for _ in 0..20 {
            sleep(SHORT_TIMEOUT / 5).await;
        }
    };
    let error = tokio::select! {
        biased;
        error = expect_error(&source, 0) => error.context("with a silent backend")?,
        () = four_timeouts => bail!("a fetch from a silent backend outlasted its timeout"),
    };
    ensure!(error.kind() == ErrorKind::Timeout, "a silent backend gave {error:?}, and not a timeout");
    subject.relay.set(Fault::None);
    subject.expect_recovery(&source).await.context("after a timeout")
}

pub(super) async fn survives_cancellation(subject: &Subject<'_>) -> Result<()> {
    let fixture = subject.fixture;
    let other_keys = fixture.no_data.first().or(fixture.failing.first()).unwrap_or(&fixture.keys);
    let source = subject.load_with(other_keys, Duration::from_secs(5)).await?;
    subject.expect_recovery(&source).await?;
    subject.relay.set(Fault::Silence);
    tokio::select! {
        biased;
        () = subject.wait_for(|traffic| traffic.swallowed_requests > 0) => {}
        error = expect_error(&source, 1) => drop(error.context("with a silent backend")?),
    }
    subject.relay.set(Fault::None);
    subject.expect_recovery(&source).await.context("after a fetch was dropped")
}

pub(super) async fn has_steady_errors(subject: &Subject<'_>) -> Result<()> {
    let mut secret = Value::Null;
    if subject.fixture.password.is_some() {
        secret = WRONG_PASSWORD.into();
        let port = subject.relay.port;
        expect_steady(subject, port, &secret, ErrorKind::Denied).await.context("with a wrong password")?;
    }
    // Bound but not listening, so the port refuses connections and nobody else can take it.
    let closed = TcpSocket::new_v4()?;
    closed.bind((Ipv4Addr::LOCALHOST, 0).into())?;
    let port = closed.local_addr()?.port();
    expect_steady(subject, port, &secret, ErrorKind::Unreachable).await.context("with a closed port")
}

async fn expect_steady(subject: &Subject<'_>, port: u16, secret: &Value, expected: ErrorKind) -> Result<()> {
    let source = subject.kind.load(subject.config_for(port, secret.clone(), LONG_TIMEOUT)).await?;
    let first = expect_error(&source, 0).await?;
    ensure!(first.kind() == expected, "it gave {first:?}, and not {expected:?}");
    let second = expect_error(&source, 0).await?;
    ensure!(first == second, "the error changed from {first:?} to {second:?}");
    for shown in [first.to_string(), source.describe(0), source.identity().join(" ")] {
        ensure!(!shown.contains(WRONG_PASSWORD), "it shows the password: {shown}");
    }
    Ok(())
}

pub(super) async fn closes_connections(subject: &Subject<'_>) -> Result<()> {
    let source = subject.load(LONG_TIMEOUT).await?;
    subject.expect_recovery(&source).await?;
    drop(source);
    let all_closed = subject.wait_for(|traffic| traffic.open_connections == 0);
    timeout(PATIENCE / 4, all_closed).await.context("a connection outlived the source; start tasks with Host::spawn")
}
