//! The keys under `sources.NAME.postgres` and `sources.NAME.mysql`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_kit::client::{LocalSecrets, checked_timeout};
use tidegauge_kit::tls::TlsSettings;
use tidegauge_source::{Period, Secret, SettingErrors};

use crate::address::Address;
use crate::login::{Credentials, Destination};
use crate::{Dialect, connection_string};

const DEFAULT_CONNECTIONS: usize = 4;
const MAX_CONNECTIONS: usize = 100;

/// A database.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "SqlSettings")]
pub struct Settings {
    /// `postgres://USER@HOST:PORT/DATABASE` or `mysql://USER@HOST:PORT/DATABASE`. Add `?sslmode=require` for TLS.
    url: Option<String>,
    /// In place of `url`, a secret that holds the password too: a URL, libpq's `host=HOST user=USER ...` for
    /// `postgres`, or `USER:PASSWORD@tcp(HOST:PORT)/DATABASE` for `mysql`. A file is read again for each reading.
    connection_string: Option<Secret>,
    /// The user, if the URL has none. It needs no right but SELECT.
    username: Option<Secret>,
    /// The user's password. A file is read again for each reading.
    password: Option<Secret>,
    /// Certificates. With this key, connections use TLS.
    tls: Option<TlsSettings>,
    /// The time that one reading may take, here and on the server. Default: 3s.
    timeout: Option<Period>,
    /// How many queries may run at once. Default: 4.
    max_connections: Option<usize>,
}

/// [`Settings`], validated.
pub(crate) struct Server {
    pub destination: Destination,
    pub timeout: Duration,
    pub max_connections: usize,
    pub local_secrets: LocalSecrets,
}

impl Settings {
    pub(crate) fn validate(self, dialect: Dialect) -> Result<Server, SettingErrors> {
        let local_secrets = self.local_secrets();
        let mut errors = SettingErrors::default();
        let timeout = errors.keep(checked_timeout(self.timeout)).unwrap_or_default();
        let max_connections = self.max_connections.unwrap_or(DEFAULT_CONNECTIONS);
        if !(1..=MAX_CONNECTIONS).contains(&max_connections) {
            errors.push("maxConnections", "this is out of range", format!("write 1 to {MAX_CONNECTIONS}"));
        }
        let destination = errors.keep(self.destination(dialect));
        errors.or(destination.map(|destination| Server { destination, timeout, max_connections, local_secrets }))
    }

    fn destination(self, dialect: Dialect) -> Result<Destination, SettingErrors> {
        let field = connection_string::FIELD;
        let credentials = Credentials { username: self.username, password: self.password, tls: self.tls };
        match (self.url, self.connection_string) {
            (Some(url), None) => Destination::fixed("url", Address::parse(dialect, &url)?, credentials),
            (None, Some(Secret::Inline(text))) => {
                Destination::fixed(field, connection_string::parse(dialect, &text)?, credentials)
            }
            (None, Some(secret)) => Destination::in_secret(dialect, secret, credentials),
            (Some(_), Some(_)) => {
                Err(SettingErrors::one(field, "url and connectionString are both set", "keep one of them"))
            }
            (None, None) => Err(SettingErrors::one("", "no database is named", "add url or connectionString")),
        }
    }

    fn local_secrets(&self) -> LocalSecrets {
        let mut secrets = LocalSecrets::default();
        secrets.note(connection_string::FIELD, self.connection_string.as_ref());
        secrets.note("username", self.username.as_ref());
        secrets.note("password", self.password.as_ref());
        secrets.note_tls(self.tls.as_ref());
        secrets
    }
}
