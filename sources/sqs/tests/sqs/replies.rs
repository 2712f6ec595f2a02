//! The call, and what each reply gives.

use std::sync::Arc;

use tidegauge_conformance::Fixture;
use tidegauge_lab::{Canned, Stub};
use tidegauge_source::{ErrorKind, Measure, Query};

use super::*;

fn counts(waiting: &str, in_flight: &str) -> Canned {
    Canned::json(json!({"Attributes": {
        "ApproximateNumberOfMessages": waiting,
        "ApproximateNumberOfMessagesNotVisible": in_flight,
        "ApproximateNumberOfMessagesDelayed": "1",
    }}))
}

fn fault(code: &str, message: &str) -> Canned {
    Canned::json(json!({"__type": format!("com.amazonaws.sqs#{code}"), "message": message})).status(400)
}

async fn serving(reply: Canned) -> (Stub, Sqs) {
    let stub = Stub::start().await;
    stub.set("/", reply);
    let source = build(settings(&stub.url(), access_key("AKIATEST", "hunter2"))).unwrap();
    (stub, source)
}

#[tokio::test]
async fn one_call_gives_every_measure_and_signal_of_a_queue() {
    let (stub, source) = serving(counts("3", "2")).await;
    let backlog = prepare(&source, json!({"queue": "mail"})).unwrap();
    for lacking in [Measure::Age, Measure::Arrived, Measure::Completed] {
        assert!(source.signal(&backlog, lacking).is_none());
    }
    let waiting = source.signal(&backlog, Measure::Waiting).unwrap();
    let running = source.signal(&backlog, Measure::Running).unwrap();
    let delayed = prepare(&source, json!({"queue": "mail", "measure": "delayed"})).unwrap();
    let queries = [backlog, waiting, running, delayed].map(Arc::new);
    assert!(queries.iter().all(|query| query.shared_call().as_deref() == Some("mail")));

    let readings = source.fetch_shared(&queries, &Arguments::default()).await;
    let values: Vec<f64> = readings.into_iter().map(|reading| reading.unwrap().samples[0].value).collect();
    assert_eq!(values, [5.0, 3.0, 2.0, 1.0]);
    let [call] = stub.requests().try_into().unwrap();
    assert_eq!(call.header("x-amz-target"), Some("AmazonSQS.GetQueueAttributes"));
    assert_says(call.header("authorization").unwrap(), "/eu-west-1/sqs/aws4_request");
}

#[tokio::test]
async fn an_argument_is_only_ever_part_of_a_name() {
    let (stub, source) = serving(counts("3", "2")).await;
    let query = prepare(&source, json!({"queue": "<<queue>>"})).unwrap();
    for argument in ["http://127.0.0.1:1/210987654321/mail", "../mail", r#"a","QueueUrl":"b"#, "a.b"] {
        let error = source.fetch(&query, &Arguments::from_iter([("queue", argument)])).await.unwrap_err();
        assert_says(error, "is not valid");
    }
    source.fetch(&query, &Arguments::from_iter([("queue", "mail.fifo")])).await.unwrap();
    let [call] = stub.requests().try_into().unwrap();
    assert_eq!(serde_json::from_str::<Value>(&call.body).unwrap()["QueueUrl"], "mail.fifo");
}

#[tokio::test]
async fn a_missing_or_odd_count_is_an_error() {
    let only_waiting = Canned::json(json!({"Attributes": {"ApproximateNumberOfMessages": "3"}}));
    for (reply, expected) in [
        (Canned::json(json!({})), "the reply lacks ApproximateNumberOfMessages"),
        (only_waiting, "the reply lacks ApproximateNumberOfMessagesNotVisible"),
        (counts("3", "-1"), "is not a count"),
        (counts("", "2"), "is not a count"),
        (counts(&"0".repeat(2 << 20), "2"), "larger than 1 MiB"),
        (counts("3", "2").status(206), "HTTP 206"),
    ] {
        let (_stub, source) = serving(reply).await;
        assert_says(read(&source, "mail", "backlog").await.unwrap_err(), expected);
    }
}

#[tokio::test]
async fn errors_give_the_code_and_nothing_that_changes() {
    let expired = "Signature expired: 20270101T000000Z is now earlier than 20270101T001000Z";
    for (reply, kind, ending) in [
        (fault("QueueDoesNotExist", "No such queue."), ErrorKind::Rejected, "QueueDoesNotExist: No such queue."),
        (fault("RequestThrottled", "Slow down."), ErrorKind::Rejected, "RequestThrottled: Slow down."),
        (fault("InvalidSignatureException", "No match.\n\nThe string was 1f3"), ErrorKind::Denied, ": No match."),
        (fault("InvalidSignatureException", expired), ErrorKind::Denied, "expired; check this machine's clock"),
        (Canned::text("no route").status(502), ErrorKind::Rejected, "HTTP 502 Bad Gateway: no route"),
    ] {
        let (_stub, source) = serving(reply).await;
        let error = read(&source, "mail", "backlog").await.unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        assert!(error.to_string().starts_with("queue mail: ") && error.to_string().ends_with(ending), "{error}");
    }
}

/// The mock cannot check a signature, so the session token stands in for the password.
#[tokio::test]
async fn the_source_conforms() {
    let stub = Stub::start().await;
    stub.set_with("/", |seen| match seen.header("x-amz-security-token").unwrap_or_default() {
        "right-token" if seen.body.contains("present") => counts("42", "0"),
        "right-token" => fault("QueueDoesNotExist", "The specified queue does not exist."),
        wrong => fault("InvalidClientTokenId", &format!("{wrong} is invalid")),
    });
    let settings = |port, token| {
        let key = json!({"id": "AKIATEST", "secret": "hunter2", "sessionToken": token});
        settings(&format!("http://127.0.0.1:{port}"), json!({"accessKey": key}))
    };
    let fixture = Fixture::new(stub.address.port(), settings, json!({"queue": "present"}))
        .password("right-token")
        .failing(json!({"queue": "misspelt"}));
    tidegauge_conformance::check::<Sqs>(&fixture).await;
}
