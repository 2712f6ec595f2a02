//! What `check` refuses.

use serde_json::json;
use tidegauge_source::{SettingError, SettingErrors};

use super::support::confined_host;
use crate::conformance::Configured;

#[track_caller]
fn assert_refused(errors: Option<SettingErrors>, expected_field: &str, words: &str) {
    let errors = errors.unwrap_or_else(|| panic!("accepted, though: {words}")).0;
    let [SettingError { field, message, fix }] = errors.as_slice() else { panic!("{errors:?}") };
    let text = format!("{message}; {fix}");
    assert!(field == expected_field && text.contains(words) && !text.contains("hunter"), "{errors:?}");
}

#[test]
fn wrong_connections_are_named_without_their_passwords() {
    for (settings, field, words) in [
        (json!({"url": "redis.shop:6379"}), "url", "does not start with redis://"),
        (json!({"url": "unix:///run/redis.sock"}), "url", "does not start with redis://"),
        (json!({"url": "redis://:hunter/2@shop"}), "url", "percent-encode"),
        (json!({"url": "redis://shop/jobs"}), "url", "not a database number"),
        (json!({"url": "redis://shop?password=hunter2"}), "url", "? or #"),
        (json!({"url": "redis://a,b"}), "url", "not one name"),
        (json!({"url": "redis://"}), "url", "no host"),
        (json!({"url": "redis://:hunter2@redis\u{2013}master"}), "url", "an en dash (U+2013)"),
        (json!({"url": "redis://:hunter2@shop", "password": "hunter3"}), "url", "keep one password"),
        (json!({"url": "redis://shop/1", "database": 2}), "url", "keep one database"),
        (json!({"url": []}), "url", "empty"),
        (json!({"url": ["redis://a", "redis://b"]}), "url", "cluster: true"),
        (json!({"url": ["redis://a", "rediss://b"], "cluster": true}), "url.1", "keep one scheme"),
        (json!({"url": "redis://a", "cluster": true, "sentinel": {"master": "m"}}), "cluster", "no Sentinels"),
        (json!({"url": "redis://a", "sentinel": {"master": ""}}), "sentinel.master", "empty"),
        (json!({"url": "redis://a", "tls": {}}), "tls", "rediss://"),
        (json!({"url": "redis://a", "timeout": "0s"}), "timeout", "3s"),
    ] {
        assert_refused(Configured::try_new("redis", settings).err(), field, words);
    }
}

#[test]
fn a_confined_source_uses_no_socket_file_or_variable_of_the_server() {
    let sentinel = json!({"master": "m", "password": {"env": "PASSWORD"}});
    for (settings, field, words) in [
        (json!({"url": "unix:///run/redis.sock"}), "url", "does not start with redis://"),
        (json!({"url": "redis+unix:///run/redis.sock"}), "url", "does not start with redis://"),
        (json!({"url": "redis://a", "password": {"file": "password"}}), "password", "files or variables"),
        (json!({"url": "redis://a", "sentinel": sentinel}), "sentinel.password", "files or variables"),
        (json!({"url": "rediss://a", "tls": {"ca": {"file": "ca.crt"}}}), "tls.ca", "files or variables"),
    ] {
        assert_refused(Configured::attached("redis", settings, &confined_host(&[])).err(), field, words);
    }
}

#[test]
fn the_identity_is_where_the_data_lies_and_not_how_it_is_reached() {
    for (settings, expected) in [
        (json!({"url": "redis://shop"}), &["shop:6379/0"][..]),
        (json!({"url": "rediss://me:hunter2@shop:6379/0", "timeout": "9s"}), &["shop:6379/0"]),
        (json!({"url": "redis://shop", "database": 2}), &["shop:6379/2"]),
        (json!({"url": ["redis://b", "redis://a"], "cluster": true}), &["a:6379/0", "b:6379/0"]),
        (json!({"url": ["redis://a", "redis://b"], "sentinel": {"master": "m"}}), &["a:26379/m/0", "b:26379/m/0"]),
    ] {
        assert_eq!(Configured::new("redis", settings).identity(), expected);
    }
}

#[test]
fn wrong_metrics_are_named() {
    let source = Configured::new("redis", json!({"url": "valkeys://shop"}));
    for (keys, field, words) in [
        (json!({}), "", "nothing to read"),
        (json!({"length": "a", "value": "b"}), "value", "not both"),
        (json!({"length": []}), "length", "1 to 1000"),
        (json!({"length": vec!["a"; 1001]}), "length", "1 to 1000"),
        (json!({"length": ["a", ""]}), "length.1", "empty"),
        (json!({"length": "a\n"}), "length", "line break"),
        (json!({"length": "orders\u{a0}"}), "length", "a no-break space"),
        (json!({"length": "a", "measure": "age"}), "measure", "only goes with stream or queue"),
        (json!({"value": "a:<<b"}), "value", "never closes"),
        (json!({"stream": "a"}), "stream", "add group"),
        (json!({"queue": "a"}), "library", "add library"),
        (json!({"queue": "a", "library": "celery", "measure": "age"}), "measure", "does not record"),
        (json!({"queue": "a", "library": "celery", "prioritySteps": []}), "prioritySteps", "1 to 256"),
        (json!({"queue": "a", "library": "celery", "measure": "arrived"}), "measure", "Celery does not count"),
        (json!({"queue": "a", "library": "asynq", "measure": "arrived"}), "measure", "Asynq does not count"),
        (json!({"queue": "a", "library": "laravel", "measure": "completed"}), "measure", "Laravel does not count"),
        (json!({"queue": "a", "library": "sidekiq", "measure": "completed"}), "measure", "all queues together"),
        (json!({"queue": "a", "library": "rq", "measure": "completed"}), "measure", "for each worker"),
        (json!({"queue": "a", "library": "celery", "unackedKey": ""}), "unackedKey", "empty"),
        (json!({"queue": "a", "library": "rq", "unackedKey": "held"}), "unackedKey", "celery"),
        (json!({"queue": "a", "library": "rq", "separator": ":"}), "separator", "celery"),
        (json!({"queue": "a", "library": "rq", "prefix": "\u{201c}rq"}), "prefix", "a curly quote"),
    ] {
        assert_refused(source.describe(&keys).err(), field, words);
    }
}
