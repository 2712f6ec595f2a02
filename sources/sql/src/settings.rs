//! The keys under `sources.NAME.postgres` and `sources.NAME.mysql`.

use std::sync::Arc;
use std::time::Duration;

use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_kit::client::checked_timeout;
use tidegauge_kit::tls::{Tls, TlsSettings};
use tidegauge_source::{Period, Secret, SettingErrors, SourceError};

use crate::Dialect;
use crate::address::Address;

const DEFAULT_CONNECTIONS: usize = 4;
const MAX_CONNECTIONS: usize = 100;

/// A database.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "SqlSettings")]
pub struct Settings {
    /// `postgres://USER@HOST:PORT/DATABASE` or `mysql://USER@HOST:PORT/DATABASE`. Add `?sslmode=require` for TLS.
    url: String,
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
    pub host: String,
    pub port: u16,
    pub database: Option<String>,
    pub timeout: Duration,
    pub max_connections: usize,
    /// The keys that name a file or a variable of this process.
    pub local_secrets: Vec<&'static str>,
    username: Secret,
    password: Option<Secret>,
    tls: Option<(Tls, ServerName<'static>)>,
}

/// The credentials and certificates at one moment.
pub struct Login {
    pub username: String,
    /// Empty if there is none.
    pub password: String,
    pub database: Option<String>,
    pub tls: Option<Encryption>,
}

pub struct Encryption {
    pub(crate) config: Arc<ClientConfig>,
    pub(crate) server_name: ServerName<'static>,
}

impl Login {
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        let certificates = |login: &Self| login.tls.as_ref().map(|tls| Arc::as_ptr(&tls.config));
        self.username == other.username && self.password == other.password && certificates(self) == certificates(other)
    }
}

impl Settings {
    pub(crate) fn validate(self, dialect: Dialect) -> Result<Server, SettingErrors> {
        let local_secrets = self.local_secrets();
        let mut errors = SettingErrors::default();
        let timeout = errors.keep(checked_timeout(self.timeout));
        let max_connections = self.max_connections.unwrap_or(DEFAULT_CONNECTIONS);
        if !(1..=MAX_CONNECTIONS).contains(&max_connections) {
            errors.push("maxConnections", "this is out of range", format!("write 1 to {MAX_CONNECTIONS}"));
        }
        let Some(address) = errors.keep(Address::parse(dialect, &self.url)) else {
            return Err(errors);
        };

        let tls = errors.keep(encryption(self.tls, &address)).flatten();
        let password = errors.keep(one_of("password", self.password, address.password)).flatten();
        let username = errors.keep(one_of("username", self.username, address.username));
        if username == Some(None) {
            errors.push("url", "no user is named", "write USER@ before the host, or add username");
        }
        let (Some(Some(username)), Some(timeout)) = (username, timeout) else {
            return Err(errors);
        };
        let Address { host, port, database, .. } = address;
        errors.or(Some(Server {
            host,
            port,
            database,
            timeout,
            max_connections,
            local_secrets,
            username,
            password,
            tls,
        }))
    }

    fn local_secrets(&self) -> Vec<&'static str> {
        let mut secrets = vec![("username", &self.username), ("password", &self.password)];
        if let Some(tls) = &self.tls {
            secrets.extend([("tls.ca", &tls.ca), ("tls.cert", &tls.cert), ("tls.key", &tls.key)]);
        }
        secrets.retain(|(_, secret)| matches!(secret, Some(Secret::File(_) | Secret::Env(_))));
        secrets.into_iter().map(|(field, _)| field).collect()
    }
}

fn one_of(field: &str, key: Option<Secret>, in_url: Option<String>) -> Result<Option<Secret>, SettingErrors> {
    if key.is_some() && in_url.is_some() {
        return Err(SettingErrors::one(field, format!("the URL has a {field} too"), "keep one of the two"));
    }
    Ok(key.or(in_url.map(Secret::Inline)))
}

fn encryption(
    settings: Option<TlsSettings>,
    address: &Address,
) -> Result<Option<(Tls, ServerName<'static>)>, SettingErrors> {
    if settings.is_some() && address.wants_tls == Some(false) {
        let message = "tls is set, but the URL asks for a plain connection";
        return Err(SettingErrors::one("tls", message, "remove sslmode from the URL"));
    }
    if settings.is_none() && address.wants_tls != Some(true) {
        return Ok(None);
    }
    let tls = Tls::new(settings)?;
    let host = ServerName::try_from(address.host.trim_matches(['[', ']']).to_owned());
    match tls.server_name().cloned().or(host.ok()) {
        Some(name) => Ok(Some((tls, name))),
        None => Err(SettingErrors::one("url", "no certificate can bear this host's name", "set tls.serverName")),
    }
}

impl Server {
    /// Reads the secrets anew.
    pub fn login(&self) -> Result<Login, SourceError> {
        let tls = match &self.tls {
            Some((tls, name)) => Some(Encryption { config: tls.config()?, server_name: name.clone() }),
            None => None,
        };
        Ok(Login {
            username: self.username.reveal()?,
            password: self.password.as_ref().map(Secret::reveal).transpose()?.unwrap_or_default(),
            database: self.database.clone(),
            tls,
        })
    }
}
