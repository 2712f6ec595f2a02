//! What the `postgresql` and `mysql` triggers share.

use serde_json::{Value, json};

use super::trigger::Trigger;
use super::unfit::Unfit;
use crate::import::address::Address;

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
        let not_a_server = "its host is not one name or IP address";
        if self.server.contains(['/', '@', '?', '#', ',']) {
            return Err(not_a_server.into());
        }
        let mut url = Address::parse(&format!("{scheme}://{}", self.server)).map_err(|_| not_a_server)?.url;
        trigger.check_host(url.host_str().unwrap_or_default());
        url.path_segments_mut().map_err(|()| not_a_server)?.push(&self.name);
        let mut settings = json!({"url": url.as_str()});
        for (name, was_there) in [("username", self.had_username), ("password", self.had_password)] {
            if was_there {
                settings[name] = trigger.secret_to_move(name, &format!("{name} in the connection string"));
            }
        }
        Ok(settings)
    }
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
    trigger.remarks.differs(
        "the query runs read-only and in UTC, where KEDA uses the server's time zone; check any comparison with the \
         time. Several rows are an error, where KEDA takes the first",
    );
    Ok(json!({"query": trigger.literal("query")?}))
}
