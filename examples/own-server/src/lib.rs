//! The `helpdesk` source, for a made-up API: `GET /queues/NAME` gives `{"open": 42}`, or `{"open": null}` while the
//! queue is being counted.

use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_kit::client::{Endpoint, Request, http_settings};
use tidegauge_source::{
    Arguments, Context, Host, Piece, Query, Reading, SettingErrors, Source, SourceError, Template, Timing,
};

http_settings! {
    /// A help desk.
    pub struct Settings {
        /// The address of its API.
        url: String,
    }
}

/// Which tickets to count.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Keys {
    /// The queue's name. It may hold placeholders.
    queue: String,
}

pub struct Helpdesk {
    endpoint: Endpoint,
}

pub struct OpenTickets {
    queue: Template,
}

#[derive(Deserialize)]
struct Counts {
    open: Option<f64>,
}

#[async_trait]
impl Source for Helpdesk {
    const KIND: &'static str = "helpdesk";
    type Settings = Settings;
    type Keys = Keys;
    type Query = OpenTickets;

    fn build(settings: Settings, _: &Context) -> Result<Self, SettingErrors> {
        Ok(Self { endpoint: Endpoint::for_source(&settings.url, &settings.client())? })
    }

    fn prepare(&self, keys: Keys, _: Timing) -> Result<OpenTickets, SettingErrors> {
        let queue = Template::parse("queue", &keys.queue)?;
        if keys.queue.is_empty() || !queue.pieces().iter().all(is_plain) {
            return Err(SettingErrors::one("queue", "this is not a queue's name", "use letters, digits and hyphens"));
        }
        Ok(OpenTickets { queue })
    }

    fn attach(&mut self, host: &Host) -> Result<(), SettingErrors> {
        self.endpoint.attach(host)
    }

    fn identity(&self) -> Vec<String> {
        vec![self.endpoint.identity(&[])]
    }

    fn timeout(&self) -> Duration {
        self.endpoint.timeout()
    }

    async fn fetch(&self, query: &OpenTickets, arguments: &Arguments) -> Result<Reading, SourceError> {
        let url = self.endpoint.url(&query.path(arguments))?;
        let reply = self.endpoint.call(Request::get(url, "application/json")).await?;
        match reply.json::<Counts>()?.open {
            Some(open) => Ok(Reading::scalar(open)),
            None => Ok(Reading::no_data("the help desk has not counted this queue yet")),
        }
    }
}

fn is_plain(piece: &Piece) -> bool {
    match piece {
        Piece::Text(text) => text.chars().all(|character| character.is_ascii_alphanumeric() || character == '-'),
        Piece::Placeholder(_) => true,
    }
}

impl OpenTickets {
    fn path(&self, arguments: &Arguments) -> String {
        // Arguments are Kubernetes label values, which need no escaping in a path.
        format!("/queues/{}", self.queue.fill(arguments, str::to_owned))
    }
}

impl Query for OpenTickets {
    fn placeholders(&self) -> Vec<String> {
        self.queue.placeholders().collect()
    }

    fn describe(&self, arguments: &Arguments) -> String {
        format!("GET {}", self.path(arguments))
    }
}
