//! Where the management API is: at `url`, or where `connectionString` says now.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use tidegauge_kit::client::{
    Address, Client, ClientSettings, Endpoint, LocalSecrets, Url, checked_timeout, http_settings,
};
use tidegauge_source::{ErrorKind, Host, Secret, SettingErrors, SourceError};

const FIELD: &str = "connectionString";

http_settings! {
    /// A RabbitMQ broker or cluster, read through its management API.
    pub struct Settings {
        /// The address of the management API, such as `http://rabbitmq:15672`, with its path prefix if it has one.
        url: Option<String>,
        /// In place of `url`, a secret: `http://USER:PASSWORD@HOST:15672/VHOST`. With `amqp://` or `amqps://`, the
        /// management API is taken to be on port 15672 or 15671 of that host.
        connection_string: Option<Secret>,
    }
}

pub(crate) struct Broker {
    place: Place,
    client: ClientSettings,
    host: Host,
    pub timeout: Duration,
    /// With the text that it was made from.
    latest: Mutex<Option<(String, Arc<Api>)>>,
}

enum Place {
    Url(String),
    ConnectionString(Secret),
}

pub(crate) struct Api {
    pub endpoint: Endpoint,
    /// For a metric that names none.
    pub vhost: String,
}

impl Broker {
    pub fn new(settings: Settings) -> Result<Self, SettingErrors> {
        let client = settings.client();
        let place = match (settings.url, settings.connection_string) {
            (Some(url), None) => Place::Url(url),
            (None, Some(secret)) => Place::ConnectionString(secret),
            (Some(_), Some(_)) => {
                return Err(SettingErrors::one(FIELD, "url and connectionString are both set", "keep one of them"));
            }
            (None, None) => return Err(SettingErrors::one("", "no broker is named", "add url or connectionString")),
        };
        let timeout = checked_timeout(client.timeout).unwrap_or_default();
        let broker = Self { place, client, host: Host::default(), timeout, latest: Mutex::default() };
        broker.check()?;
        Ok(broker)
    }

    pub fn attach(&mut self, host: &Host) -> Result<(), SettingErrors> {
        self.host = host.clone();
        self.check()
    }

    /// It reads no secret.
    fn check(&self) -> Result<(), SettingErrors> {
        if let Some(text) = self.written() {
            return self.api_at(text).map(drop);
        }
        let mut secrets = LocalSecrets::default();
        if let Place::ConnectionString(secret) = &self.place {
            secrets.note(FIELD, Some(secret));
        }
        secrets.check(&self.host)?;
        Client::for_many_hosts(&self.client, true).map(drop)
    }

    /// The URL or the connection string, if it is in the config itself.
    fn written(&self) -> Option<&str> {
        match &self.place {
            Place::Url(text) | Place::ConnectionString(Secret::Inline(text)) => Some(text),
            Place::ConnectionString(_) => None,
        }
    }

    /// The virtual host of a metric that names none, if that is known before any secret is read.
    pub fn usual_vhost(&self) -> Option<&'static str> {
        match self.place {
            Place::Url(_) => Some("/"),
            Place::ConnectionString(_) => None,
        }
    }

    pub fn identity(&self) -> String {
        let api = self.written().and_then(|text| self.api_at(text).ok());
        match (api, &self.place) {
            (Some(api), _) if api.vhost == "/" => api.endpoint.identity(&[]),
            (Some(api), _) => api.endpoint.identity(&[("vhost".into(), api.vhost)]),
            (None, Place::ConnectionString(origin)) => format!("{origin:?}"),
            (None, Place::Url(_)) => String::new(),
        }
    }

    /// Reads the connection string anew. Connections stay open for as long as it stays the same.
    pub fn api(&self) -> Result<Arc<Api>, SourceError> {
        let text = match &self.place {
            Place::Url(url) => url.clone(),
            Place::ConnectionString(secret) => secret.reveal()?,
        };
        let mut latest = self.latest.lock();
        if let Some((known, api)) = &*latest
            && *known == text
        {
            return Ok(api.clone());
        }
        let api = Arc::new(self.api_at(&text).map_err(|SettingErrors(errors)| {
            let problems: Vec<String> =
                errors.iter().map(|error| format!("{}; {}", error.message, error.fix)).collect();
            SourceError::new(ErrorKind::Denied, format!("{FIELD}: {}", problems.join("; ")))
        })?);
        *latest = Some((text, api.clone()));
        Ok(api)
    }

    fn api_at(&self, text: &str) -> Result<Api, SettingErrors> {
        let (address, vhost) = match self.place {
            Place::Url(_) => (parse_url(text), "/".to_owned()),
            Place::ConnectionString(_) => {
                let (mut url, vhost) = parse_connection_string(text)?;
                // As in KEDA. Neither step can fail for a URL with a host.
                if self.client.basic_auth.is_some() {
                    let _ = url.set_username("");
                    let _ = url.set_password(None);
                }
                (Address::parse(FIELD, url.as_str()), vhost)
            }
        };
        let mut endpoint = Endpoint::at(address, &self.client)?;
        endpoint.attach(&self.host)?;
        Ok(Api { endpoint, vhost })
    }
}

