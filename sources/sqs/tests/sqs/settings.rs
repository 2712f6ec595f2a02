//! What `check` refuses. Nothing here makes a call.

use super::*;

const URL: &str = "http://127.0.0.1:1";

fn refused_field<T>(outcome: Result<T, SettingErrors>) -> String {
    let [error] = outcome.err().expect("an error").0.try_into().unwrap();
    error.field
}

#[test]
fn a_source_needs_one_region_and_a_sign_in() {
    let key = json!({"id": "a", "secret": "b"});
    for (settings, field) in [
        (json!({"region": "", "url": URL}), "region"),
        (json!({"region": "eu-west-1.test/", "url": URL}), "region"),
        (json!({"region": "eu-west-1"}), ""),
        (settings(URL, json!({"region": "us-east-1", "accessKey": key})), "auth.aws.region"),
    ] {
        assert_eq!(refused_field(build(settings)), field);
    }
}

#[test]
fn ages_and_totals_are_refused() {
    let source = build(settings(URL, access_key("a", "b"))).unwrap();
    for measure in ["age", "arrived", "completed"] {
        let errors = prepare(&source, json!({"queue": "mail", "measure": measure})).err().unwrap();
        assert_says(&errors.0[0].message, "CloudWatch");
    }
}

#[test]
fn a_queue_is_a_name_or_a_url_in_the_sources_region() {
    let source = build(settings(URL, access_key("a", "b"))).unwrap();
    for queue in ["a_b-1.fifo", "<<app.io/queue>>", "https://sqs.eu-west-1.amazonaws.com/210987654321/<<queue>>"] {
        assert!(prepare(&source, json!({"queue": queue})).is_ok(), "{queue}");
    }
    for queue in [
        "",
        "two words",
        &"a".repeat(81),
        "arn:aws:sqs:eu-west-1:123456789012:mail",
        "123456789012/mail",
        "https://sqs.eu-west-1.amazonaws.com/<<account>>/mail",
        "https://sqs.us-east-1.amazonaws.com/123456789012/mail",
        "https://queue.amazonaws.com/123456789012/mail",
    ] {
        assert_eq!(refused_field(prepare(&source, json!({"queue": queue}))), "queue", "{queue}");
    }
}

#[test]
fn another_key_or_region_is_another_identity_but_a_new_secret_is_not() {
    let identity = |settings: Value| build(settings).unwrap().identity();
    let original = identity(settings(URL, access_key("shop", "old")));
    assert_eq!(original, identity(settings(URL, access_key("shop", "new"))));
    assert_ne!(original, identity(settings(URL, access_key("bank", "old"))));
    for (region, host) in [("eu-west-1", "sqs.eu-west-1.amazonaws.com:443"), ("cn-north-1", ".amazonaws.com.cn:443")] {
        assert_says(&identity(json!({"region": region, "auth": {"aws": access_key("a", "b")}}))[0], host);
    }
}
