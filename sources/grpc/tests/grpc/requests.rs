//! What the config makes the source send.

use serde_json::{Value, json};
use tidegauge_lab::{scratch, write_file};
use tidegauge_source::{Arguments, Query, Source};

use crate::mock::{Answer, Call, Mock, field, metadata, metric_value};
use crate::{assert_says, build, prepare, read, source, values};

const UNUSED_URL: &str = "http://127.0.0.1:1";

fn seven(_: &Call) -> Answer {
    Answer::ok(&metric_value(7, 0.0))
}

#[tokio::test]
async fn the_request_is_the_one_that_keda_sends() {
    let mock = Mock::start(seven).await;
    let source = source(json!({"url": mock.url(), "metadata": {"hostFromEnv": "db.shop"}}));
    let keys = json!({"metric": "queued", "name": "mailer", "metadata": {"queue": "\"<<queue>>\""}});
    assert_eq!(prepare(&source, keys.clone()).unwrap().placeholders(), ["namespace", "queue"]);
    assert_eq!(values(read(&source, keys).await), [7.0]);

    let object = [
        field(1, "mailer"),
        field(2, "shop"),
        metadata("hostFromEnv", "db.shop"),
        metadata("queue", "\"mail.eu\""),
        metadata("scalerAddress", &format!("127.0.0.1:{}", mock.port)),
    ];
    let [call] = &mock.calls()[..] else { panic!("a reading is one call") };
    assert_eq!(call.path, "/externalscaler.ExternalScaler/GetMetrics");
    assert_eq!(call.message, [field(1, object.concat()), field(2, "queued")].concat());
}

#[tokio::test]
async fn without_a_metric_the_scaler_names_its_only_one() {
    let spec = |name| field(1, field(1, name));
    let mock = Mock::start(move |call| match call.path.as_str() {
        "/externalscaler.ExternalScaler/GetMetricSpec" if call.has("single") => Answer::ok(&spec("queued")),
        "/externalscaler.ExternalScaler/GetMetricSpec" if call.has("pair") => {
            Answer::ok(&[spec("b"), spec("a")].concat())
        }
        _ if call.has(field(2, "queued")) => seven(call),
        _ => Answer::ok(&[]),
    })
    .await;
    let source = source(json!({"url": mock.url()}));
    assert_eq!(values(read(&source, json!({"name": "single"})).await), [7.0]);
    assert_says(read(&source, json!({"name": "pair"})).await.unwrap_err(), "set `metric` to one of a, b");
    assert_says(read(&source, json!({})).await.unwrap_err(), "the scaler names no metric");
}

#[tokio::test]
async fn a_secret_rotates_and_is_never_shown() {
    let mock = Mock::start(|call| {
        if call.has(metadata("token", "new-token")) { seven(call) } else { Answer::error(16, "old-token, hunter2?") }
    })
    .await;
    let directory = scratch();
    let file = write_file(&directory, "token", "old-token\n");
    let source = source(json!({"url": mock.url(), "metadata": {"token": {"file": file}}}));
    let keys = json!({"metric": "queued", "metadata": {"password": "hunter2"}});
    assert_says(read(&source, keys.clone()).await.unwrap_err(), "Unauthenticated: <secret>, <secret>?");
    let description = prepare(&source, keys.clone()).unwrap().describe(&Arguments::default());
    assert_eq!(description, r#"GetMetrics "queued" for <<namespace>>/queued with {"password": "<secret>"}"#);

    write_file(&directory, "token", "new-token\n");
    assert_eq!(values(read(&source, keys).await), [7.0]);
}

#[test]
fn the_identity_is_what_is_read_and_not_how() {
    let identity = |url: &str, metadata: Value| source(json!({"url": url, "metadata": metadata})).identity();
    let first = identity(UNUSED_URL, json!({"org": "shop", "token": "a"}));
    assert_eq!(first, identity("https://127.0.0.1:1", json!({"org": "shop", "token": "b"})));
    assert_ne!(first, identity(UNUSED_URL, json!({"org": "bank", "token": "a"})));
    assert_ne!(first, identity("http://127.0.0.1:2", json!({"org": "shop", "token": "a"})));
}

#[test]
fn wrong_settings_and_keys_name_their_cause() {
    let cases = [
        (json!({"url": "localhost:9090"}), "no scheme"),
        (json!({"url": "grpc://localhost:9090"}), "neither http nor https"),
        (json!({"url": "http://me:hunter2@localhost:9090"}), "no place for a user"),
        (json!({"url": "http://localhost:9090/scaler"}), "nothing after its port"),
        (json!({"url": UNUSED_URL, "tls": {}}), "no effect on plain http"),
    ];
    for (settings, cause) in cases {
        assert_says(&build(settings).err().unwrap().0[0].message, cause);
    }
    let source = source(json!({"url": UNUSED_URL, "metadata": {"org": "shop"}}));
    let errors = prepare(&source, json!({"metric": "", "metadata": {"org": "bank", "queue": "<<open"}})).err().unwrap();
    let fields: Vec<_> = errors.0.iter().map(|error| &error.field).collect();
    assert_eq!(fields, ["metadata.org", "metadata.queue", "metric"]);
}
