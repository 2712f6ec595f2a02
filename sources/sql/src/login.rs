//! Where to connect and as whom, from settings whose secrets may rotate.

use std::sync::Arc;

use parking_lot::Mutex;
use tidegauge_kit::tls::{Encryption, Tls, TlsSettings};
use tidegauge_source::{ErrorKind, Secret, SettingErrors, SourceError};

use crate::address::{Address, SslMode};
use crate::{Dialect, connection_string};

/// The server, the credentials and the certificates at one moment.
pub struct Login {
    pub(crate) host: String,
    pub(crate) port: u16,
    pub username: String,
    /// Empty if there is none.
    pub password: String,
    pub database: Option<String>,
    pub tls: Option<Encryption>,
}

impl Login {
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        let certificates = |login: &Self| login.tls.as_ref().map(|tls| Arc::as_ptr(&tls.config));
        self.host == other.host
            && self.port == other.port
            && self.database == other.database
            && self.username == other.username
            && self.password == other.password
            && certificates(self) == certificates(other)
    }
}

/// The keys that complete an address.
#[derive(Clone)]
pub(crate) struct Credentials {
    pub username: Option<Secret>,
    pub password: Option<Secret>,
    pub tls: Option<TlsSettings>,
}

pub(crate) enum Destination {
    Fixed(Arc<Account>),
    InSecret(Box<InSecret>),
}

/// A connection string in a file or a variable.
pub(crate) struct InSecret {
    dialect: Dialect,
    secret: Secret,
    credentials: Credentials,
    /// With the text that it was made from.
    latest: Mutex<Option<(String, Arc<Account>)>>,
}

/// An address and its [`Credentials`], validated together.
pub(crate) struct Account {
    host: String,
    port: u16,
    database: Option<String>,
    username: Secret,
    password: Option<Secret>,
    tls: Option<Tls>,
}

impl Destination {
    /// `field` is the key that gave `address`.
    pub fn fixed(field: &str, address: Address, credentials: Credentials) -> Result<Self, SettingErrors> {
        Ok(Self::Fixed(Account::new(field, address, credentials)?.into()))
    }

    pub fn in_secret(dialect: Dialect, secret: Secret, credentials: Credentials) -> Result<Self, SettingErrors> {
        Tls::new(credentials.tls.clone())?;
        Ok(Self::InSecret(Box::new(InSecret { dialect, secret, credentials, latest: Mutex::default() })))
    }

    pub fn identity(&self) -> String {
        match self {
            Self::Fixed(account) => {
                format!("{}:{}/{}", account.host, account.port, account.database.as_deref().unwrap_or_default())
            }
            Self::InSecret(origin) => format!("{:?}", origin.secret),
        }
    }

    /// Reads the secrets anew.
    pub fn login(&self) -> Result<Login, SourceError> {
        match self {
            Self::Fixed(account) => account.login(),
            Self::InSecret(origin) => origin.account()?.login(),
        }
    }
}

impl InSecret {
    fn account(&self) -> Result<Arc<Account>, SourceError> {
        let text = self.secret.reveal()?;
        let mut latest = self.latest.lock();
        if let Some((known, account)) = &*latest
            && *known == text
        {
            return Ok(account.clone());
        }
        let field = connection_string::FIELD;
        let address = connection_string::parse(self.dialect, &text);
        let account = address.and_then(|address| Account::new(field, address, self.credentials.clone()));
        let account = Arc::new(account.map_err(|SettingErrors(errors)| {
            let problems: Vec<String> =
                errors.iter().map(|error| format!("{}; {}", error.message, error.fix)).collect();
            SourceError::new(ErrorKind::Denied, format!("{field}: {}", problems.join("; ")))
        })?);
        *latest = Some((text, account.clone()));
        Ok(account)
    }
}

impl Account {
    fn new(field: &str, address: Address, credentials: Credentials) -> Result<Self, SettingErrors> {
        let mut errors = SettingErrors::default();
        let tls = errors.keep(encryption(field, credentials.tls, &address)).flatten();
        let password = errors.keep(one_of("password", credentials.password, field, address.password)).flatten();
        let username = errors.keep(one_of("username", credentials.username, field, address.username));
        if username == Some(None) {
            errors.push(field, "no user is named", "write USER@ before the host, or add username");
        }
        let Address { host, port, database, .. } = address;
        errors.or(username.flatten().map(|username| Self { host, port, database, username, password, tls }))
    }

    fn login(&self) -> Result<Login, SourceError> {
        Ok(Login {
            host: self.host.clone(),
            port: self.port,
            username: self.username.reveal()?,
            password: self.password.as_ref().map(Secret::reveal).transpose()?.unwrap_or_default(),
            database: self.database.clone(),
            tls: self.tls.as_ref().map(|tls| tls.towards(&self.host)).transpose()?,
        })
    }
}

fn one_of(
    key: &str,
    own: Option<Secret>,
    field: &str,
    in_field: Option<String>,
) -> Result<Option<Secret>, SettingErrors> {
    if own.is_some() && in_field.is_some() {
        return Err(SettingErrors::one(key, format!("{field} has a {key} too"), "keep one of the two"));
    }
    Ok(own.or(in_field.map(Secret::Inline)))
}

fn encryption(field: &str, settings: Option<TlsSettings>, address: &Address) -> Result<Option<Tls>, SettingErrors> {
    let settings = match (settings, address.tls) {
        (Some(_), SslMode::Off) => {
            let message = format!("tls is set, but {field} asks for a plain connection");
            return Err(SettingErrors::one("tls", message, format!("remove tls, or the sslmode of {field}")));
        }
        (Some(settings), _) => settings,
        (None, SslMode::Off) => return Ok(None),
        (None, _) if address.names_certificates => {
            return Err(SettingErrors::one(
                field,
                "the certificate files that it names are not read",
                "give them under tls",
            ));
        }
        (None, SslMode::Undecided) => {
            return Err(SettingErrors::one(
                field,
                "it does not say whether to use TLS",
                "set tls, or turn TLS off in the string",
            ));
        }
        (None, SslMode::Unset) => return Ok(None),
        (None, SslMode::On) => TlsSettings::default(),
        (None, SslMode::Unverified) => TlsSettings { insecure_skip_verify: true, ..TlsSettings::default() },
    };
    let tls = Tls::new(Some(settings))?;
    if tls.name_for(&address.host).is_none() {
        return Err(SettingErrors::one(field, "no certificate can bear this host's name", "set tls.serverName"));
    }
    Ok(Some(tls))
}
