//! The `http` source, and through it the client that other sources share.

mod confinement;
mod connections;
mod identity;
mod pins;
mod recipes;
mod replies;
mod requests;
mod signing;

use serde_json::{Value, json};
use tidegauge_lab::{Canned, Stub};

use crate::conformance::Configured;

fn source(settings: Value) -> Configured {
    Configured::new("http", settings)
}

/// A server that gives `reply` on every path, and a source that reads it.
async fn serving(reply: Canned) -> (Stub, Configured) {
    let stub = Stub::start().await;
    stub.set("*", reply);
    let source = source(json!({"url": stub.url()}));
    (stub, source)
}

fn seven() -> Canned {
    Canned::json(json!({"depth": 7}))
}

fn depth() -> Value {
    json!({"path": "/stats", "value": "$.depth"})
}
