//! The `aws-sqs-queue` trigger.

use serde_json::json;

use super::aws;
use super::target::Reading;
use super::trigger::Trigger;
use super::unfit::Unfit;
use crate::import::address::Address;

const DEFAULT_TARGET: f64 = 5.0;

pub fn read(trigger: &mut Trigger<'_>) -> Result<Reading, Unfit> {
    if trigger.flag("scaleOnDelayed")? == Some(true) {
        return Err("scaleOnDelayed takes two metrics; write a formula that adds `measure: delayed` to the rest".into());
    }
    let aws = aws::sign_in(trigger)?.ok_or("it has neither an access key, a role nor a pod identity for AWS")?;
    let region = trigger.require("awsRegion")?;
    let mut settings = json!({"region": region, "auth": {"aws": aws}});
    if let Some(endpoint) = trigger.text(&["awsEndpoint"])? {
        let address = Address::parse(endpoint).map_err(|problem| format!("awsEndpoint {problem}"))?;
        trigger.check_host(address.url.host_str().unwrap_or_default());
        settings["url"] = address.text().into();
    } else {
        let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
        trigger.check_host(&format!("sqs.{region}.{domain}"));
    }

    let queue = trigger.literal("queueURL")?;
    if queue.contains(['@', '?']) {
        return Err("queueURL is neither the URL nor the name of a queue".into());
    }
    let mut keys = json!({"queue": queue});
    if trigger.flag("scaleOnInFlight")? == Some(false) {
        keys["measure"] = "waiting".into();
    }
    let target = trigger.number("queueLength")?.unwrap_or(DEFAULT_TARGET);
    Ok(Reading::new("sqs", settings, keys, Some(target)))
}
