//! The two requests of JetStream's API that tidegauge sends. Neither changes anything.
//!
//! Only a consumer's leader answers them. The monitoring page `/jsz` of a follower would say 0.

use std::fmt;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tidegauge_source::{ErrorKind, SourceError};

use crate::client::Client;

const NO_CONSUMER: u32 = 10014;
const NO_MESSAGE: u32 = 10037;
const NO_STREAM: u32 = 10059;

pub struct JetStream {
    pub client: Client,
    /// How the subjects of the API begin.
    pub api: String,
}

/// The reply to `CONSUMER.INFO`. A count that it lacks is an error, not 0.
#[derive(Deserialize)]
pub struct Consumer {
    pub stream_name: String,
    pub name: String,
    pub num_pending: u64,
    pub num_ack_pending: u64,
    pub delivered: Delivered,
    #[serde(default)]
    pub paused: bool,
    /// The server's time.
    pub ts: Option<Timestamp>,
    config: Config,
    cluster: Option<Cluster>,
    /// A member of a cluster that has not started the consumer yet answers with zeros and no word of the cluster.
    #[serde(skip)]
    pub may_be_placeholder: bool,
}

#[derive(Deserialize)]
pub struct Delivered {
    /// It counts redeliveries too.
    pub consumer_seq: u64,
    stream_seq: u64,
}

#[derive(Deserialize)]
struct Config {
    ack_policy: String,
    filter_subject: Option<String>,
    filter_subjects: Option<Vec<String>>,
    #[serde(default)]
    num_replicas: u32,
}

#[derive(Deserialize)]
struct Cluster {
    leader: Option<String>,
}

#[derive(Deserialize)]
struct Verdict {
    error: Option<ApiError>,
}

#[derive(Deserialize)]
struct ApiError {
    #[serde(default)]
    err_code: u32,
    #[serde(default)]
    description: String,
}

/// The reply to `STREAM.MSG.GET`, without the message's content.
#[derive(Deserialize)]
struct Fetched {
    message: Stored,
}

#[derive(Deserialize)]
struct Stored {
    time: Timestamp,
}

impl JetStream {
    pub async fn consumer(&self, stream: &str, name: &str) -> Result<Consumer, SourceError> {
        let reply = self.client.request(&format!("{}.CONSUMER.INFO.{stream}.{name}", self.api), String::new()).await?;
        if let Some(error) = parse::<Verdict>(&reply.payload)?.error {
            let message = match error.err_code {
                NO_STREAM => format!("stream {stream} does not exist"),
                NO_CONSUMER => format!("stream {stream} has no consumer {name}"),
                _ => format!("JetStream cannot tell of consumer {name} of stream {stream}: {}", error.description),
            };
            return Err(SourceError::new(ErrorKind::Rejected, message));
        }

        let mut consumer: Consumer = parse(&reply.payload)?;
        if consumer.stream_name != stream || consumer.name != name {
            return Err(SourceError::new(ErrorKind::BadReply, "JetStream's reply is about another consumer"));
        }
        if consumer.cluster.is_some() && consumer.leader().is_none() {
            return Err(SourceError::new(ErrorKind::Partial, format!("{consumer} has no leader")));
        }
        let is_clustered = reply.is_from_cluster || consumer.config.num_replicas > 1;
        let is_blank = consumer.num_pending == 0 && consumer.delivered.stream_seq == 0;
        consumer.may_be_placeholder = is_clustered && is_blank && consumer.cluster.is_none();
        Ok(consumer)
    }

    /// When the next message that the consumer will deliver was stored.
    pub async fn oldest_undelivered(&self, consumer: &Consumer) -> Result<Option<Timestamp>, SourceError> {
        if consumer.num_pending == 0 {
            return Ok(None);
        }
        let subject = format!("{}.STREAM.MSG.GET.{}", self.api, consumer.stream_name);
        let mut times = Vec::new();
        for filter in consumer.filters() {
            let request = json!({"seq": consumer.delivered.stream_seq.saturating_add(1), "next_by_subj": filter});
            let reply = self.client.request(&subject, request.to_string()).await?;
            match parse::<Verdict>(&reply.payload)?.error {
                None => times.push(parse::<Fetched>(&reply.payload)?.message.time),
                Some(error) if error.err_code == NO_MESSAGE => {}
                Some(error) => {
                    let message =
                        format!("JetStream cannot give the next message of {consumer}: {}", error.description);
                    return Err(SourceError::new(ErrorKind::Rejected, message));
                }
            }
        }
        Ok(times.into_iter().min())
    }
}

impl Consumer {
    /// Absent outside a cluster.
    pub fn leader(&self) -> Option<&str> {
        self.cluster.as_ref()?.leader.as_deref()
    }

    pub fn acknowledges(&self) -> bool {
        self.config.ack_policy != "none"
    }

    fn filters(&self) -> Vec<&str> {
        let Config { filter_subject, filter_subjects, .. } = &self.config;
        let filters: Vec<&str> = filter_subjects.iter().flatten().chain(filter_subject).map(String::as_str).collect();
        if filters.is_empty() { vec![">"] } else { filters }
    }
}

impl fmt::Display for Consumer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "consumer {} of stream {}", self.name, self.stream_name)
    }
}

/// serde's own message is left out: it changes with the reply, and may quote a message's content.
fn parse<T: DeserializeOwned>(payload: &[u8]) -> Result<T, SourceError> {
    serde_json::from_slice(payload)
        .map_err(|_| SourceError::new(ErrorKind::BadReply, "JetStream's reply is not JSON, or lacks a field"))
}
