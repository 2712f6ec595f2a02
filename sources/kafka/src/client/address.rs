//! Where a broker listens.

use std::fmt;
use std::sync::Arc;

use tidegauge_source::{ErrorKind, SourceError};
use url::Url;

const DEFAULT_PORT: u16 = 9092;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    /// An IPv6 address has no brackets here.
    pub host: Arc<str>,
    pub port: u16,
}

impl Address {
    /// `HOST` or `HOST:PORT`, and nothing more.
    pub fn parse(text: &str) -> Option<Self> {
        if text.contains(['/', '@', '?', '#', '%', ';']) {
            return None;
        }
        let url = Url::parse(&format!("kafka://{}", text.trim())).ok()?;
        let host = url.host_str()?.trim_matches(['[', ']']).to_lowercase();
        Some(Self { host: host.into(), port: url.port().unwrap_or(DEFAULT_PORT) })
    }

    pub fn advertised(host: &str, port: i32) -> Result<Self, SourceError> {
        match u16::try_from(port) {
            Ok(port) if !host.is_empty() => Ok(Self { host: host.into(), port }),
            _ => Err(SourceError::new(ErrorKind::BadReply, "a broker advertises no usable address")),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(formatter, "[{host}]:{port}") } else { write!(formatter, "{host}:{port}") }
    }
}
