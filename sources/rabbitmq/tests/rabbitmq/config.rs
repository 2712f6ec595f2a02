//! Settings and keys.

use serde_json::{Value, json};
use tidegauge_lab::checkout;
use tidegauge_source::{Arguments, Measure, Query, Source};

use crate::{assert_says, build, prepare, source};

fn unused() -> Value {
    json!({"url": "http://127.0.0.1:1"})
}

#[test]
fn the_manual_is_valid() {
    let page = std::fs::read_to_string(checkout().join("docs/rabbitmq.md")).unwrap();
    let block = page.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let config: Value = serde_saphyr::from_str(block).unwrap();
    let source = source(config["sources"]["broker"]["rabbitmq"].clone());
    for name in ["mail_backlog", "orders_waiting", "mail_pods"] {
        prepare(&source, config["metrics"][name]["rabbitmq"].clone()).unwrap();
    }
}

#[test]
fn wrong_settings_and_keys_name_their_cause() {
    let errors = build(json!({"url": "amqp://me:hunter2@localhost:5672"})).err().unwrap();
    assert_says(&errors.0[0].fix, "management API");
    assert_says(&build(json!({})).err().unwrap().0[0].fix, "url or connectionString");
    assert_says(&build(json!({"url": "a", "connectionString": "b"})).err().unwrap().0[0].message, "both set");
    assert_eq!(
        build(json!({"connectionString": {"env": "UNSET"}, "timeout": "0s"})).err().unwrap().0[0].field,
        "timeout"
    );
    let cases = [
        (json!({}), "no queue is named"),
        (json!({"queue": "a", "pattern": "a"}), "both set"),
        (json!({"queue": ""}), "the name cannot be"),
        (json!({"queue": "a", "vhost": "."}), "the name cannot be"),
        (json!({"pattern": ""}), "the pattern is empty"),
        (json!({"queue": "a", "measure": "arrived"}), "dead-lettering"),
        (json!({"queue": "a", "measure": "completed"}), "reject"),
    ];
    for (keys, cause) in cases {
        assert_says(&prepare(&source(unused()), keys).err().unwrap().0[0].message, cause);
    }
}

#[test]
fn the_signals_are_the_counts_that_every_queue_has() {
    let source = source(unused());
    let query = prepare(&source, json!({"queue": "<<queue>>", "vhost": "<<namespace>>"})).unwrap();
    assert_eq!(query.placeholders(), ["namespace", "queue"]);
    let running = source.signal(&query, Measure::Running).unwrap().describe(&Arguments::default());
    assert_eq!(running, "running of the queue '<<queue>>' in the virtual host '<<namespace>>'");
    for measure in [Measure::Age, Measure::Arrived, Measure::Completed] {
        assert!(source.signal(&query, measure).is_none(), "{measure:?}");
    }
}

#[test]
fn the_identity_is_the_broker_and_the_user_but_not_the_password() {
    let identity = |url: &str| source(json!({"url": url})).identity();
    assert_eq!(identity("http://me:old@127.0.0.1:1"), identity("https://me:secret@127.0.0.1:1/api/"));
    assert_ne!(identity("http://127.0.0.1:1"), identity("http://127.0.0.1:1/other"));

    let of_string = |text: &str| source(json!({"connectionString": text})).identity();
    assert_eq!(of_string("amqp://me:old@127.0.0.1"), identity("http://me:secret@127.0.0.1:15672"));
    assert_ne!(of_string("amqp://127.0.0.1/shop"), of_string("amqp://127.0.0.1/bank"));
}
