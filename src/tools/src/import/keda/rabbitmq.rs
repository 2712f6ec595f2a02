//! The `rabbitmq` trigger, over AMQP or the management API.

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::sign_in;
use super::target::Reading;
use super::trigger::Trigger;
use super::unfit::Unfit;
use crate::import::address::Address;

const DEFAULT_TARGET: f64 = 20.0;

struct Broker<'a> {
    /// Of the management API.
    url: String,
    /// Percent-encoded, and empty for the default.
    vhost: &'a str,
    is_amqp: bool,
}

pub fn read(trigger: &mut Trigger<'_>) -> Result<Reading, Unfit> {
    let target = target(trigger)?;
    let address = Address::parse(trigger.require("host")?).map_err(|problem| format!("host {problem}"))?;
    trigger.check_host(address.url.host_str().unwrap_or_default());
    // The URL's scheme says as much as `protocol` and `tls`.
    trigger.discard(&["protocol", "tls", "pageSize"]);
    let broker = Broker::at(&address)?;
    let settings = connection(trigger, &address, &broker)?;

    let mut keys = queues(trigger)?;
    let in_url = percent_decode_str(broker.vhost).decode_utf8().map_err(|_| "its virtual host is not UTF-8")?;
    let vhost = trigger.text(&["vhostName"])?.unwrap_or(&in_url);
    if vhost.contains("<<") {
        return Err("its virtual host has <<, which would start a placeholder".into());
    }
    if !vhost.is_empty() {
        keys["vhost"] = vhost.into();
    }
    if trigger.flag("excludeUnacknowledged")? == Some(true) || broker.is_amqp {
        keys["measure"] = "waiting".into();
    }
    if broker.is_amqp {
        trigger.remarks.differs(format!(
            "KEDA reads over AMQP, and tidegauge from the management API, which is taken to be at {}; its user needs \
             the tag management",
            broker.url
        ));
    }
    Ok(Reading::new("rabbitmq", settings, keys, target))
}

impl<'a> Broker<'a> {
    fn at(address: &'a Address) -> Result<Self, Unfit> {
        let host = address.url.host_str().unwrap_or_default();
        let path = address.url.path();
        let over_amqp = |url: String| Self { url, vhost: path.strip_prefix('/').unwrap_or(path), is_amqp: true };
        match address.url.scheme() {
            "amqp" => Ok(over_amqp(format!("http://{host}:15672"))),
            "amqps" => Ok(over_amqp(format!("https://{host}:15671"))),
            "http" | "https" => {
                // The last part of the path is the virtual host, even if vhostName overrides it.
                let (prefix, vhost) = path.rsplit_once('/').unwrap_or_default();
                let url = format!("{}{}", address.url.origin().ascii_serialization(), prefix.trim_end_matches('/'));
                Ok(Self { url, vhost, is_amqp: false })
            }
            _ => Err("its host is neither an AMQP nor an HTTP URL".into()),
        }
    }
}

fn target(trigger: &mut Trigger<'_>) -> Result<Option<f64>, Unfit> {
    match (trigger.text(&["mode"])?, trigger.number("value")?, trigger.number("queueLength")?) {
        (None, None, length) => Ok(length.or(Some(DEFAULT_TARGET))),
        (Some("QueueLength"), value, None) => Ok(value),
        (Some("QueueLength") | None, ..) => Err("it needs either mode and value, or queueLength".into()),
        (Some(mode), ..) => {
            Err(format!("the mode {mode} has no equivalent: the rabbitmq source gives no rates").into())
        }
    }
}

fn queues(trigger: &mut Trigger<'_>) -> Result<Value, Unfit> {
    let name = trigger.literal("queueName")?;
    let operation = trigger.text(&["operation"])?.unwrap_or("sum");
    if trigger.flag("useRegex")? != Some(true) {
        return Ok(json!({"queue": name}));
    }
    if operation != "sum" {
        return Err(format!("the operation {operation} has no equivalent: an HPA adds up the queues").into());
    }
    trigger
        .remarks
        .differs("while no queue matches there is no data, where KEDA gives 0; add `whenNoData: 0` if that means idle");
    Ok(json!({"pattern": name}))
}

fn connection(trigger: &mut Trigger<'_>, address: &Address, broker: &Broker<'_>) -> Result<Value, Unfit> {
    let mut settings = json!({"url": broker.url});
    trigger.timeout(&mut settings)?;
    trigger.prefer_authentication(&["username", "password"]);
    if trigger.has("oauthTokenURI") {
        settings["auth"] = sign_in::oauth2(trigger)?;
    } else if let Some(resource) = trigger.text(&["workloadIdentityResource"])? {
        let identity = trigger.take_pod_identity("azure-workload");
        let identity = identity.ok_or("workloadIdentityResource needs the pod identity azure-workload")?;
        let resource = resource.trim_end_matches('/');
        let scope = if resource.ends_with(".default") { resource.into() } else { format!("{resource}/.default") };
        settings["auth"] = sign_in::azure(trigger, identity, &scope);
    } else if let Some(username) = trigger.secret(&["username"]) {
        settings["basicAuth"] = json!({"username": username, "password": trigger.require_secret(&["password"])?});
    } else if address.had_username || broker.is_amqp {
        // AMQP can do with a certificate or the default user, but the management API needs a login.
        let place = if address.had_username { "in the URL" } else { "for the management API" };
        for name in ["username", "password"] {
            settings["basicAuth"][name] = trigger.secret_to_move(name, &format!("{name} {place}"));
        }
    }
    if broker.url.starts_with("https:") {
        trigger.tls(&mut settings, true)?;
    } else {
        trigger.discard(&["unsafeSsl"]);
    }
    Ok(settings)
}
