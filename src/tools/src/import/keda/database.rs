//! What the `postgresql` and `mysql` triggers share.

use std::sync::LazyLock;

use regex::Regex;
use reqwest::Url;
use serde_json::{Value, json};

use super::objects::Origin;
use super::trigger::Trigger;
use super::unfit::Unfit;
use crate::import::address::Address;

static MENTIONS_TIME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)now|time|date|current_|today|age *\(|\d{4}-\d\d"));
static AGGREGATES: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\b(count|sum|min|max|avg) *\("));
static ADDS_ROWS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?is)\b(group|union|over)\b|select.*select"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Where a database is. It holds no credentials.
#[derive(Debug, Default, PartialEq)]
pub struct Database {
    /// `HOST` or `HOST:PORT`.
    pub server: String,
    pub name: String,
    /// The value of PostgreSQL's `sslmode` or of MySQL's `tls`.
    pub tls_mode: Option<String>,
    /// Whether its connection string had these.
    pub had_username: bool,
    pub had_password: bool,
}

impl Database {
    pub fn server(host: &str, port: &str) -> String {
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }

    /// A source's settings, with references to the credentials that were in the connection string.
    pub fn settings(&self, trigger: &mut Trigger<'_>, scheme: &str) -> Result<Value, Unfit> {
        let url = self.checked_url(trigger, scheme)?;
        let mut settings = json!({"url": url.as_str()});
        for (name, was_there) in [("username", self.had_username), ("password", self.had_password)] {
            if was_there {
                settings[name] = trigger.secret_to_move(name, &format!("{name} in the connection string"));
            }
        }
        Ok(settings)
    }

    fn checked_url(&self, trigger: &mut Trigger<'_>, scheme: &str) -> Result<Url, Unfit> {
        let not_a_server = "its host is not one name or IP address";
        if self.server.contains(['/', '@', '?', '#', ',']) {
            return Err(not_a_server.into());
        }
        let mut url = Address::parse(&format!("{scheme}://{}", self.server)).map_err(|_| not_a_server)?.url;
        trigger.check_host(url.host_str().unwrap_or_default());
        url.path_segments_mut().map_err(|()| not_a_server)?.push(&self.name);
        Ok(url)
    }
}

/// What a connection string that stays where it is says, if the input shows that.
pub fn inspect(
    trigger: &mut Trigger<'_>,
    origin: Origin<'_>,
    parse: fn(&str) -> Result<Database, Unfit>,
) -> Result<Option<Database>, Unfit> {
    match trigger.objects.reveal(origin).map(parse) {
        Some(Ok(database)) => {
            database.checked_url(trigger, "sql")?;
            return Ok(Some(database));
        }
        // The source knows more forms than we do, and refuses any that could give another number.
        Some(Err(Unfit(cause))) => {
            trigger.remarks.differs_in_number(format!("{cause}. The source may refuse it; try `tidegauge query`"));
        }
        None => {}
    }
    trigger.check_unknown_host("the database's host");
    Ok(None)
}

/// Adds the credentials of a trigger that has no connection string.
pub fn add_login(trigger: &mut Trigger<'_>, username: &str, settings: &mut Value) -> Result<(), Unfit> {
    settings["username"] = trigger.require_secret(&[username])?;
    if let Some(password) = trigger.secret(&["password"]) {
        settings["password"] = password;
    }
    Ok(())
}

/// The keys of the metric.
pub fn query(trigger: &mut Trigger<'_>) -> Result<Value, Unfit> {
    let query = trigger.literal("query")?;
    let in_utc = "the query runs read-only and in UTC, where KEDA uses the server's time zone";
    if MENTIONS_TIME.is_match(query) {
        trigger.remarks.differs_in_number(format!("{in_utc}; check its comparisons with the time"));
    } else {
        trigger.remarks.differs(in_utc);
    }
    if !AGGREGATES.is_match(query) || ADDS_ROWS.is_match(query) {
        trigger.remarks.differs_in_number("several rows are an error, where KEDA takes the first");
    }
    Ok(json!({"query": query}))
}
