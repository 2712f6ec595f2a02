//! The source under test, its backend, and the relay between them.

use std::io;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use serde_json::Value;
use tidegauge_source::{Reading, SourceError};
use tokio::time::{Instant, sleep};

use crate::Fixture;
use crate::load::{Config, Kind, Loaded, PATIENCE};
use crate::relay::{Relay, Traffic};

/// For a fetch that is meant to time out, or that may.
pub(crate) const SHORT_TIMEOUT: Duration = Duration::from_millis(500);
/// One that a loaded machine does not reach.
pub(crate) const LONG_TIMEOUT: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(20);

pub(crate) struct Subject<'a> {
    pub kind: &'a Kind,
    pub fixture: &'a Fixture,
    pub relay: Relay,
}

impl<'a> Subject<'a> {
    pub async fn start(kind: &'a Kind, fixture: &'a Fixture) -> io::Result<Self> {
        let relay = Relay::start(fixture.relay_port, fixture.backend_port).await?;
        Ok(Self { kind, fixture, relay })
    }

    pub fn password(&self) -> Value {
        self.fixture.password.clone().into()
    }

    /// Its first metric reads the fixture's value.
    pub fn config_for(&self, port: u16, password: Value, timeout: Duration) -> Config {
        let mut settings = (self.fixture.settings)(port, password);
        settings["timeout"] = format!("{}ms", timeout.as_millis()).into();
        Config { settings, metrics: vec![self.fixture.keys.clone()], context: self.fixture.context.clone(), host: None }
    }

    /// Through the relay, with the right password.
    pub fn config(&self, timeout: Duration) -> Config {
        self.config_for(self.relay.port, self.password(), timeout)
    }

    pub async fn load(&self, timeout: Duration) -> anyhow::Result<Loaded> {
        self.kind.load(self.config(timeout)).await
    }

    /// With `keys` as its second metric.
    pub async fn load_with(&self, keys: &Value, timeout: Duration) -> anyhow::Result<Loaded> {
        let mut config = self.config(timeout);
        config.metrics.push(keys.clone());
        self.kind.load(config).await
    }

    pub fn expect_value(&self, reading: &Reading) -> anyhow::Result<()> {
        let values: Vec<f64> = reading.samples.iter().map(|sample| sample.value).collect();
        ensure!(values == [self.fixture.value], "it read {values:?} where the backend has {}", self.fixture.value);
        Ok(())
    }

    /// A source may stay away from a failed backend for a moment, but must never give another number meanwhile.
    pub async fn expect_recovery(&self, source: &Loaded) -> anyhow::Result<()> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match source.fetch(0).await? {
                Ok(reading) => return self.expect_value(&reading),
                Err(error) if Instant::now() > deadline => bail!("it cannot read a healthy backend: {error}"),
                Err(_) => sleep(PAUSE).await,
            }
        }
    }

    pub async fn wait_for(&self, condition: impl Fn(&Traffic) -> bool) {
        while !condition(&self.relay.traffic()) {
            sleep(PAUSE).await;
        }
    }
}

/// Fetches the metric at `index`, which must fail.
pub(crate) async fn expect_error(source: &Loaded, index: usize) -> anyhow::Result<SourceError> {
    let fetched = source.fetch(index).await?;
    let shown = format!("it gave {fetched:?} and not an error");
    fetched.err().context(shown)
}

/// Gives the relay time to accept a connection that is on its way.
pub(crate) async fn settle() {
    sleep(5 * PAUSE).await;
}
