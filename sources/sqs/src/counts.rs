//! The one call that this source makes, `GetQueueAttributes`.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::json;
use tidegauge_kit::client::header::HeaderValue;
use tidegauge_kit::client::{Endpoint, Reply, Request, StatusCode, aws_error, bad_reply};
use tidegauge_source::{Reading, SourceError};

use crate::query::Figure;

const CONTENT_TYPE: &str = "application/x-amz-json-1.0";
const MAX_REPLY_MIB: usize = 1;
const WAITING: &str = "ApproximateNumberOfMessages";
const IN_FLIGHT: &str = "ApproximateNumberOfMessagesNotVisible";
const DELAYED: &str = "ApproximateNumberOfMessagesDelayed";

pub(crate) struct Counts {
    queue: String,
    attributes: HashMap<String, String>,
}

#[derive(Deserialize)]
struct Document {
    #[serde(rename = "Attributes", default)]
    attributes: HashMap<String, String>,
}

impl Counts {
    pub async fn fetch(endpoint: &Endpoint, queue: String) -> Result<Self, SourceError> {
        let body = json!({"QueueUrl": queue, "AttributeNames": [WAITING, IN_FLIGHT, DELAYED]});
        let mut request = Request::get(endpoint.url("")?, CONTENT_TYPE).posting(CONTENT_TYPE, body.to_string());
        request.headers.insert("x-amz-target", HeaderValue::from_static("AmazonSQS.GetQueueAttributes"));
        match endpoint.send_for_at_most(request, MAX_REPLY_MIB).await?.parse(read_document).await? {
            Ok(document) => Ok(Self { queue, attributes: document.attributes }),
            Err(error) => Err(SourceError::new(error.kind(), format!("queue {queue}: {error}"))),
        }
    }

    pub fn read(&self, figure: Figure) -> Result<Reading, SourceError> {
        let value = match figure {
            Figure::Backlog => self.count(WAITING)? + self.count(IN_FLIGHT)?,
            Figure::Waiting => self.count(WAITING)?,
            Figure::Running => self.count(IN_FLIGHT)?,
            Figure::Delayed => self.count(DELAYED)?,
        };
        Ok(Reading::scalar(value))
    }

    fn count(&self, attribute: &str) -> Result<f64, SourceError> {
        let Some(text) = self.attributes.get(attribute) else {
            return Err(bad_reply(format!("queue {}: the reply lacks {attribute}", self.queue)));
        };
        match text.parse::<u64>() {
            Ok(count) => Ok(count as f64),
            Err(_) => Err(bad_reply(format!("queue {}: {attribute} is not a count", self.queue))),
        }
    }
}

fn read_document(reply: &Reply) -> Result<Document, SourceError> {
    if reply.status != StatusCode::OK {
        return Err(aws_error(reply));
    }
    reply.json()
}
