//! The `nats-jetstream` trigger.

use serde_json::json;

use super::target::Reading;
use super::trigger::Trigger;
use super::unfit::Unfit;
use crate::import::address::Address;

const DEFAULT_TARGET: f64 = 10.0;
/// The account of a server that defines none.
const GLOBAL_ACCOUNT: &str = "$G";

pub fn read(trigger: &mut Trigger<'_>) -> Result<Reading, Unfit> {
    trigger.prefer_authentication(&["natsServerMonitoringEndpoint", "account", "accountID"]);
    trigger.discard(&["useHttps"]);
    let endpoint = trigger.require("natsServerMonitoringEndpoint")?;
    if endpoint.contains('/') {
        return Err("natsServerMonitoringEndpoint is not HOST:PORT".into());
    }
    let address = Address::parse(&format!("nats://{endpoint}"));
    let address = address.map_err(|problem| format!("natsServerMonitoringEndpoint {problem}"))?;
    let host = address.url.host_str().unwrap_or_default();
    trigger.check_host(host);
    let url = format!("nats://{host}:4222");
    trigger.remarks.differs(format!(
        "KEDA reads the monitoring port, and tidegauge connects as a client, to what is taken to be {url}; give the \
         source the login and TLS that your clients use"
    ));
    trigger.remarks.differs_in_number("a paused consumer gives 0, where KEDA counts its messages");

    let mut settings = json!({"url": url});
    let name = trigger.text(&["account"])?;
    let account = trigger.text(&["accountID"])?.or(name).ok_or("it has no account")?;
    // With no login we might land in another account, and read a stream of the same name there.
    if account != GLOBAL_ACCOUNT {
        let what = format!("credentials file, for a user of the NATS account {account},");
        settings["credentials"] = trigger.secret_to_move("credentials", &what);
    }
    let keys = json!({"stream": trigger.literal("stream")?, "consumer": trigger.literal("consumer")?});
    let target = trigger.number("lagThreshold")?.unwrap_or(DEFAULT_TARGET);
    Ok(Reading::new("nats", settings, keys, Some(target)))
}
