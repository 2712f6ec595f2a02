//! The `counter` source: sends `PASSWORD NAME` on one line, and gets back a number, `none` or `denied`.

use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_source::{
    Arguments, Context, ErrorKind, Period, Query, Reading, Secret, SettingErrors, Source, SourceError, Template,
    Timing, parse_number,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const MAX_REPLY_BYTES: u64 = 100;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Counter {
    /// The server's host and port.
    address: String,
    /// The password that the server asks for.
    password: Secret,
    /// How long one reading may take, 3s by default.
    timeout: Option<Period>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct CounterKeys {
    /// The counter to read. It may hold placeholders.
    name: String,
}

pub struct CounterQuery(Template);

#[async_trait]
impl Source for Counter {
    const KIND: &'static str = "counter";
    type Settings = Self;
    type Keys = CounterKeys;
    type Query = CounterQuery;

    fn build(settings: Self, _: &Context) -> Result<Self, SettingErrors> {
        if !settings.address.contains(':') {
            return Err(SettingErrors::one("address", "the address has no port", "write HOST:PORT"));
        }
        Ok(settings)
    }

    fn prepare(&self, keys: CounterKeys, _: Timing) -> Result<CounterQuery, SettingErrors> {
        Template::parse("name", &keys.name).map(CounterQuery)
    }

    fn timeout(&self) -> Duration {
        self.timeout.map_or(Duration::from_secs(3), |period| period.0)
    }

    async fn fetch(&self, query: &CounterQuery, arguments: &Arguments) -> Result<Reading, SourceError> {
        let name = query.describe(arguments);
        let request = format!("{} {name}\n", self.password.reveal()?);
        let reply = tokio::time::timeout(self.timeout(), self.exchange(&request))
            .await
            .map_err(|_| SourceError::timeout(self.timeout()))?
            .map_err(|error| SourceError::new(ErrorKind::Unreachable, format!("{}: {}", self.address, error.kind())))?;
        match reply.strip_suffix('\n') {
            _ if reply.len() as u64 > MAX_REPLY_BYTES => Err(SourceError::new(ErrorKind::TooLarge, "too long a reply")),
            None => Err(SourceError::new(ErrorKind::Partial, "the reply was cut short")),
            Some("denied") => Err(SourceError::new(ErrorKind::Denied, "the password was refused")),
            Some("none") => Ok(Reading::no_data(format!("there is no counter {name}"))),
            Some(text) => parse_number(text)
                .map(Reading::scalar)
                .ok_or_else(|| SourceError::new(ErrorKind::BadReply, "the reply is not a number")),
        }
    }
}

impl Counter {
    async fn exchange(&self, request: &str) -> std::io::Result<String> {
        let mut stream = TcpStream::connect(&self.address).await?;
        stream.write_all(request.as_bytes()).await?;
        let mut reply = String::new();
        stream.take(MAX_REPLY_BYTES + 1).read_to_string(&mut reply).await?;
        Ok(reply)
    }
}

impl Query for CounterQuery {
    fn placeholders(&self) -> Vec<String> {
        self.0.placeholders().collect()
    }

    fn describe(&self, arguments: &Arguments) -> String {
        // Arguments are label values, with no space or line break, so this protocol needs no escaping.
        self.0.fill(arguments, str::to_owned)
    }
}
