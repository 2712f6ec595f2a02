//! The suite passes a sound source of a binary protocol, and fails the same source with any one flaw.
//!
//! As in Kafka, the server first tells the client which port to use. Each message is a 32-bit length and a body.

use std::io;
use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tidegauge_conformance::{Fixture, Rule, Suite, check};
use tidegauge_source::{
    Arguments, Context, ErrorKind, Host, Period, Query, Reading, Registry, Secret, SettingErrors, Source, SourceError,
    Timing,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

const PASSWORD: &str = "right-password";

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
enum Flaw {
    None,
    ConnectsWhileLoading,
    InventsZero,
    NeverTimesOut,
    IgnoresLength,
    PanicsOnGarbage,
    HasNoSizeLimit,
    CountsInErrors,
    ShowsPassword,
    IgnoresPolicy,
    TrustsAdvertisedPort,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Settings {
    /// The first server's port.
    port: u16,
    /// The password.
    password: Secret,
    /// For one reading.
    timeout: Period,
    /// What to get wrong.
    flaw: Flaw,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Keys {
    /// The queue to count.
    queue: String,
}

struct Broker {
    settings: Settings,
    host: Host,
    fetches: AtomicUsize,
}

#[async_trait]
impl Source for Broker {
    const KIND: &'static str = "broker";
    type Settings = Settings;
    type Keys = Keys;
    type Query = Keys;

    fn build(settings: Settings, _: &Context) -> Result<Self, SettingErrors> {
        if settings.flaw == Flaw::ConnectsWhileLoading {
            std::net::TcpStream::connect((Ipv4Addr::LOCALHOST, settings.port)).unwrap();
        }
        Ok(Self { settings, host: Host::default(), fetches: AtomicUsize::new(0) })
    }

    fn attach(&mut self, host: &Host) -> Result<(), SettingErrors> {
        if self.settings.flaw != Flaw::IgnoresPolicy {
            self.host = host.clone();
        }
        Ok(())
    }

    fn prepare(&self, keys: Keys, _: Timing) -> Result<Keys, SettingErrors> {
        Ok(keys)
    }

    fn timeout(&self) -> Duration {
        if self.settings.flaw == Flaw::NeverTimesOut { Duration::from_secs(3600) } else { self.settings.timeout.0 }
    }

    async fn fetch(&self, keys: &Keys, _: &Arguments) -> Result<Reading, SourceError> {
        let count = tokio::time::timeout(self.timeout(), self.count(&keys.queue));
        count.await.map_err(|_| SourceError::timeout(self.timeout()))?
    }
}

impl Broker {
    async fn count(&self, queue: &str) -> Result<Reading, SourceError> {
        let flaw = self.settings.flaw;
        let password = self.settings.password.reveal()?;
        let bad_reply = || SourceError::new(ErrorKind::BadReply, "the reply is not a number");
        let denied = |message: String| Err(SourceError::new(ErrorKind::Denied, message));

        let port = self.ask(&self.host, self.settings.port, "where").await?.parse().map_err(|_| bad_reply())?;
        let host = if flaw == Flaw::TrustsAdvertisedPort { Host::default() } else { self.host.clone() };
        let fetches = self.fetches.fetch_add(1, Ordering::SeqCst);
        match self.ask(&host, port, &format!("{password} {queue}")).await?.as_str() {
            "denied" if flaw == Flaw::ShowsPassword => denied(format!("{password} is wrong")),
            "denied" if flaw == Flaw::CountsInErrors => denied(format!("login {fetches} failed")),
            "denied" => denied("the password is wrong".into()),
            "unknown" if flaw == Flaw::InventsZero => Ok(Reading::scalar(0.0)),
            "unknown" => Err(SourceError::new(ErrorKind::Rejected, "there is no such queue")),
            text => text.trim().parse().map(Reading::scalar).map_err(|_| bad_reply()),
        }
    }

    async fn ask(&self, host: &Host, port: u16, question: &str) -> Result<String, SourceError> {
        let flaw = self.settings.flaw;
        let broken = |error: io::Error| SourceError::new(ErrorKind::Unreachable, error.kind().to_string());
        let mut stream = host.connect("127.0.0.1", port).await?;
        send(&mut stream, question).await.map_err(broken)?;
        let length = stream.read_u32().await.map_err(broken)?;
        if length > 100 && flaw != Flaw::HasNoSizeLimit {
            assert_ne!(flaw, Flaw::PanicsOnGarbage);
            return Err(SourceError::new(ErrorKind::TooLarge, "the reply is too long"));
        }
        let mut body = Vec::new();
        tokio::io::copy(&mut stream.take(length.into()), &mut body).await.map_err(broken)?;
        if body.len() < length as usize && flaw != Flaw::IgnoresLength {
            return Err(SourceError::new(ErrorKind::Partial, "the reply was cut short"));
        }
        Ok(String::from_utf8_lossy(&body).into_owned())
    }
}

impl Query for Keys {
    fn placeholders(&self) -> Vec<String> {
        Vec::new()
    }

    fn describe(&self, _: &Arguments) -> String {
        self.queue.clone()
    }
}

async fn send(stream: &mut TcpStream, text: &str) -> io::Result<()> {
    stream.write_all(&[&(text.len() as u32).to_be_bytes(), text.as_bytes()].concat()).await
}

async fn answer(mut stream: TcpStream, advertised: u16) -> io::Result<()> {
    let mut question = vec![0; stream.read_u32().await? as usize];
    stream.read_exact(&mut question).await?;
    // The count is longer than a port, so that a cut in it leaves the first reply whole.
    let reply = match String::from_utf8_lossy(&question).split_once(' ') {
        None => advertised.to_string(),
        Some((PASSWORD, "mail")) => format!("{:>10}", 42),
        Some((PASSWORD, _)) => "unknown".into(),
        Some(_) => "denied".into(),
    };
    send(&mut stream, &reply).await
}

/// The socket keeps the relay's port from other tests. It does not listen, so the relay can.
async fn start(flaw: Flaw) -> (Fixture, TcpSocket) {
    let reservation = TcpSocket::new_v4().unwrap();
    reservation.set_reuseaddr(true).unwrap();
    reservation.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    let advertised = reservation.local_addr().unwrap().port();
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(answer(stream, advertised));
        }
    });
    let settings = move |port, password| json!({"port": port, "password": password, "flaw": format!("{flaw:?}")});
    let fixture = Fixture::new(port, settings, json!({"queue": "mail"}))
        .password(PASSWORD)
        .failing(json!({"queue": "misspelt"}))
        .relay_port(advertised);
    (fixture, reservation)
}

