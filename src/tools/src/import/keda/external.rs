//! The `external` and `external-push` triggers, which call a scaler over gRPC.

use serde_json::{Value, json};
use tidegauge_source::parse_number;

use super::formula;
use super::objects::{Origin, identity};
use super::target::Reading;
use super::trigger::Trigger;
use super::unfit::Unfit;
use crate::import::address::{Address, names_a_secret};
use crate::import::input::{entries_at, text_at};

const TLS_KEYS: [(&str, &str); 3] = [("caCert", "ca"), ("tlsClientCert", "cert"), ("tlsClientKey", "key")];

pub fn read(trigger: &mut Trigger<'_>) -> Result<Reading, Unfit> {
    let target = if formula::modifiers(trigger.scaled).is_some() { None } else { Some(target(trigger)?) };
    let mut settings = connection(trigger)?;
    let (namespace, name) = identity(trigger.scaled);
    let mut keys = json!({"name": name, "namespace": namespace});
    // The scaler gets every key as it is written.
    for entry in entries_at(trigger.node, "metadata")? {
        let key = entry.key();
        let value = entry.text().unwrap_or_default();
        trigger.discard(&[key.strip_suffix("FromEnv").unwrap_or(key)]);
        if key.ends_with("FromEnv") {
            if !value.is_empty() {
                let origin = trigger.objects.variable(trigger.scaled, None, value);
                settings["metadata"][key] = trigger.reference(key, origin);
            }
        } else if key != "scalerAddress" && may_be_secret(key, value) {
            settings["metadata"][key] = trigger.reference(key, Origin::Inline(value));
        } else if value.contains("<<") {
            // A source's metadata has no placeholders.
            settings["metadata"][key] = value.into();
        } else {
            keys["metadata"][key] = value.into();
        }
    }
    if trigger.kind() == "external-push" {
        trigger.remarks.differs("the scaler is polled; its pushes, which only wake a workload from zero, are not used");
    }
    Ok(Reading::new("grpc", settings, keys, target))
}

/// Only the scaler knows what its keys mean, so a URL with a user or any connection string counts as a secret.
fn may_be_secret(key: &str, value: &str) -> bool {
    let is_connection = ["conn", "dsn"].iter().any(|word| key.to_lowercase().contains(word));
    let has_secret_part = value.contains(['=', ':']) && names_a_secret(value);
    !value.is_empty() && (names_a_secret(key) || is_connection || has_secret_part || value.contains('@'))
}

/// The scaler tells KEDA the target, and KEDA writes it in its HPA, under a name that starts with the trigger's index.
fn target(trigger: &mut Trigger<'_>) -> Result<f64, Unfit> {
    let scaled = trigger.scaled;
    let (namespace, name) = identity(scaled);
    let chosen = text_at(scaled, "spec.advanced.horizontalPodAutoscalerConfig.name");
    let name = chosen.map_or_else(|| format!("keda-hpa-{name}"), str::to_owned);
    let missing =
        format!("only its scaler knows its target; add KEDA's HorizontalPodAutoscaler {namespace}/{name} to the input");
    let hpa = trigger.objects.get("HorizontalPodAutoscaler", namespace, &name).ok_or(missing)?;

    let triggers = scaled.require("spec")?.list("triggers")?;
    let index = triggers.iter().take_while(|other| !std::ptr::eq(*other, trigger.node)).count();
    let prefix = format!("s{index}-");
    let metrics = hpa.require("spec")?.list("metrics")?.iter();
    let own: Vec<_> = metrics
        .filter(|metric| text_at(metric, "external.metric.name").is_some_and(|name| name.starts_with(&prefix)))
        .collect();
    let [metric] = own[..] else {
        return Err(
            format!("KEDA's HPA {namespace}/{name} has {} metrics of its scaler, and not one", own.len()).into()
        );
    };
    let key = if text_at(trigger.node, "metricType") == Some("Value") { "value" } else { "averageValue" };
    let target = text_at(metric, &format!("external.target.{key}")).and_then(parse_number);
    trigger.remarks.differs("the target is copied from KEDA's HPA, and no longer follows the scaler");
    target.ok_or_else(|| format!("KEDA's HPA {namespace}/{name} has no {key} for it").into())
}

fn connection(trigger: &mut Trigger<'_>) -> Result<Value, Unfit> {
    let written = trigger.require("scalerAddress")?;
    let written = written.strip_prefix("dns:///").unwrap_or(written);
    if written.contains(['/', '@', '?', '#']) {
        return Err("scalerAddress is not HOST:PORT".into());
    }
    let address = Address::parse(&format!("grpc://{written}")).map_err(|problem| format!("scalerAddress {problem}"))?;
    let host = address.url.host_str().unwrap_or_default();
    trigger.check_host(host);
    // gRPC's default, with or without TLS.
    let port = address.url.port().unwrap_or(443);

    let mut tls = json!({});
    for (theirs, ours) in TLS_KEYS {
        // In the metadata, such a key is the scaler's own.
        if let Some(origin) = trigger.origin_in_authentication(theirs) {
            tls[ours] = trigger.reference(theirs, origin);
        }
    }
    let skips_check = trigger.flag("unsafeSsl")? == Some(true);
    if trigger.flag("enableTLS")? != Some(true) && tls == json!({}) {
        return Ok(json!({"url": format!("http://{host}:{port}")}));
    }
    if skips_check {
        tls.as_object_mut().map(|tls| tls.shift_remove("ca"));
        tls["insecureSkipVerify"] = true.into();
    }
    Ok(json!({"url": format!("https://{host}:{port}"), "tls": tls}))
}
