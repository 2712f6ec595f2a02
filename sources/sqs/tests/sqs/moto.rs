//! Against moto, with signatures and rights checked.

use tidegauge_lab::{Moto, checkout, scratch, write_file};
use tidegauge_source::ErrorKind;

use super::*;

/// The policy that the manual gives, for the queue `thumbnails`.
fn least_right() -> Value {
    let page = std::fs::read_to_string(checkout().join("docs/sqs.md")).unwrap();
    let (_, rest) = page.split_once("```json\n").unwrap();
    serde_json::from_str(rest.split("```").next().unwrap()).unwrap()
}

fn policy(statement: Value) -> Value {
    json!({"Version": "2012-10-17", "Statement": [statement]})
}

/// Makes a queue with 3 messages waiting, 2 in flight and 1 delayed, and returns its URL.
async fn fill_thumbnails(moto: &Moto) -> String {
    let url = moto.sqs("CreateQueue", json!({"QueueName": "thumbnails"})).await["QueueUrl"].take();
    for delay in [0, 0, 0, 0, 0, 900] {
        moto.sqs("SendMessage", json!({"QueueUrl": url, "MessageBody": "x", "DelaySeconds": delay})).await;
    }
    moto.sqs("ReceiveMessage", json!({"QueueUrl": url, "MaxNumberOfMessages": 2, "VisibilityTimeout": 3600})).await;
    url.as_str().unwrap().to_owned()
}

/// Makes a FIFO queue with 1,000 messages in one group.
async fn fill_fifo(moto: &Moto) {
    moto.sqs("CreateQueue", json!({"QueueName": "orders.fifo", "Attributes": {"FifoQueue": "true"}})).await;
    for batch in 0..100 {
        let entry = |index| {
            let id = format!("{batch}-{index}");
            json!({"Id": id, "MessageBody": "x", "MessageGroupId": "one", "MessageDeduplicationId": id})
        };
        let entries: Vec<Value> = (0..10).map(entry).collect();
        moto.sqs("SendMessageBatch", json!({"QueueUrl": "orders.fifo", "Entries": entries})).await;
    }
}

#[tokio::test]
#[ignore = "slow: run tests/run --slow"]
async fn it_reads_with_the_least_right_and_a_true_signature() {
    let moto = Moto::start().await;
    let url = fill_thumbnails(&moto).await;
    fill_fifo(&moto).await;
    let user = async |name: &str, policy: Value| {
        let key = moto.user(name, &policy).await;
        build(settings(moto.url(), access_key(&key.id, key.secret))).unwrap()
    };
    let least = user("least", least_right()).await;
    let all_but = json!({"Effect": "Allow", "NotAction": "sqs:GetQueueAttributes", "Resource": "*"});
    let lacking = user("lacking", policy(all_but)).await;
    let any_queue = policy(json!({"Effect": "Allow", "Action": "sqs:GetQueueAttributes", "Resource": "*"}));
    let wide = user("wide", any_queue.clone()).await;
    let forger = build(settings(moto.url(), access_key(&moto.user("forger", &any_queue).await.id, "wrong"))).unwrap();

    let directory = scratch();
    let role = moto.role("scaler", &least_right()).await;
    let identity = json!({"stsUrl": moto.url(), "roleArn": role, "tokenFile": write_file(&directory, "jwt", "a.b.c")});
    let assumed = build(settings(moto.url(), json!({"webIdentity": identity}))).unwrap();
    read(&assumed, "thumbnails", "backlog").await.unwrap();
    moto.check_signatures().await;

    for source in [&least, &assumed] {
        for (measure, expected) in [("backlog", 5.0), ("waiting", 3.0), ("running", 2.0), ("delayed", 1.0)] {
            assert_eq!(read(source, "thumbnails", measure).await, Ok(expected), "{measure}");
        }
        assert_eq!(read(source, &url, "backlog").await, Ok(5.0));
        assert_eq!(read(source, "orders.fifo", "backlog").await.unwrap_err().kind(), ErrorKind::Denied);
    }
    for (source, code) in [(&lacking, "AccessDenied"), (&forger, "SignatureDoesNotMatch")] {
        let error = read(source, "thumbnails", "backlog").await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Denied);
        assert_says(error, &format!("HTTP 403: {code}"));
    }
    assert_eq!(read(&wide, "orders.fifo", "backlog").await, Ok(1000.0));
    assert_says(read(&wide, "thumbnials", "backlog").await.unwrap_err(), "HTTP 400: QueueDoesNotExist");
}
