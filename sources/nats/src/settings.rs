//! The keys under `sources.NAME.nats`.

use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_kit::client::{LocalSecrets, checked_timeout, refuse_lookalikes};
use tidegauge_kit::one_or_many::OneOrMany;
use tidegauge_kit::tls::{Tls, TlsSettings};
use tidegauge_source::{Period, Secret, SettingErrors};
use url::Url;

use crate::client::{Access, Client, Credentials, Server, TlsMode};
use crate::jetstream::JetStream;
use crate::query::{NAME_RULE, is_name};

const DEFAULT_PORT: u16 = 4222;
const URL_FORM: &str = "write nats://HOST:PORT, or tls:// for TLS";

/// A NATS server with JetStream, or a cluster of them.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "NatsSettings")]
pub struct Settings {
    /// `nats://HOST:PORT`, or `tls://` for TLS. For a cluster, one URL or a list.
    url: OneOrMany,
    /// The user, with `password`.
    username: Option<Secret>,
    /// The password of `username`.
    password: Option<Secret>,
    /// The server's authorization token.
    token: Option<Secret>,
    /// A credentials file, which holds a user's JWT and seed: `{file: PATH}`.
    credentials: Option<Secret>,
    /// A user's NKey seed, which starts with SU.
    nkey: Option<Secret>,
    /// Certificates. With this key, TLS is required.
    tls: Option<TlsSettings>,
    /// Begin with the TLS handshake, for a server that has `handshake_first`.
    #[serde(default)]
    tls_first: bool,
    /// The JetStream domain, where it is not the server's own.
    domain: Option<String>,
    /// The time that one reading may take. Default: 3s.
    timeout: Option<Period>,
}

impl Settings {
    pub fn local_secrets(&self) -> LocalSecrets {
        let mut secrets = LocalSecrets::default();
        secrets.note("username", self.username.as_ref());
        secrets.note("password", self.password.as_ref());
        secrets.note("token", self.token.as_ref());
        secrets.note("credentials", self.credentials.as_ref());
        secrets.note("nkey", self.nkey.as_ref());
        secrets.note_tls(self.tls.as_ref());
        secrets
    }

    pub fn validate(self) -> Result<JetStream, SettingErrors> {
        let mut errors = SettingErrors::default();
        let credentials = errors.keep(self.credentials()).flatten();
        let api = errors.keep(api(self.domain.as_deref()));
        let timeout = errors.keep(checked_timeout(self.timeout));

        let entries = self.url.with_fields("url");
        if entries.is_empty() {
            errors.push("url", "the list is empty", URL_FORM);
        }
        let mut urls = Vec::new();
        for (field, text) in &entries {
            // The NATS clients take several URLs in one string.
            let parsed: Result<Vec<Url>, _> = text.split(',').map(|text| parse_url(field, text)).collect();
            urls.extend(errors.keep(parsed).unwrap_or_default());
        }
        let tls_mode = if self.tls_first {
            TlsMode::First
        } else if self.tls.is_some() || urls.iter().any(|url| url.scheme() == "tls") {
            TlsMode::Required
        } else {
            TlsMode::IfServerRequires
        };
        let tls = errors.keep(Tls::new(self.tls));

        let (Some(api), Some(timeout), Some(tls)) = (api, timeout, tls) else { return Err(errors) };
        let client = Client::new(urls.iter().map(server).collect(), Access { tls, tls_mode, credentials }, timeout);
        errors.or(Some(JetStream { client, api }))
    }

    fn credentials(&self) -> Result<Option<Credentials>, SettingErrors> {
        let mut ways = Vec::new();
        match (self.username.clone(), self.password.clone()) {
            (Some(username), Some(password)) => ways.push(("password", Credentials::Password { username, password })),
            (Some(_), None) => return Err(SettingErrors::one("username", "a user needs a password", "add password")),
            (None, Some(_)) => return Err(SettingErrors::one("password", "a password needs a user", "add username")),
            (None, None) => {}
        }
        if matches!(&self.credentials, Some(Secret::Inline(text)) if !text.contains("BEGIN NATS USER JWT")) {
            let message = "this is not the text of a credentials file";
            return Err(SettingErrors::one("credentials", message, "to name a file, write {file: PATH}"));
        }
        ways.extend(self.token.clone().map(|token| ("token", Credentials::Token(token))));
        ways.extend(self.credentials.clone().map(|file| ("credentials", Credentials::File(file))));
        ways.extend(self.nkey.clone().map(|seed| ("nkey", Credentials::Nkey(seed))));
        if let [(first, _), (second, _), ..] = ways[..] {
            return Err(SettingErrors::one(second, format!("{first} and {second} are two ways to log in"), "keep one"));
        }
        Ok(ways.pop().map(|(_, credentials)| credentials))
    }
}

fn api(domain: Option<&str>) -> Result<String, SettingErrors> {
    let Some(domain) = domain else { return Ok("$JS.API".into()) };
    refuse_lookalikes("domain", domain)?;
    if !is_name(domain) {
        return Err(SettingErrors::one("domain", NAME_RULE, "write the domain of the server's jetstream block"));
    }
    Ok(format!("$JS.{domain}.API"))
}

/// No error quotes the URL, which may have a password in it.
fn parse_url(field: &str, text: &str) -> Result<Url, SettingErrors> {
    refuse_lookalikes(field, text)?;
    if text.contains('@') {
        return Err(SettingErrors::one(
            field,
            "the URL holds credentials",
            "move them to username and password, or token",
        ));
    }
    let invalid = |problem: &str| SettingErrors::one(field, format!("not a NATS URL: {problem}"), URL_FORM);
    let url = Url::parse(text).map_err(|error| invalid(&error.to_string()))?;
    if !matches!(url.scheme(), "nats" | "tls") {
        return Err(invalid("it does not start with nats:// or tls://"));
    }
    if url.host_str().is_none_or(|host| host.contains(['%', ';'])) {
        return Err(invalid("its host is not one name or address"));
    }
    if !matches!(url.path(), "" | "/") || url.query().is_some() || url.fragment().is_some() {
        return Err(invalid("something follows its port"));
    }
    Ok(url)
}

fn server(url: &Url) -> Server {
    Server { host: url.host_str().unwrap_or_default().to_lowercase(), port: url.port().unwrap_or(DEFAULT_PORT) }
}
