//! The `mysql` trigger. No error quotes a part of a connection string, where a stray password may be anywhere.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::{Value, json};

use super::database::{self, Database};
use super::objects::Origin;
use super::target::Reading;
use super::trigger::Trigger;
use super::unfit::Unfit;

/// They do not change what a query gives. Go's driver sends any that it does not know as a session variable.
const IDLE_PARAMETERS: [&str; 7] =
    ["allowNativePasswords", "interpolateParams", "loc", "parseTime", "readTimeout", "timeout", "writeTimeout"];

static CONNECTION: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^(?:(?<user>[^:]*)(?::(?<password>.*))?@)?tcp\((?<server>[^()@/]+)\)/(?<name>[^/?@]*)(?:\?(?<parameters>[^/@]*))?$";
    Regex::new(pattern).expect("the pattern is valid")
});

pub fn read(trigger: &mut Trigger<'_>) -> Result<Reading, Unfit> {
    trigger.prefer_authentication(&["connectionString", "password"]);
    trigger.postpone_environment(&["username"]);
    let settings = match trigger.origin(&["connectionString"]) {
        None => from_parts(trigger)?,
        Some(Origin::Inline(connection)) => settings(trigger, &parse(connection)?)?,
        Some(origin) => referred_to(trigger, origin)?,
    };
    let keys = database::query(trigger)?;
    Ok(Reading::new("mysql", settings, keys, trigger.number("queryValue")?))
}

/// For a connection string that stays where it is.
fn referred_to(trigger: &mut Trigger<'_>, origin: Origin<'_>) -> Result<Value, Unfit> {
    let mut settings = json!({"connectionString": trigger.reference("connection", origin)});
    if let Some(database) = database::inspect(trigger, origin, parse)? {
        add_tls(trigger, &database, &mut settings)?;
    }
    Ok(settings)
}

fn from_parts(trigger: &mut Trigger<'_>) -> Result<Value, Unfit> {
    let database = Database {
        server: Database::server(trigger.require("host")?, trigger.require("port")?),
        name: trigger.text(&["dbName"])?.unwrap_or_default().into(),
        ..Database::default()
    };
    let mut settings = settings(trigger, &database)?;
    database::add_login(trigger, "username", &mut settings)?;
    Ok(settings)
}

fn settings(trigger: &mut Trigger<'_>, database: &Database) -> Result<Value, Unfit> {
    let mut settings = database.settings(trigger, "mysql")?;
    add_tls(trigger, database, &mut settings)?;
    Ok(settings)
}

fn add_tls(trigger: &mut Trigger<'_>, database: &Database, settings: &mut Value) -> Result<(), Unfit> {
    match database.tls_mode.as_deref() {
        None | Some("false" | "0") => {}
        Some("true" | "1") => settings["tls"] = json!({}),
        Some("skip-verify") => settings["tls"] = json!({"insecureSkipVerify": true}),
        Some("preferred") => {
            settings["tls"] = json!({"insecureSkipVerify": true});
            trigger.remarks.differs(
                "KEDA connects with or without TLS, and this source only with it; remove its tls if the server has none",
            );
        }
        Some(_) => return Err("the tls of its connectionString is not true, false, skip-verify or preferred".into()),
    }
    Ok(())
}

fn parse(connection: &str) -> Result<Database, Unfit> {
    let parts = CONNECTION.captures(connection);
    let parts = parts.ok_or("its connectionString is not USER:PASSWORD@tcp(HOST:PORT)/DATABASE")?;
    let part = |name: &str| parts.name(name).map_or("", |part| part.as_str());
    let name = percent_decode_str(part("name")).decode_utf8().map_err(|_| "its database's name is not UTF-8")?;
    let mut database = Database {
        server: part("server").into(),
        name: name.into(),
        tls_mode: None,
        had_username: !part("user").is_empty(),
        had_password: !part("password").is_empty(),
    };
    for (name, value) in form_urlencoded::parse(part("parameters").as_bytes()) {
        match &*name {
            "tls" => database.tls_mode = Some(value.into()),
            "charset" if value.starts_with("utf8") => {}
            name if IDLE_PARAMETERS.contains(&name) => {}
            _ => return Err("its connectionString has a parameter that may change what the query reads".into()),
        }
    }
    Ok(database)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_password_changes_nothing_else(password in r"([/?#@:()a]|@tcp\(x\)/){1,6}") {
            let parsed = parse(&format!("me:{password}@tcp(db:3307)/shop?parseTime=true")).ok();
            let expected = Database {
                server: "db:3307".into(),
                name: "shop".into(),
                tls_mode: None,
                had_username: true,
                had_password: true,
            };
            prop_assert_eq!(parsed, Some(expected));
        }
    }
}
