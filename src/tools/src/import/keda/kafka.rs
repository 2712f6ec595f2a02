//! The `kafka` and `apache-kafka` triggers.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::sign_in;
use super::target::Reading;
use super::trigger::Trigger;
use super::unfit::Unfit;
use crate::import::address::names_a_secret;
use crate::import::output::one_or_many;

const DEFAULT_TARGET: f64 = 10.0;

pub fn read(trigger: &mut Trigger<'_>) -> Result<Reading, Unfit> {
    if !trigger.has("topic") {
        return Err("it names no topic, and Kafka may hide some of a group's; add topic and import again".into());
    }
    if trigger.has("partitionLimitation") {
        return Err("partitionLimitation has no equivalent: the lag is that of all partitions".into());
    }
    if trigger.flag("ensureEvenDistributionOfPartitions")? == Some(true) {
        return Err(
            "ensureEvenDistributionOfPartitions has no equivalent, and the true lag asks for fewer replicas".into()
        );
    }
    let settings = connection(trigger)?;
    let topics: BTreeSet<&str> = trigger.literal("topic")?.split(',').map(str::trim).collect();
    let topics = one_or_many(topics.into_iter().map(Value::from).collect());
    let mut keys = json!({"group": trigger.literal("consumerGroup")?, "topic": topics});
    offset_reset(trigger, &mut keys)?;
    remark_on_caps(trigger)?;
    let target = trigger.number("lagThreshold")?.unwrap_or(DEFAULT_TARGET);
    Ok(Reading::new("kafka", settings, keys, Some(target)))
}

fn offset_reset(trigger: &mut Trigger<'_>, keys: &mut Value) -> Result<(), Unfit> {
    let is_zero = trigger.flag("scaleToZeroOnInvalidOffset")? == Some(true);
    // KEDA's default of `latest` says nothing about the consumers, so it is not copied.
    let policy = trigger.text(&["offsetResetPolicy"])?;
    if let Some(policy) = policy {
        keys["offsetReset"] = policy.into();
    }
    trigger.remarks.differs_in_number(match (policy, is_zero) {
        (Some("earliest"), false) => "records that have expired do not count, where KEDA counts them",
        (Some("earliest"), true) => "the records of a partition with no committed offset count, where KEDA gives 0",
        (_, false) => "a group with no committed offset has no data, where KEDA gives 1 for each partition",
        (_, true) => "a group with no committed offset has no data, where KEDA gives 0",
    });
    Ok(())
}

/// Each makes KEDA's number lower than the true lag.
fn remark_on_caps(trigger: &mut Trigger<'_>) -> Result<(), Unfit> {
    let allows_idle = trigger.flag("allowIdleConsumers")? == Some(true);
    if trigger.flag("limitToPartitionsWithLag")? == Some(true) {
        trigger.remarks.differs_in_number(
            "limitToPartitionsWithLag is not applied, so the HPA may add idle consumers; keep its maxReplicas within \
             the number of partitions",
        );
    } else if !allows_idle {
        trigger.remarks.differs_in_number(
            "KEDA caps the lag at one replica for each partition, and tidegauge does not; keep the HPA's maxReplicas \
             within the number of partitions",
        );
    }
    if trigger.flag("excludePersistentLag")? == Some(true) {
        trigger.remarks.differs_in_number("excludePersistentLag is not applied: the lag of a stuck partition counts");
    }
    Ok(())
}

fn connection(trigger: &mut Trigger<'_>) -> Result<Value, Unfit> {
    trigger.discard(&["version", "fullMetadata"]);
    let brokers: Vec<&str> = trigger.require("bootstrapServers")?.split(',').map(str::trim).collect();
    if brokers.iter().any(|broker| broker.contains(['@', '/'])) {
        return Err("bootstrapServers is not a list of HOST:PORT".into());
    }
    for (host, _) in brokers.iter().filter_map(|broker| broker.rsplit_once(':')) {
        trigger.check_host(host);
    }
    trigger.check_unknown_host("each address that the Kafka brokers advertise to the clients");
    let mut settings = json!({"brokers": brokers});
    if let Some(sasl) = sasl(trigger)? {
        settings["sasl"] = sasl;
    }
    let uses_tls = trigger.enables_tls();
    // Only the `kafka` scaler reads unsafeSsl.
    if !uses_tls || trigger.kind() == "apache-kafka" {
        trigger.discard(&["unsafeSsl"]);
    }
    if uses_tls {
        settings["tls"] = json!({});
        trigger.tls(&mut settings, true)?;
    }
    Ok(settings)
}

fn sasl(trigger: &mut Trigger<'_>) -> Result<Option<Value>, Unfit> {
    let mode = trigger.text(&["sasl"])?.unwrap_or("none");
    let provider = trigger.text(&["saslTokenProvider"])?;
    let mechanism = match (mode, provider) {
        ("none", _) => return Ok(None),
        ("plaintext", _) => "PLAIN",
        ("scram_sha256", _) => "SCRAM-SHA-256",
        ("scram_sha512", _) => "SCRAM-SHA-512",
        ("aws_msk_iam", _) | ("oauthbearer", Some("aws_msk_iam")) => {
            return Err("it signs in with Amazon MSK's IAM, which is not supported".into());
        }
        ("oauthbearer", _) => return oauth_bearer(trigger).map(Some),
        ("gssapi", _) => return Err("it signs in with Kerberos, which is not supported".into()),
        _ => return Err("its sasl is none that KEDA knows".into()),
    };
    Ok(Some(json!({
        "mechanism": mechanism,
        "username": trigger.require_secret(&["username"])?,
        "password": trigger.require_secret(&["password"])?,
    })))
}

fn oauth_bearer(trigger: &mut Trigger<'_>) -> Result<Value, Unfit> {
    let oauth2 = sign_in::client_credentials(trigger, "oauthTokenEndpointUri", "username", "password")?;
    let mut sasl = json!({"mechanism": "OAUTHBEARER", "oauth2": oauth2});
    for (name, value) in trigger.pairs("oauthExtensions")? {
        if names_a_secret(name) {
            return Err(format!("its SASL extension {name} may be a secret, and cannot be read from a file").into());
        }
        sasl["extensions"][name] = value.into();
    }
    Ok(sasl)
}
