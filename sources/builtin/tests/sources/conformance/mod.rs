//! What every kind of source must do. A registered kind with no fixture fails each test.

mod configured;
#[path = "../../../examples/counter/source.rs"]
mod example;
mod fixtures;
mod manual;
mod relay;

use std::time::Duration;

use serde_json::{Value, json};
use tidegauge_lab::{PATIENCE, checkout, eventually, free_port, scratch, write_file};
use tidegauge_source::{ErrorKind, Reading, SourceError};

pub use configured::{Configured, assert_says, values};
use fixtures::{Fixture, PASSWORD};
pub use manual::Manual;
use relay::{Fault, Relay};

/// One kind, its backend, and a relay between them.
struct Subject {
    kind: &'static str,
    fixture: Fixture,
    relay: Relay,
}

impl Subject {
    fn settings(&self, password: Value) -> Value {
        (self.fixture.settings)(self.relay.port, password)
    }

    fn source(&self) -> Configured {
        Configured::new(self.kind, self.settings(PASSWORD.into()))
    }

    async fn read(&self, source: &Configured) -> Result<Reading, SourceError> {
        tokio::time::timeout(PATIENCE, source.read(&self.fixture.present)).await.expect("the fetch ends")
    }

    /// A source may stand off a failed backend for a moment, but must never give another number meanwhile.
    async fn assert_recovers(&self, source: &Configured) {
        assert_eq!(values(eventually("a reading", async || self.read(source).await).await), [42.0]);
    }
}

async fn for_each_kind(check: impl AsyncFn(Subject)) {
    for kind in configured::kinds() {
        println!("checking {}", kind.name);
        let fixture = fixtures::start(kind.name).await;
        check(Subject { kind: kind.name, relay: Relay::to(fixture.port).await, fixture }).await;
    }
}

#[tokio::test]
async fn builds_with_no_runtime_network_or_secret() {
    for_each_kind(async |subject| {
        let directory = scratch();
        let settings = subject.settings(json!({"file": directory.path().join("password")}));
        let (kind, keys) = (subject.kind, subject.fixture.present.clone());
        let outside_the_runtime = std::thread::spawn(move || {
            let source = Configured::new(kind, settings);
            assert!(!source.describe(&keys).unwrap().is_empty());
            source
        });
        let source = outside_the_runtime.join().unwrap();
        tokio::time::sleep(Duration::from_millis(20)).await;
        assert_eq!(subject.relay.connections(), 0);

        assert_says(subject.read(&source).await.unwrap_err(), "cannot read the secret file");
        write_file(&directory, "password", format!("{PASSWORD}\r\n"));
        subject.assert_recovers(&source).await;
    })
    .await;
}

#[tokio::test]
async fn refuses_unknown_keys() {
    for_each_kind(async |subject| {
        let (mut settings, mut keys) = (subject.settings(PASSWORD.into()), subject.fixture.present.clone());
        (settings["surprise"], keys["surprise"]) = (json!(1), json!(1));
        assert_says(&Configured::try_new(subject.kind, settings).err().unwrap().0[0].message, "surprise");
        assert_says(&subject.source().describe(&keys).unwrap_err().0[0].message, "surprise");
    })
    .await;
}

#[test]
fn every_key_has_help_in_the_schema() {
    for kind in configured::kinds() {
        for (key, schema) in kind.schemas.iter().flat_map(|schema| schema["properties"].as_object().unwrap()) {
            assert!(schema["description"].is_string(), "{}: {key} has no doc comment", kind.name);
        }
    }
}

#[tokio::test]
async fn no_data_is_not_zero() {
    for_each_kind(async |subject| {
        let source = subject.source();
        assert_eq!(source.values(&subject.fixture.present).await, [42.0]);
        let reading = source.read(&subject.fixture.absent).await.unwrap();
        assert_eq!(reading.samples, []);
        assert!(!reading.warnings.is_empty(), "nothing says why there is no data");
    })
    .await;
}

#[tokio::test]
async fn a_silent_backend_times_out_and_its_connection_is_given_up() {
    for_each_kind(async |subject| {
        let mut settings = subject.settings(PASSWORD.into());
        settings["timeout"] = "500ms".into();
        let source = Configured::new(subject.kind, settings);
        subject.assert_recovers(&source).await;
        subject.relay.set(Fault::Silence);
        // Timers fire in order, so this holds however late they all are.
        let outcome = tokio::select! {
            biased;
            outcome = subject.read(&source) => outcome,
            () = async { for _ in 0..20 { tokio::time::sleep(Duration::from_millis(100)).await } } => panic!("no timeout"),
        };
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Timeout);
        subject.relay.set(Fault::None);
        subject.assert_recovers(&source).await;
    })
    .await;
}

#[tokio::test]
async fn a_cancelled_fetch_leaves_the_source_usable() {
    for_each_kind(async |subject| {
        let mut settings = subject.settings(PASSWORD.into());
        settings["timeout"] = "5s".into();
        let source = Configured::new(subject.kind, settings);
        subject.assert_recovers(&source).await;
        subject.relay.set(Fault::Silence);
        tokio::select! {
            biased;
            () = eventually("the request", async || subject.relay.has_swallowed()) => {}
            outcome = source.read(&subject.fixture.absent) => assert!(outcome.is_err()),
        }
        subject.relay.set(Fault::None);
        subject.assert_recovers(&source).await;
    })
    .await;
}

#[tokio::test]
async fn a_broken_connection_is_an_error_until_it_is_mended() {
    for_each_kind(async |subject| {
        for fault in [Fault::HangUp, Fault::Truncation] {
            let source = subject.source();
            subject.relay.set(fault);
            subject.read(&source).await.unwrap_err();
            subject.relay.set(Fault::None);
            subject.assert_recovers(&source).await;
        }
    })
    .await;
}

#[tokio::test]
async fn an_oversized_reply_is_refused() {
    for_each_kind(async |subject| {
        let source = subject.source();
        assert_eq!(source.read(&subject.fixture.oversized).await.unwrap_err().kind(), ErrorKind::TooLarge);
        subject.assert_recovers(&source).await;
    })
    .await;
}

#[tokio::test]
async fn errors_are_steady_and_hold_no_secret() {
    for_each_kind(async |subject| {
        let secret = "wrong-secret";
        for (port, expected) in [(subject.relay.port, ErrorKind::Denied), (free_port(), ErrorKind::Unreachable)] {
            let source = Configured::new(subject.kind, (subject.fixture.settings)(port, secret.into()));
            let error = subject.read(&source).await.unwrap_err();
            assert_eq!(error.kind(), expected, "{error}");
            assert_eq!(subject.read(&source).await.unwrap_err(), error);
            let shown = format!("{error:?} {}", source.describe(&subject.fixture.present).unwrap());
            assert!(!shown.contains(secret), "{shown}");
        }
    })
    .await;
}

#[test]
fn the_guide_quotes_the_example_as_it_is() {
    let example = std::fs::read_to_string(checkout().join("sources/builtin/examples/counter/source.rs")).unwrap();
    let quotations = manual::code_blocks("adding-a-source.md", "rust");
    assert!(!quotations.is_empty());
    for quotation in quotations {
        assert!(example.contains(&quotation), "the example does not have:\n{quotation}");
    }
}