fn parse_url(url: &str) -> Result<Address, SettingErrors> {
    if url.starts_with("amqp://") || url.starts_with("amqps://") {
        let message = "tidegauge does not speak AMQP, which hides unacknowledged messages";
        let fix = "write the address of the management API, such as http://HOST:15672";
        return Err(SettingErrors::one("url", message, fix));
    }
    Ok(Address::parse("url", url)?.without_suffix(&["/api"]))
}

/// The URL of the management API, and the virtual host. No error quotes `text`.
fn parse_connection_string(text: &str) -> Result<(Url, String), SettingErrors> {
    let refuse = |message| SettingErrors::one(FIELD, message, "write http://USER:PASSWORD@HOST:15672/VHOST");
    let (scheme, rest) = text.trim().split_once("://").unwrap_or_default();
    let (scheme, management_port) = match scheme.to_lowercase().as_str() {
        "http" => ("http", None),
        "https" => ("https", None),
        "amqp" => ("http", Some(15672)),
        "amqps" => ("https", Some(15671)),
        _ => return Err(refuse("it starts with none of http://, https://, amqp:// and amqps://")),
    };
    let text = format!("{scheme}://{rest}");
    // It refuses a URL in which a stray character has moved the password into the path.
    Address::parse(FIELD, &text)?;
    let mut url = Url::parse(&text).map_err(|_| refuse("it is not a URL"))?;

    let path = url.path().to_owned();
    let (prefix, vhost) = match management_port {
        Some(port) => {
            let _ = url.set_port(Some(port));
            // These tune an AMQP client.
            url.set_query(None);
            path.split_once('/').unwrap_or_default()
        }
        None => path.rsplit_once('/').unwrap_or_default(),
    };
    url.set_path(prefix);
    match &*percent_decode_str(vhost).decode_utf8().map_err(|_| refuse("its virtual host is not UTF-8"))? {
        "" => Ok((url, "/".to_owned())),
        vhost => Ok((url, vhost.to_owned())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_api_and_the_virtual_host() {
        let cases = [
            ("http://u:p@mq:15672", "http://u:p@mq:15672/", "/"),
            ("http://u:p@mq:15672//", "http://u:p@mq:15672/", "/"),
            ("https://u:p%40@mq/rabbit/a%2Fb\n", "https://u:p%40@mq/rabbit", "a/b"),
            ("amqp://u:p@mq:5672/shop?heartbeat=30", "http://u:p@mq:15672/", "shop"),
            ("amqp://u:p@mq//", "http://u:p@mq:15672/", "/"),
            ("AMQPS://u:p@[::1]/a/b", "https://u:p@[::1]:15671/", "a/b"),
        ];
        for (text, api, vhost) in cases {
            assert_eq!(parse_connection_string(text), Ok((api.parse().unwrap(), vhost.to_owned())), "{text}");
        }
    }

    #[test]
    fn a_broken_string_is_refused_and_not_quoted() {
        for text in ["u:hunter2@mq", "amqp://u:12/hunter2@mq/", "http://u:hunter2#@mq", "http://u:hunter2@mq/%ff"] {
            let errors = parse_connection_string(text).unwrap_err();
            assert!(!format!("{errors:?}").contains("hunter2"), "{errors:?}");
        }
    }
}
