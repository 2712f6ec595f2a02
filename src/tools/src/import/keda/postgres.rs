//! The `postgresql` trigger. No error quotes a part of a connection string, where a stray password may be anywhere.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::{Value, json};

use super::database::{self, Database};
use super::objects::Origin;
use super::target::Reading;
use super::trigger::Trigger;
use super::unfit::Unfit;
use crate::import::address::Address;

/// They do not change what a query gives.
const IDLE_PARAMETERS: [&str; 3] = ["application_name", "connect_timeout", "default_query_exec_mode"];

static KEYWORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(\w+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|([^\s'\\]+))(?:\s+|$)").expect("the pattern is valid")
});

pub fn read(trigger: &mut Trigger<'_>) -> Result<Reading, Unfit> {
    if trigger.take_pod_identity("azure-workload").is_some() {
        return Err("it logs in with an Azure token, and the postgres source with a password or a certificate".into());
    }
    trigger.prefer_authentication(&["connection", "host", "port", "userName", "dbName", "sslmode", "password"]);
    let settings = match trigger.origin(&["connection"]) {
        None => from_parts(trigger)?,
        Some(Origin::Inline(connection)) => settings(trigger, &parse(connection)?)?,
        Some(origin) => referred_to(trigger, origin)?,
    };
    let keys = database::query(trigger)?;
    Ok(Reading::new("postgres", settings, keys, trigger.number("targetQueryValue")?))
}

/// For a connection string that stays where it is.
fn referred_to(trigger: &mut Trigger<'_>, origin: Origin<'_>) -> Result<Value, Unfit> {
    let mut settings = json!({"connectionString": trigger.reference("connection", origin)});
    let Some(database) = database::inspect(trigger, origin, parse)? else {
        trigger.remarks.differs(
            "if its connection has no sslmode, KEDA tries TLS and this source does not; set tls to have it. With TLS \
             the certificate is always checked; for a private CA, set tls.ca",
        );
        return Ok(settings);
    };
    if uses_tls(trigger, database.tls_mode.as_deref())? {
        settings["tls"] = json!({});
    }
    Ok(settings)
}

fn from_parts(trigger: &mut Trigger<'_>) -> Result<Value, Unfit> {
    let database = Database {
        server: Database::server(trigger.require("host")?, trigger.require("port")?),
        name: trigger.require("dbName")?.into(),
        tls_mode: Some(trigger.require("sslmode")?.into()),
        ..Database::default()
    };
    let mut settings = settings(trigger, &database)?;
    database::add_login(trigger, "userName", &mut settings)?;
    Ok(settings)
}

fn settings(trigger: &mut Trigger<'_>, database: &Database) -> Result<Value, Unfit> {
    let mut settings = database.settings(trigger, "postgres")?;
    if uses_tls(trigger, database.tls_mode.as_deref())? {
        settings["tls"] = json!({});
    }
    Ok(settings)
}

fn uses_tls(trigger: &mut Trigger<'_>, mode: Option<&str>) -> Result<bool, Unfit> {
    match mode.unwrap_or("prefer") {
        "disable" => return Ok(false),
        "verify-full" => {}
        "require" | "verify-ca" => trigger.remarks.differs(
            "the server's certificate and its name are checked, as with sslmode verify-full; for a private CA, set tls.ca",
        ),
        "prefer" | "allow" => trigger.remarks.differs(
            "KEDA connects with or without TLS, and this source only with it; remove its tls if the server has none, \
             or set tls.ca for a private CA",
        ),
        _ => return Err("its sslmode is none that PostgreSQL knows".into()),
    }
    Ok(true)
}

fn parse(connection: &str) -> Result<Database, Unfit> {
    let is_url = connection.starts_with("postgres://") || connection.starts_with("postgresql://");
    let database = if is_url { parse_url(connection)? } else { parse_keywords(connection)? };
    if database.name.is_empty() {
        return Err("its connection names no database".into());
    }
    Ok(database)
}

fn parse_url(text: &str) -> Result<Database, Unfit> {
    let address = Address::parse(text).map_err(|problem| format!("its connection {problem}"))?;
    let name = percent_decode_str(address.url.path().trim_start_matches('/')).decode_utf8();
    let mut database = Database {
        server: address.url.authority().into(),
        name: name.map_err(|_| "its database's name is not UTF-8")?.into(),
        tls_mode: None,
        had_username: address.had_username,
        had_password: address.had_password,
    };
    for (name, value) in address.url.query_pairs() {
        add_parameter(&mut database, &name, &value)?;
    }
    Ok(database)
}

/// Reads `host=db user=me password='a b'`.
fn parse_keywords(text: &str) -> Result<Database, Unfit> {
    let mut database = Database::default();
    let mut host = None;
    let mut port = "5432";
    let mut rest = text.trim();
    while !rest.is_empty() {
        let pair = KEYWORD.captures(rest).ok_or("its connection is neither a URL nor a list of KEY=VALUE")?;
        let value = pair.get(2).or(pair.get(3)).map_or("", |value| value.as_str());
        match &pair[1] {
            "user" => database.had_username = true,
            "password" => database.had_password = !value.is_empty(),
            // In `dbname= password=x`, the second pair is the first one's value.
            _ if value.contains(['\\', '=']) => return Err("its connection has a value with \\ or = in it".into()),
            "host" => host = Some(value),
            "port" => port = value,
            "dbname" => database.name = value.into(),
            name => add_parameter(&mut database, name, value)?,
        }
        rest = &rest[pair[0].len()..];
    }
    database.server = Database::server(host.ok_or("its connection names no host")?, port);
    Ok(database)
}

fn add_parameter(database: &mut Database, name: &str, value: &str) -> Result<(), Unfit> {
    if name == "sslmode" {
        database.tls_mode = Some(value.into());
    } else if !IDLE_PARAMETERS.contains(&name) {
        return Err("its connection has a parameter other than sslmode, which may change what the query reads".into());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_quoted_password_changes_nothing_else(password in r"([ '\\=a]|host=x){1,6}") {
            let password = password.replace('\\', r"\\").replace('\'', r"\'");
            let parsed = parse(&format!("host=db password='{password}' dbname = jobs")).ok();
            let expected = Database { server: "db:5432".into(), name: "jobs".into(), had_password: true, ..Database::default() };
            prop_assert_eq!(parsed, Some(expected));
        }

        #[test]
        fn a_raw_password_is_never_shown(password in r"[ '\\=/?#@:]{0,3}hunter2[ '\\=/?#@:]{0,3}") {
            let forms = [
                format!("host=db dbname=jobs password={password}"),
                format!("host=db dbname= password={password}"),
                format!("postgres://me:{password}@db/jobs"),
            ];
            for form in forms {
                let shown = format!("{:?}", parse(&form).map_err(|Unfit(cause)| cause));
                prop_assert!(!shown.contains("hunter2"), "{shown}");
            }
        }
    }
}
