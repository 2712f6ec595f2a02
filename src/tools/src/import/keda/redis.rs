//! The six Redis triggers: lists or streams, on one server, behind Sentinel or in a Cluster.

use serde_json::{Value, json};

use super::target::Reading;
use super::trigger::Trigger;
use super::unfit::Unfit;
use crate::import::address::Address;
use crate::import::output::one_or_many;

const DEFAULT_TARGET: f64 = 5.0;

pub fn read(trigger: &mut Trigger<'_>) -> Result<Reading, Unfit> {
    let kind = trigger.kind();
    let settings = connection(trigger, kind)?;
    let (keys, target) = if kind.ends_with("streams") {
        stream(trigger)?
    } else {
        (json!({"length": trigger.literal("listName")?}), trigger.number("listLength")?)
    };
    Ok(Reading::new("redis", settings, keys, target.or(Some(DEFAULT_TARGET))))
}

fn stream(trigger: &mut Trigger<'_>) -> Result<(Value, Option<f64>), Unfit> {
    let stream = trigger.literal("stream")?;
    if trigger.text(&["consumerGroup"])?.is_none() {
        return Ok((json!({"length": stream}), trigger.number("streamLength")?));
    }
    let (measure, target) = match trigger.number("lagCount")?.filter(|lag: &f64| *lag != 0.0) {
        Some(lag) => {
            trigger
                .remarks
                .differs_in_number("until the group exists there is no data, where KEDA gives the stream's length");
            ("waiting", Some(lag))
        }
        None => ("running", trigger.number("pendingEntriesCount")?),
    };
    Ok((json!({"stream": stream, "group": trigger.literal("consumerGroup")?, "measure": measure}), target))
}

fn connection(trigger: &mut Trigger<'_>, kind: &str) -> Result<Value, Unfit> {
    trigger.postpone_environment(&["address", "addresses", "sentinelUsername", "sentinelPassword", "sentinelMaster"]);
    let is_cluster = kind.contains("cluster");
    let is_sentinel = kind.contains("sentinel");
    let mut addresses = addresses(trigger)?;
    if !is_cluster && !is_sentinel {
        addresses.truncate(1);
    }
    let urls = addresses.iter().map(|address| address.text().into());
    let mut settings = json!({"url": one_or_many(urls.collect())});
    if is_cluster || is_sentinel {
        trigger.check_unknown_host("each node of the Redis");
    }
    if is_cluster {
        settings["cluster"] = true.into();
    } else if let Some(database) = trigger.number::<u32>("databaseIndex")?.filter(|database| *database > 0) {
        settings["database"] = database.into();
    }
    let in_address = |has: fn(&Address) -> bool| addresses.iter().any(has);
    let parts = [("username", in_address(|url| url.had_username)), ("password", in_address(|url| url.had_password))];
    for (name, is_in_address) in parts {
        if let Some(secret) = trigger.secret(&[name]) {
            settings[name] = secret;
        } else if is_in_address {
            settings[name] = trigger.secret_to_move(name, &format!("{name} in the address"));
        }
    }
    if is_sentinel {
        settings["sentinel"]["master"] = trigger.require("sentinelMaster")?.into();
        for (name, key) in [("sentinelUsername", "username"), ("sentinelPassword", "password")] {
            if let Some(secret) = trigger.secret(&[name]) {
                settings["sentinel"][key] = secret;
            }
        }
    }
    if in_address(|address| address.url.scheme() == "rediss") {
        trigger.tls(&mut settings, true)?;
    } else {
        trigger.flag("unsafeSsl")?;
    }
    Ok(settings)
}

fn addresses(trigger: &mut Trigger<'_>) -> Result<Vec<Address>, Unfit> {
    let uses_tls = if trigger.has("tls") { trigger.enables_tls() } else { trigger.flag("enableTLS")? == Some(true) };
    let scheme = if uses_tls { "rediss" } else { "redis" };
    let mut list = |names: [&str; 2]| -> Result<Vec<String>, Unfit> {
        Ok(trigger.text(&names)?.into_iter().flat_map(|text| text.split(',')).map(|item| item.trim().into()).collect())
    };
    let mut written = list(["address", "addresses"])?;
    let hosts = list(["host", "hosts"])?;
    let ports = list(["port", "ports"])?;
    // A comma in a password would put its first half in the place of a host.
    if written.len() > 1 && written.iter().any(|address| address.contains('@')) {
        return Err("its addresses hold credentials; move those to a TriggerAuthentication".into());
    }
    if hosts.len() != ports.len() || written.is_empty() && hosts.is_empty() {
        return Err("it needs an address, or as many hosts as ports".into());
    }
    let join = |(host, port): (&String, &String)| {
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    };
    written.extend(hosts.iter().zip(&ports).map(join));
    let parse = |text: &String| {
        let url = if text.contains("://") { text.clone() } else { format!("{scheme}://{text}") };
        let address = Address::parse(&url).map_err(|problem| format!("its address {problem}"))?;
        trigger.check_host(address.url.host_str().unwrap_or_default());
        Ok(address)
    };
    written.iter().map(parse).collect()
}