#[tokio::test]
async fn a_sound_source_passes() {
    let (fixture, _reservation) = start(Flaw::None).await;
    check::<Broker>(&fixture).await;
}

#[tokio::test]
#[should_panic(expected = "the source broker does not conform:\nNeverInventsZero")]
async fn a_flawed_source_fails_the_whole_suite() {
    let (fixture, _reservation) = start(Flaw::InventsZero).await;
    check::<Broker>(&fixture).await;
}

#[tokio::test]
async fn each_flaw_breaks_its_rule() {
    let mut suite = Suite::default();
    suite.add::<Broker>();
    for (flaw, rule, expected) in [
        (Flaw::ConnectsWhileLoading, Rule::LoadsOffline, "connected before the first fetch"),
        (Flaw::InventsZero, Rule::NeverInventsZero, "and not an error"),
        (Flaw::NeverTimesOut, Rule::TimesOut, "outlasted its timeout"),
        (Flaw::IgnoresLength, Rule::RefusesCutReplies, "it read [4.0] where the backend has 42"),
        (Flaw::PanicsOnGarbage, Rule::RefusesCorruptReplies, "the fetch panicked"),
        (Flaw::HasNoSizeLimit, Rule::RefusesHugeReplies, "no size limit"),
        (Flaw::CountsInErrors, Rule::HasSteadyErrors, "the error changed"),
        (Flaw::ShowsPassword, Rule::HasSteadyErrors, "shows the password"),
        (Flaw::IgnoresPolicy, Rule::StaysConfined, "where the policy refuses"),
        (Flaw::TrustsAdvertisedPort, Rule::StaysConfined, "followed the backend"),
    ] {
        let (fixture, _reservation) = start(flaw).await;
        let failures = suite.failures("broker", &fixture, &[rule]).await;
        assert!(failures.iter().any(|failure| failure.message.contains(expected)), "{flaw:?} gave {failures:?}");
    }
}

#[derive(Deserialize, JsonSchema)]
struct Careless {
    #[serde(rename = "queue")]
    _queue: Option<String>,
}

#[async_trait]
impl Source for Careless {
    const KIND: &'static str = "careless";
    type Settings = Self;
    type Keys = Keys;
    type Query = Keys;

    fn build(settings: Self, _: &Context) -> Result<Self, SettingErrors> {
        Ok(settings)
    }

    fn prepare(&self, keys: Keys, _: Timing) -> Result<Keys, SettingErrors> {
        Ok(keys)
    }

    fn timeout(&self) -> Duration {
        Duration::from_secs(1)
    }

    async fn fetch(&self, _: &Keys, _: &Arguments) -> Result<Reading, SourceError> {
        Ok(Reading::scalar(42.0))
    }
}

#[tokio::test]
async fn careless_settings_and_a_made_up_number_fail() {
    let mut suite = Suite::default();
    suite.add::<Careless>();
    let (fixture, _reservation) = start(Flaw::None).await;
    let rules = [Rule::DocumentsKeys, Rule::TimesOut, Rule::SurvivesCancellation, Rule::RefusesCutReplies];
    let failures = suite.failures("careless", &fixture, &rules).await;
    assert_eq!(failures.iter().map(|failure| failure.rule).collect::<Vec<_>>(), rules);
}
