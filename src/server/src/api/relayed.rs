//! What a forwarded answer says, for the story of the HPA that gets it. The response itself is passed on as it came.

use axum::body::{Bytes, to_bytes};
use axum::http::{StatusCode, header};
use axum::response::Response;
use serde::Deserialize;
use tidegauge_engine::Code;
use tidegauge_source::parse_number;

use super::status::Status;
use crate::story::Answer;

/// That takes less time than waking another thread.
const MAX_BYTES_PARSED_IN_PLACE: usize = 16 << 10;

/// A list of either API, or a `Status`.
#[derive(Default, Deserialize)]
struct Body {
    items: Option<Vec<Item>>,
    message: Option<String>,
}

#[derive(Deserialize)]
struct Item {
    value: String,
}

pub async fn inspect(outcome: Result<Response, Status>) -> (Result<Response, Status>, Answer) {
    match read(outcome).await {
        Ok((response, answer)) => (Ok(response), answer),
        Err(status) => {
            let answer = Answer::failure(status.message(), status.cause());
            (Err(status), answer)
        }
    }
}

async fn read(outcome: Result<Response, Status>) -> Result<(Response, Answer), Status> {
    let (parts, body) = outcome?.into_parts();
    // It is in memory already, within the limit on an upstream's reply.
    let bytes = to_bytes(body, usize::MAX).await;
    let bytes = bytes.map_err(|error| Status::because(Code::ForwardFailed, error.to_string()))?;
    let body = parse(bytes.clone()).await;
    let warnings = parts.headers.get_all(header::WARNING).iter().filter_map(|warning| warning.to_str().ok());
    let answer = answer(parts.status, body, warnings.collect());
    Ok((Response::from_parts(parts, bytes.into()), answer))
}

/// A long one, such as a list of many pods, is parsed off the API's thread.
async fn parse(bytes: Bytes) -> Body {
    let is_short = bytes.len() <= MAX_BYTES_PARSED_IN_PLACE;
    let parse = move || serde_json::from_slice(&bytes).unwrap_or_default();
    if is_short { parse() } else { tokio::task::spawn_blocking(parse).await.unwrap_or_default() }
}

fn answer(status: StatusCode, body: Body, warnings: Vec<&str>) -> Answer {
    if !status.is_success() {
        let message = body.message.unwrap_or_else(|| "no message".into());
        return Answer::failure(&format!("forwarded, and the other adapter answered {status}: {message}"), None);
    }
    if body.items.as_ref().is_some_and(Vec::is_empty) {
        return Answer::failure("forwarded, and the other adapter answered with no items", None);
    }
    let total = body.items.and_then(|items| items.iter().map(|item| parse_number(&item.value)).sum());
    Answer::forwarded(total, &warnings)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::story::State;

    async fn told(status: u16, warning: Option<&str>, text: &'static str) -> Answer {
        let mut response = Response::builder().status(status);
        if let Some(warning) = warning {
            response = response.header(header::WARNING, warning);
        }
        let (outcome, answer) = inspect(Ok(response.body(text.into()).unwrap())).await;
        assert_eq!(to_bytes(outcome.unwrap().into_body(), usize::MAX).await.unwrap(), text);
        answer
    }

    #[tokio::test]
    async fn a_list_is_summed_and_all_that_an_hpa_cannot_use_is_a_failure() {
        let list = r#"{"items": [{"value": "1500m"}, {"value": "2k"}]}"#;
        let plain = told(200, None, list).await;
        assert_eq!((plain.state, plain.value, plain.trouble()), (State::Forwarded, Some(2001.5), None));
        let warned = told(200, Some(r#"299 - "stale""#), list).await;
        assert!(warned.state == State::Warning && warned.cause.unwrap().contains("stale"));

        let refused = told(404, None, r#"{"kind": "Status", "message": "no such scaler"}"#).await;
        assert!(refused.state == State::Failing && refused.cause.unwrap().ends_with("404 Not Found: no such scaler"));
        assert_eq!(told(200, None, r#"{"items": []}"#).await.state, State::Failing);
        assert_eq!(told(502, None, "<html>").await.state, State::Failing);
        assert_eq!(told(200, None, r#"{"items": [{"value": "much"}]}"#).await.value, None);
    }
}
