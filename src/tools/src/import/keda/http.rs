//! The `prometheus` and `metrics-api` triggers.

use serde_json::{Value, json};

use super::target::Reading;
use super::trigger::Trigger;
use super::unfit::Unfit;
use super::{aws, sign_in, value_location};
use crate::import::address::{Address, names_a_secret, secret_parameter};
use crate::import::output::Source;

/// A header that has none of these in its name may carry a credential.
const PLAIN_HEADER_WORDS: [&str; 7] = ["org", "tenant", "client", "account", "accept", "agent", "content"];

pub fn prometheus(trigger: &mut Trigger<'_>) -> Result<Reading, Unfit> {
    let address = address(trigger, "serverAddress")?;
    let auth = cloud_sign_in(trigger)?;
    let mut settings = connection(trigger, &address, address.text(), auth)?;
    for (name, value) in trigger.pairs("customHeaders")? {
        let is_plain =
            PLAIN_HEADER_WORDS.iter().any(|word| name.to_lowercase().contains(word)) && !names_a_secret(name);
        settings["headers"][name] =
            if is_plain { value.into() } else { trigger.secret_to_move(name, &format!("header {name}")) };
    }
    if let Some(tenant) = trigger.text(&["cortexOrgID", "cortexOrgId"])? {
        settings["headers"]["X-Scope-OrgID"] = tenant.into();
    }
    let namespace = trigger.text(&["namespace"])?.map(|namespace| ("namespace", namespace));
    for (name, value) in trigger.pairs("queryParameters")?.into_iter().chain(namespace) {
        if names_a_secret(name) {
            return Err(format!("queryParameters {}", secret_parameter(name)).into());
        }
        settings["parameters"][name] = value.into();
    }

    let mut keys = json!({"prometheus": {"query": trigger.literal("query")?}});
    match trigger.flag("ignoreNullValues")? {
        Some(true) => {
            keys["whenNoData"] = 0.into();
            trigger.remarks.differs(
                "ignoreNullValues reads an empty result as 0, which scales down when a series vanishes. \
                 `whenNoData: 0` keeps that, though not for infinity; remove it to make no data an error",
            );
        }
        // Nobody chose this default, and it shrinks a service whose series vanishes at its peak.
        None => trigger.remarks.differs_in_number(
            "KEDA reads an empty result as 0 by default (ignoreNullValues). Here it is an error, on which the HPA \
             holds; add `whenNoData: 0` if nothing means idle",
        ),
        Some(false) => {}
    }
    let source = Source { name: "prometheus".into(), settings: json!({"prometheus": settings}) };
    Ok(Reading { source: Some(source), keys, target: trigger.number("threshold")? })
}

pub fn metrics_api(trigger: &mut Trigger<'_>) -> Result<Reading, Unfit> {
    if trigger.flag("aggregateFromKubeServiceEndpoints")? == Some(true) {
        return Err("it reads each endpoint of a Service; write a `pods` source for that".into());
    }
    let address = address(trigger, "url")?;
    let settings = connection(trigger, &address, &address.url.origin().ascii_serialization(), None)?;
    let query = address.url.query().map(|query| format!("?{query}")).unwrap_or_default();
    let mut keys = json!({"path": format!("{}{query}", address.url.path())});
    let location = trigger.literal("valueLocation")?;
    match trigger.text(&["format"])?.unwrap_or("json") {
        "json" => {
            value_location::translate(location, &mut keys)?;
            if location.contains("#(") {
                trigger
                    .remarks
                    .differs_in_number("several matches of valueLocation are an error, where KEDA takes the first");
            }
        }
        "prometheus" => {
            keys["series"] = location.into();
            trigger.remarks.differs_in_number(
                "if several series match valueLocation, KEDA takes the first, and the HPA now their sum",
            );
        }
        other => return Err(format!("the format {other} is not read; JSON and Prometheus text are").into()),
    }
    Ok(Reading::new("http", settings, keys, trigger.number("targetValue")?))
}

fn address(trigger: &mut Trigger<'_>, name: &str) -> Result<Address, Unfit> {
    let address = Address::parse(trigger.require(name)?).map_err(|problem| format!("{name} {problem}"))?;
    trigger.check_host(address.url.host_str().unwrap_or_default());
    Ok(address)
}

