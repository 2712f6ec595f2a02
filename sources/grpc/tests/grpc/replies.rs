//! What a scaler's replies mean.

use serde_json::json;
use tidegauge_source::{ErrorKind, Reading, SourceError};

use crate::mock::{Answer, Mock, field, framed, metric_value, status};
use crate::{assert_says, read, source, values};

async fn reading_of(answer: Answer) -> Result<Reading, SourceError> {
    let mock = Mock::start(move |_| answer.clone()).await;
    read(&source(json!({"url": mock.url()})), json!({"metric": "queued"})).await
}

fn seven() -> Answer {
    Answer::ok(&metric_value(7, 0.0))
}

#[tokio::test]
async fn the_float_counts_unless_it_is_zero() {
    for (integer, float, expected) in [(7, 0.0, 7.0), (7, 2.5, 2.5), (0, 0.0, 0.0), (7, -1.0, -1.0)] {
        assert_eq!(values(reading_of(Answer::ok(&metric_value(integer, float))).await), [expected]);
    }
    assert!(values(reading_of(Answer::ok(&metric_value(0, f64::NAN))).await)[0].is_nan());
}

#[tokio::test]
async fn an_empty_list_is_no_data() {
    let reading = reading_of(Answer::ok(&[])).await.unwrap();
    assert_eq!(reading.samples, []);
    assert_says(&reading.warnings[0], "the scaler gave no value");
}

#[tokio::test]
async fn every_value_is_passed_on_whatever_its_name() {
    let reading = reading_of(Answer::ok(&[metric_value(3, 0.0), metric_value(4, 0.0)].concat())).await;
    assert_eq!(reading.as_ref().unwrap().samples[1].labels.get("index"), Some("1"));
    assert_eq!(values(reading), [3.0, 4.0]);
}

#[tokio::test]
async fn a_status_is_an_error_wherever_it_comes() {
    let answers = [
        Answer::error(3, "no such queue"),
        Answer { trailers: status(3, "no such queue"), ..Answer::default() },
        Answer { trailers: status(3, "no such queue"), ..seven() },
        Answer { headers: status(0, ""), trailers: status(3, "no such queue"), ..seven() },
    ];
    for answer in answers {
        let error = reading_of(answer).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Rejected);
        assert_says(error, "InvalidArgument: no such queue");
    }
}

#[tokio::test]
async fn a_reply_that_is_not_one_whole_message_with_a_status_is_an_error() {
    let whole = seven().body;
    let cases = [
        (Answer { trailers: Vec::new(), ..seven() }, "missing grpc-status"),
        (Answer { body: Vec::new(), ..seven() }, "no message"),
        (Answer { body: whole.repeat(2), ..seven() }, "more than one message"),
        (Answer { body: whole[..whole.len() - 1].to_vec(), ..seven() }, "Unexpected EOF"),
        (Answer { body: framed(&[0xff; 9]), ..seven() }, "failed to decode"),
        (Answer::ok(&field(9, vec![0; 1 << 20])), "larger than 1 MiB"),
        (Answer::ok(&field(1, "").repeat(200_001)), "more than 200000 samples"),
    ];
    for (answer, cause) in cases {
        assert_says(reading_of(answer).await.unwrap_err(), cause);
    }
}

#[tokio::test]
async fn corrupt_status_details_cause_no_panic() {
    let corrupt = [status(13, "broken"), vec![("grpc-status-details-bin", "!".into())]].concat();
    for answer in [Answer { headers: corrupt.clone(), ..Answer::default() }, Answer { trailers: corrupt, ..seven() }] {
        assert_says(reading_of(answer).await.unwrap_err(), "Internal: broken");
    }
}
