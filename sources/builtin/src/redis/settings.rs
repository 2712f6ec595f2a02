//! The keys under `sources.NAME.redis`.

use std::sync::Arc;

use percent_encoding::percent_decode_str;
use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_source::{Host, Period, Secret, SettingErrors};
use url::Url;

use super::client::{Address, Client, ConnectOptions, Discovery, Sentinels};
use tidegauge_kit::client::{LocalSecrets, checked_timeout, refuse_lookalikes};
use tidegauge_kit::one_or_many::OneOrMany;
use tidegauge_kit::tls::{Tls, TlsSettings};

const REDIS_PORT: u16 = 6379;
const SENTINEL_PORT: u16 = 26379;
const URL_FORM: &str = "write redis://HOST:PORT/DATABASE, or rediss:// for TLS";

/// A Redis or Valkey server, a master behind Sentinel, or a Cluster.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "RedisSettings")]
pub struct Settings {
    /// `redis://HOST:PORT/DATABASE`, or `rediss://` for TLS. With `sentinel` or `cluster`, a list of the Sentinels
    /// or of some nodes.
    url: OneOrMany,
    /// The ACL user. `+@read` is enough on database 0.
    username: Option<Secret>,
    /// The password of the servers that hold the data.
    password: Option<Secret>,
    /// The database number, if the URL has none. Default: 0.
    database: Option<u32>,
    /// Read from the master that the Sentinels in `url` name.
    sentinel: Option<SentinelSettings>,
    /// The servers in `url` are nodes of one Cluster.
    #[serde(default)]
    cluster: bool,
    /// The time that one reading may take. Default: 3s.
    timeout: Option<Period>,
    /// Certificates for `rediss://`.
    tls: Option<TlsSettings>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "RedisSentinel")]
struct SentinelSettings {
    /// The name under which the Sentinels watch the master, such as `mymaster`.
    master: String,
    /// The ACL user of the Sentinels themselves.
    username: Option<Secret>,
    /// The password of the Sentinels themselves.
    password: Option<Secret>,
}

/// What the URLs of a list must agree on.
#[derive(Default)]
struct Shared {
    is_encrypted: Option<bool>,
    username: Option<Secret>,
    password: Option<Secret>,
    database: Option<u32>,
}

impl Settings {
    pub fn local_secrets(&self) -> LocalSecrets {
        let mut secrets = LocalSecrets::default();
        secrets.note("username", self.username.as_ref());
        secrets.note("password", self.password.as_ref());
        if let Some(sentinel) = &self.sentinel {
            secrets.note("sentinel.username", sentinel.username.as_ref());
            secrets.note("sentinel.password", sentinel.password.as_ref());
        }
        secrets.note_tls(self.tls.as_ref());
        secrets
    }

    pub fn into_client(self) -> Result<Client, SettingErrors> {
        let mut errors = SettingErrors::default();
        let mut shared =
            Shared { is_encrypted: None, username: self.username, password: self.password, database: self.database };
        let urls = self.url.with_fields("url");
        match (urls.len(), self.sentinel.is_some(), self.cluster) {
            (0, ..) => errors.push("url", "the list is empty", URL_FORM),
            (_, true, true) => errors.push("cluster", "a Cluster has no Sentinels", "remove cluster or sentinel"),
            (2.., false, false) => errors.push(
                "url",
                "several URLs must be Sentinels or nodes of a Cluster",
                "add sentinel: {master: NAME} or cluster: true",
            ),
            _ => {}
        }
        let default_port = if self.sentinel.is_some() { SENTINEL_PORT } else { REDIS_PORT };
        let mut addresses: Vec<Address> = urls
            .iter()
            .filter_map(|(field, url)| errors.keep(parse_url(field, url, default_port, &mut shared)))
            .collect();
        addresses.sort();
        addresses.dedup();

        let database = shared.database.unwrap_or(0);
        if self.tls.is_some() && shared.is_encrypted == Some(false) {
            errors.push("tls", "tls is set, but the URL asks for a plain connection", "start the URL with rediss://");
        }
        let timeout = errors.keep(checked_timeout(self.timeout));
        let tls = errors.keep(Tls::new(self.tls));
        let tls = if shared.is_encrypted == Some(true) { tls.map(Arc::new) } else { None };

        let discovery = match self.sentinel {
            Some(SentinelSettings { master, username, password }) => {
                errors.keep(refuse_lookalikes("sentinel.master", &master));
                if master.is_empty() {
                    errors.push("sentinel.master", "the name is empty", "use the name from `sentinel monitor`");
                }
                let options =
                    ConnectOptions { host: Host::default(), tls: tls.clone(), username, password, database: 0 };
                Discovery::Sentinels(Box::new(Sentinels::new(addresses, master, options)))
            }
            None => Discovery::SeedNodes(addresses.into()),
        };
        let options = ConnectOptions {
            host: Host::default(),
            tls,
            username: shared.username,
            password: shared.password,
            database,
        };
        errors.or(timeout.map(|timeout| Client::new(discovery, options, timeout)))
    }
}

