//! The `rabbitmq` trigger, over AMQP or the management API.

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::objects::Origin;
use super::sign_in;
use super::target::Reading;
use super::trigger::Trigger;
use super::unfit::Unfit;
use crate::import::address::Address;

const DEFAULT_TARGET: f64 = 20.0;

/// What the trigger's `host` says.
struct Broker {
    /// Of the management API.
    url: String,
    /// Empty for the default.
    vhost: String,
    is_amqp: bool,
    has_username: bool,
}

pub fn read(trigger: &mut Trigger<'_>) -> Result<Reading, Unfit> {
    let target = target(trigger)?;
    trigger.postpone_environment(&["host"]);
    let host = trigger.origin(&["host"]).ok_or("it has no host")?;
    let known = trigger.objects.reveal(host).map(|host| Broker::at(trigger, host)).transpose()?;

    let mut keys = queues(trigger)?;
    if counts_only_ready_messages(trigger, known.as_ref())? {
        keys["measure"] = "waiting".into();
    }
    let mut vhost = trigger.text(&["vhostName"])?;
    let settings = match (host, &known) {
        (Origin::Inline(_), Some(broker)) => {
            vhost = vhost.or(Some(&broker.vhost));
            written_out(trigger, broker)?
        }
        _ => referred_to(trigger, host, known.as_ref())?,
    };
    match vhost {
        None | Some("") => {}
        Some(vhost) if vhost.contains("<<") => {
            return Err("its virtual host has <<, which would start a placeholder".into());
        }
        Some(vhost) => keys["vhost"] = vhost.into(),
    }
    // The URL's scheme says as much as `protocol` and `tls`.
    trigger.discard(&["protocol", "tls", "pageSize", "unsafeSsl"]);
    Ok(Reading::new("rabbitmq", settings, keys, target))
}

impl Broker {
    fn at(trigger: &mut Trigger<'_>, url: &str) -> Result<Self, Unfit> {
        let address = Address::parse(url).map_err(|problem| format!("host {problem}"))?;
        let host = address.url.host_str().unwrap_or_default();
        let path = address.url.path();
        let (url, vhost) = match address.url.scheme() {
            "amqp" => (format!("http://{host}:15672"), path.strip_prefix('/').unwrap_or(path)),
            "amqps" => (format!("https://{host}:15671"), path.strip_prefix('/').unwrap_or(path)),
            "http" | "https" => {
                // The last part of the path is the virtual host, even if vhostName overrides it.
                let (prefix, vhost) = path.rsplit_once('/').unwrap_or_default();
                (format!("{}{}", address.url.origin().ascii_serialization(), prefix.trim_end_matches('/')), vhost)
            }
            _ => return Err("its host is neither an AMQP nor an HTTP URL".into()),
        };
        trigger.check_host(host);
        let vhost = percent_decode_str(vhost).decode_utf8().map_err(|_| "its virtual host is not UTF-8")?;
        let is_amqp = address.url.scheme().starts_with("amqp");
        Ok(Self { url, vhost: vhost.into(), is_amqp, has_username: address.had_username })
    }
}

/// Over AMQP, KEDA cannot see the messages that workers hold.
fn counts_only_ready_messages(trigger: &mut Trigger<'_>, known: Option<&Broker>) -> Result<bool, Unfit> {
    if trigger.flag("excludeUnacknowledged")? == Some(true) {
        return Ok(true);
    }
    let is_amqp = match known {
        Some(broker) => Some(broker.is_amqp),
        None => is_said_to_be_amqp(trigger)?,
    };
    if is_amqp != Some(false) {
        let place = known.map_or("port 15672 of the AMQP host, or 15671 with TLS", |broker| &broker.url);
        trigger.remarks.differs(format!(
            "where KEDA reads over AMQP, tidegauge reads the management API, which is taken to be at {place}; its user \
             needs the tag management"
        ));
    }
    if is_amqp.is_none() {
        // Of the two counts, the larger cannot scale down too far.
        trigger.remarks.differs_in_number(
            "unacknowledged messages count, which KEDA leaves out if host is an AMQP URL; to match it, set the \
             trigger's protocol or add the Secret to the input",
        );
    }
    Ok(is_amqp == Some(true))
}

/// `None` if nothing but the host itself would tell.
fn is_said_to_be_amqp(trigger: &mut Trigger<'_>) -> Result<Option<bool>, Unfit> {
    // KEDA refuses these over AMQP.
    let needs_http = ["timeout", "oauthTokenURI", "workloadIdentityResource"].iter().any(|name| trigger.has(name));
    if needs_http || trigger.flag("useRegex")? == Some(true) {
        return Ok(Some(false));
    }
    Ok(match trigger.text(&["protocol"]) {
        Ok(Some("amqp")) => Some(true),
        Ok(Some("http")) => Some(false),
        _ => None,
    })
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
    trigger.remarks.differs_in_number(
        "while no queue matches there is no data, where KEDA gives 0; add `whenNoData: 0` if that means idle",
    );
    Ok(json!({"pattern": name}))
}

/// For a host that is in no Secret.
fn written_out(trigger: &mut Trigger<'_>, broker: &Broker) -> Result<Value, Unfit> {
    let mut settings = json!({"url": broker.url});
    trigger.timeout(&mut settings)?;
    let has_login = add_login(trigger, &mut settings)?;
    // AMQP can do with a certificate or the default user, but the management API needs a login.
    if !has_login && (broker.has_username || broker.is_amqp) {
        let place = if broker.has_username { "in the URL" } else { "for the management API" };
        for name in ["username", "password"] {
            settings["basicAuth"][name] = trigger.secret_to_move(name, &format!("{name} {place}"));
        }
    }
    if broker.url.starts_with("https:") {
        trigger.tls(&mut settings, true)?;
    }
    Ok(settings)
}

/// For a host that stays where it is, with its login and its virtual host.
fn referred_to(trigger: &mut Trigger<'_>, host: Origin<'_>, known: Option<&Broker>) -> Result<Value, Unfit> {
    let mut settings = json!({"connectionString": trigger.reference("host", host)});
    trigger.timeout(&mut settings)?;
    add_login(trigger, &mut settings)?;
    if known.is_none_or(|broker| broker.url.starts_with("https:")) {
        trigger.tls(&mut settings, true)?;
    }
    if known.is_none() {
        trigger.check_unknown_host("the RabbitMQ host");
        if settings.get("tls").is_some() {
            trigger
                .remarks
                .differs("host is taken to use TLS; if it starts with http: or amqp:, remove the source's tls");
        }
    }
    Ok(settings)
}

/// Returns false if the trigger has no login apart from its host.
fn add_login(trigger: &mut Trigger<'_>, settings: &mut Value) -> Result<bool, Unfit> {
    trigger.prefer_authentication(&["username", "password"]);
    if trigger.has("oauthTokenURI") {
        settings["auth"] = sign_in::oauth2(trigger)?;
    } else if let Some(resource) = trigger.text(&["workloadIdentityResource"])? {
        let identity = trigger.take_pod_identity("azure-workload");
        let identity = identity.ok_or("workloadIdentityResource needs the pod identity azure-workload")?;
        let resource = resource.trim_end_matches('/');
        let scope = if resource.ends_with(".default") { resource.into() } else { format!("{resource}/.default") };
        settings["auth"] = sign_in::azure(trigger, identity, &scope)?;
    } else if let Some(username) = trigger.secret(&["username"]) {
        settings["basicAuth"] = json!({"username": username, "password": trigger.require_secret(&["password"])?});
    } else {
        return Ok(false);
    }
    Ok(true)
}
