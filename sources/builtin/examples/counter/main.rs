//! Reads one counter with the source of `docs/adding-a-source.md`.

mod source;

use serde_json::{from_value, json};
use tidegauge_source::{Arguments, Context, Source, Timing};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [address, name] = arguments.as_slice() else {
        return Err("usage: COUNTER_PASSWORD=... counter HOST:PORT NAME".into());
    };
    let settings = from_value(json!({"address": address, "password": {"env": "COUNTER_PASSWORD"}}))?;
    let refusal = |errors| format!("{errors:?}");
    let counter = source::Counter::build(settings, &Context::default()).map_err(refusal)?;
    let query = counter.prepare(from_value(json!({"name": name}))?, Timing::default()).map_err(refusal)?;
    println!("{:?}", counter.fetch(&query, &Arguments::default()).await?);
    Ok(())
}