/// No error quotes the URL, nor a part of it: a password with a stray `/` or `#` ends up anywhere.
fn parse_url(field: &str, text: &str, default_port: u16, shared: &mut Shared) -> Result<Address, SettingErrors> {
    refuse_lookalikes(field, text)?;
    let invalid = |problem: &str| {
        let escaping = if text.contains('@') { "; percent-encode the password, or move it to password" } else { "" };
        SettingErrors::one(field, format!("not a Redis URL: {problem}"), format!("{URL_FORM}{escaping}"))
    };
    let is_encrypted = match text.trim().split_once("://").map(|(scheme, _)| scheme.to_lowercase()).as_deref() {
        Some("redis" | "valkey") => false,
        Some("rediss" | "valkeys") => true,
        _ => return Err(invalid("it does not start with redis:// or rediss://")),
    };
    let url = Url::parse(text).map_err(|error| invalid(&error.to_string()))?;
    let host = url.host_str().filter(|host| !host.is_empty()).ok_or_else(|| invalid("it has no host"))?;
    if host.contains(['%', ',', ';']) {
        return Err(invalid("its host is not one name or address"));
    }
    if url.query().is_some() || url.fragment().is_some() {
        return Err(invalid("it has a ? or # part"));
    }
    let database = match url.path().trim_matches('/') {
        "" => None,
        path => Some(path.parse().map_err(|_| invalid("its path is not a database number"))?),
    };
    let credential = |encoded: &str| match percent_decode_str(encoded).decode_utf8() {
        Ok(text) => Ok((!text.is_empty()).then(|| Secret::Inline(text.into()))),
        Err(_) => Err(invalid("its credentials are not UTF-8")),
    };

    let mut errors = SettingErrors::default();
    errors.keep(agree(field, "scheme", &mut shared.is_encrypted, Some(is_encrypted)));
    errors.keep(agree(field, "username", &mut shared.username, credential(url.username())?));
    errors.keep(agree(field, "password", &mut shared.password, credential(url.password().unwrap_or_default())?));
    errors.keep(agree(field, "database", &mut shared.database, database));
    errors.or(Some(Address { host: host.trim_matches(['[', ']']).into(), port: url.port().unwrap_or(default_port) }))
}

fn agree<T: PartialEq>(field: &str, what: &str, known: &mut Option<T>, found: Option<T>) -> Result<(), SettingErrors> {
    match (&known, found) {
        (Some(known), Some(found)) if *known != found => {
            let message = format!("the URL's {what} differs from one given elsewhere in this source");
            return Err(SettingErrors::one(field, message, format!("keep one {what}")));
        }
        (None, found) => *known = found,
        _ => {}
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn an_encoded_password_arrives_whole(password in "\\PC{1,12}") {
            let url = format!("redis://:{}@[::1]/2/", utf8_percent_encode(&password, NON_ALPHANUMERIC));
            let mut shared = Shared::default();
            prop_assert_eq!(parse_url("url", &url, 6379, &mut shared).unwrap().to_string(), "[::1]:6379");
            prop_assert_eq!((shared.password, shared.database), (Some(Secret::Inline(password)), Some(2)));
        }

        #[test]
        fn a_raw_password_is_never_shown(password in "[/#?@:%1]{0,3}hunter[/#?@:%1]{0,3}") {
            let outcome = parse_url("url", &format!("redis://user:{password}@host"), 6379, &mut Shared::default());
            let shown = format!("{outcome:?}");
            prop_assert!(!shown.contains("hunter"), "{}", shown);
        }
    }
}