/// Of KEDA's two scalers, only `prometheus` has these. It tries them in this order, unless `authModes` is set.
fn cloud_sign_in(trigger: &mut Trigger<'_>) -> Result<Option<Value>, Unfit> {
    if trigger.has("authModes") || trigger.has("authMode") {
        return Ok(None);
    }
    if let Some(mut aws) = aws::sign_in(trigger)? {
        // KEDA checks the certificate of a signed call in any case.
        trigger.discard(&["unsafeSsl"]);
        aws["region"] = trigger.require("awsRegion")?.into();
        return Ok(Some(json!({"aws": aws})));
    }
    if let Some(google) = sign_in::google(trigger)? {
        return Ok(Some(google));
    }
    let Some(identity) = trigger.take_pod_identity("azure-workload") else { return Ok(None) };
    trigger.discard(&["unsafeSsl"]);
    let scope = match trigger.text(&["cloud"])?.map(str::to_lowercase).as_deref() {
        None | Some("azurepubliccloud") => "https://prometheus.monitor.azure.com/.default",
        Some("azureusgovernmentcloud") => "https://prometheus.monitor.azure.us/.default",
        Some("azurechinacloud") => "https://prometheus.monitor.azure.cn/.default",
        Some("private") => trigger.require("azureManagedPrometheusResourceURL")?,
        Some(_) => return Err("its cloud is not one that has Azure's managed Prometheus".into()),
    };
    sign_in::azure(trigger, identity, scope).map(Some)
}

fn connection(trigger: &mut Trigger<'_>, address: &Address, url: &str, auth: Option<Value>) -> Result<Value, Unfit> {
    let mut settings = json!({"url": url});
    if let Some(auth) = auth {
        settings["auth"] = auth;
    }
    trigger.timeout(&mut settings)?;
    let modes: Vec<&str> = trigger
        .text(&["authModes", "authMode"])?
        .into_iter()
        .flat_map(|modes| modes.split(','))
        .map(str::trim)
        .collect();
    for mode in &modes {
        add_login(trigger, mode, &mut settings)?;
    }
    let has_login = ["basicAuth", "bearerToken", "auth"].iter().any(|key| settings.get(key).is_some());
    if (address.had_username || address.had_password) && !has_login {
        let mut part = |name: &str, is_there: bool| {
            if is_there { trigger.secret_to_move(name, &format!("{name} in the URL")) } else { "".into() }
        };
        settings["basicAuth"] = json!({"username": part("username", address.had_username), "password": part("password", address.had_password)});
    }
    if address.url.scheme() == "https" {
        trigger.tls(&mut settings, modes.contains(&"tls"))?;
    } else {
        trigger.flag("unsafeSsl")?;
    }
    Ok(settings)
}

fn add_login(trigger: &mut Trigger<'_>, mode: &str, settings: &mut Value) -> Result<(), Unfit> {
    let missing = |name: &str| Unfit(format!("the authentication mode {mode} has no {name}"));
    match mode {
        "tls" => {}
        "bearer" => {
            settings["bearerToken"] = trigger.secret(&["bearerToken", "token"]).ok_or_else(|| missing("token"))?
        }
        "basic" => {
            let username = trigger.secret(&["username"]).ok_or_else(|| missing("username"))?;
            let password = trigger.secret(&["password"]).unwrap_or_else(|| "".into());
            settings["basicAuth"] = json!({"username": username, "password": password});
        }
        "oauth" => {
            settings["auth"] = sign_in::oauth2(trigger)?;
            trigger
                .remarks
                .differs("KEDA accepts the mode oauth in this trigger but sends no token; tidegauge sends one");
        }
        "custom" => {
            let header = trigger.require("customAuthHeader")?;
            settings["headers"][header] =
                trigger.secret(&["customAuthValue"]).ok_or_else(|| missing("customAuthValue"))?;
        }
        "apiKey" => {
            if trigger.text(&["method"])? == Some("query") {
                return Err("it sends its apiKey as a query parameter, which cannot be read from a file".into());
            }
            let header = trigger.text(&["keyParamName"])?.unwrap_or("X-API-KEY");
            settings["headers"][header] = trigger.secret(&["apiKey"]).ok_or_else(|| missing("apiKey"))?;
        }
        _ => return Err(format!("the authentication mode {mode} has no equivalent").into()),
    }
    Ok(())
}
