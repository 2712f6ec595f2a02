//! The keys under `sources.NAME.kafka`.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_kit::client::{LocalSecrets, OAuth2Settings, checked_timeout, refuse_lookalikes};
use tidegauge_kit::one_or_many::OneOrMany;
use tidegauge_kit::tls::{Tls, TlsSettings};
use tidegauge_source::{Host, Period, Secret, SettingErrors};

use crate::client::{Address, Client, Mechanism, Sasl, Token};

const BROKER_FORM: &str = "write HOST:PORT, such as kafka.shop:9092; TLS and logins go in tls and sasl";

/// A Kafka cluster.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "KafkaSettings")]
pub struct Settings {
    /// One or more brokers as `HOST:PORT`. They name the rest of the cluster.
    brokers: OneOrMany,
    /// How to log in.
    sasl: Option<SaslSettings>,
    /// Turns TLS on. `{}` trusts the system's certificates.
    tls: Option<TlsSettings>,
    /// The time that one reading may take. Default: 3s.
    timeout: Option<Period>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "KafkaSasl")]
struct SaslSettings {
    /// One that the brokers' listener has enabled.
    mechanism: Mechanism,
    /// For PLAIN and SCRAM.
    username: Option<Secret>,
    /// For PLAIN and SCRAM.
    password: Option<Secret>,
    /// For OAUTHBEARER: the access token. A file is read again for each reading.
    token: Option<Secret>,
    /// For OAUTHBEARER, in place of `token`: the client credentials with which to fetch tokens.
    oauth2: Option<OAuth2Settings>,
    /// For OAUTHBEARER: SASL extensions, such as Confluent Cloud's `logicalCluster`.
    extensions: Option<BTreeMap<String, String>>,
}

impl Settings {
    pub fn local_secrets(&self) -> LocalSecrets {
        let mut secrets = LocalSecrets::default();
        if let Some(sasl) = &self.sasl {
            secrets.note("sasl.username", sasl.username.as_ref());
            secrets.note("sasl.password", sasl.password.as_ref());
            secrets.note("sasl.token", sasl.token.as_ref());
        }
        secrets.note_tls(self.tls.as_ref());
        secrets
    }

    pub fn into_client(self) -> Result<Client, SettingErrors> {
        let mut errors = SettingErrors::default();
        let bootstrap = errors.keep(addresses(self.brokers)).unwrap_or_default();
        let timeout = errors.keep(checked_timeout(self.timeout));
        let sasl = self.sasl.and_then(|sasl| errors.keep(sasl.validate(timeout.unwrap_or_default())));
        let tls = self.tls.and_then(|tls| errors.keep(Tls::new(Some(tls))));
        errors.or(timeout.map(|timeout| Client::new(bootstrap, tls, sasl, timeout)))
    }
}

/// No error quotes the text, which may be a URL with a password in it.
fn addresses(brokers: OneOrMany) -> Result<Vec<Address>, SettingErrors> {
    let entries = brokers.with_fields("brokers");
    if entries.is_empty() {
        return Err(SettingErrors::one("brokers", "the list is empty", BROKER_FORM));
    }
    let mut errors = SettingErrors::default();
    let mut addresses = Vec::new();
    for (field, text) in entries {
        if errors.keep(refuse_lookalikes(&field, &text)).is_none() {
            continue;
        }
        // Kafka's own `bootstrap.servers` is one string with commas.
        match text.split(',').map(Address::parse).collect::<Option<Vec<_>>>() {
            Some(parsed) => addresses.extend(parsed),
            None => errors.push(field, "this is not the address of a broker", BROKER_FORM),
        }
    }
    errors.or(Some(addresses))
}

impl SaslSettings {
    fn validate(self, timeout: Duration) -> Result<Sasl, SettingErrors> {
        match self.mechanism {
            Mechanism::OauthBearer => self.with_token(timeout),
            Mechanism::Plain | Mechanism::ScramSha256 | Mechanism::ScramSha512 => self.with_password(),
        }
    }

    fn with_password(self) -> Result<Sasl, SettingErrors> {
        let mut errors = self.refuse(&[
            ("token", self.token.is_some()),
            ("oauth2", self.oauth2.is_some()),
            ("extensions", self.extensions.is_some()),
        ]);
        let (Some(username), Some(password)) = (self.username, self.password) else {
            let message = format!("{} needs a user name and a password", self.mechanism.name());
            errors.push("sasl", message, "set sasl.username and sasl.password");
            return Err(errors);
        };
        errors.or(Some(Sasl::Password { mechanism: self.mechanism, username, password }))
    }

    fn with_token(self, timeout: Duration) -> Result<Sasl, SettingErrors> {
        let mut errors = self.refuse(&[("username", self.username.is_some()), ("password", self.password.is_some())]);
        let extensions = self.extensions.unwrap_or_default();
        for (name, value) in &extensions {
            let is_name = !name.is_empty() && name != "auth" && name.chars().all(|letter| letter.is_ascii_alphabetic());
            let is_value = !value.is_empty() && value.chars().all(|letter| matches!(letter, ' '..='~'));
            if !is_name || !is_value {
                let fix = "use a name of letters other than auth, and a value of printable ASCII";
                errors.push(format!("sasl.extensions.{name}"), "this is not a SASL extension", fix);
            }
        }
        let token = errors.keep(match (self.token, self.oauth2) {
            (Some(secret), None) => Ok(Token::Given(secret)),
            (None, Some(settings)) => Token::fetched(settings, &Host::default(), timeout),
            _ => {
                Err(SettingErrors::one("sasl", "OAUTHBEARER needs one way to a token", "set sasl.token or sasl.oauth2"))
            }
        });
        errors.or(token.map(|token| Sasl::Token { token, extensions }))
    }

    /// An error for each of the keys that is set.
    fn refuse(&self, keys: &[(&str, bool)]) -> SettingErrors {
        let mut errors = SettingErrors::default();
        for &(key, is_set) in keys {
            if is_set {
                errors.push(format!("sasl.{key}"), format!("{} takes no {key}", self.mechanism.name()), "remove it");
            }
        }
        errors
    }
}
